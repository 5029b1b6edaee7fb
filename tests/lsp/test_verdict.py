"""In an editor, the review names the tests that passed, and one action runs them again."""

import sys

import pytest

from kit.editor import until
from kit.world import bash, edit, write
from tandem.app.present.status_lines import KEEP_AS_VERIFY

pytestmark = pytest.mark.asyncio(loop_scope="module")

TESTS = f"{sys.executable} -B test_shop.py"
FIX = edit("shop.py", "20", "25")


@pytest.fixture(autouse=True)
def shop(world):
    world.save("shop.py", "TAX = 20\n")
    world.save(
        "test_shop.py", "import shop, sys\nsys.exit(0 if shop.TAX == 25 else 'Wrong rate')\n"
    )


async def test_the_review_offers_to_keep_them(sandboxed, world, editor):
    world.model.play(FIX, bash(TESTS), "Done.")
    asked = []

    def choose(prompt):
        asked.append(prompt.message)
        return KEEP_AS_VERIFY if len(asked) == 1 else "Apply"

    editor.on_prompt = choose
    await editor.run()
    assert f"`{TESTS}` passed" in asked[0] and ": verified" in asked[1]
    assert world.text("shop.py") == "TAX = 25\n"
    world.model.play(write("a", "a\n"), "Done.")
    assert (await editor.run())["verified"] is True


async def test_typing_lapses_the_verdict_and_one_action_renews_it(sandboxed, world, editor):
    editor.client.set_configuration(world.settings | {"apply": "never"}, section="tandem")
    buffer = editor.open(world.root / "shop.py")
    world.model.play(FIX, bash(TESTS), "Done.")
    await editor.run()
    await editor.action(buffer, "always verify")
    editor.type(buffer, "TAX", "# Rates\n\n\nTAX")
    await editor.pick(await editor.action(buffer, "run the tests again"))
    await until(lambda: editor.of_type("verify_ended"))
    await editor.action(buffer, "always verify")
