"""One choice in the review takes the packages that commands installed."""

import json
import subprocess
import sys

import pytest

from kit import needs
from kit.packages import make_tarball, make_wheel
from kit.world import bash, write

INSTALL = bash("mkdir -p node_modules/pad; echo 1 > node_modules/pad/a.js; echo {} > package.json")
PYPROJECT = """
[project]
name = "shop"
version = "1"
dependencies = ["one"]
[tool.uv]
no-index = true
find-links = ["wheels"]
"""


@pytest.fixture(autouse=True)
def project(world, sandboxed):
    world.save(".gitignore", "node_modules/\n.venv/\ndist/\n")


@pytest.fixture(params=["overlay", "mirror"])
def each_sandbox(request, world):
    world.configure(sandbox_backend=request.param)


@pytest.fixture
def python_project(world, monkeypatch):
    needs.program("uv")
    monkeypatch.setenv("UV_PYTHON", sys._base_executable)
    world.save("pyproject.toml", PYPROJECT)
    for name in ("one", "two"):
        make_wheel(world.root / "wheels", name, "X = 42\n")


def on_disk(world, line):
    done = subprocess.run(line, shell=True, cwd=world.root, check=True, capture_output=True)
    return done.stdout.decode()


async def test_the_project_works_after_uv_add(world, agent, python_project, each_sandbox):
    await agent.run(bash("uv add two"))
    assert (await (await agent.latest()).apply_with_packages()).ok
    assert on_disk(world, ".venv/bin/python -c 'import two; print(two.X)'") == "42\n"


async def test_the_project_works_after_npm_install(world, agent, each_sandbox):
    needs.program("npm")
    world.save("package.json", '{"name": "a"}')
    make_tarball(world.root, "one")
    await agent.run(bash("npm install --offline --no-audit ./one.tgz"))
    assert (await (await agent.latest()).apply_with_packages()).ok
    assert world.text("node_modules/one/index.js") == "42"
    assert "one" in json.loads(world.text("package.json"))["dependencies"]


async def test_what_uv_run_syncs_by_itself_is_no_news(world, agent, python_project, each_sandbox):
    ended = await agent.run(write("a.py", "import one\n"), bash("uv run a.py && echo ran"))
    assert "ran" in world.result(1)
    assert ended.ignored == ()


@pytest.mark.parametrize(
    "line",
    ["uv pip install -p .venv two", "sed -i s/42/43/ .venv/lib/*/site-packages/one/__init__.py"],
)
async def test_what_no_sync_would_bring_is_named(world, agent, python_project, line):
    on_disk(world, "uv sync")
    assert (await agent.run(bash(line))).ignored == (".venv",)


async def test_without_uv_nothing_syncs_a_listed_package(world, agent):
    world.save(".venv/pyvenv.cfg", "home = /usr/bin\n")
    world.save("requirements.txt", "one\n")
    about = ".venv/lib/python3/site-packages/one-1.dist-info"
    assert (await agent.run(bash(f"mkdir -p {about}; touch {about}/RECORD"))).ignored == (".venv",)


async def test_the_review_and_the_state_offer_it(world, agent):
    agent.attend()
    session = await agent.start(INSTALL, bash("mkdir dist; echo 1 > dist/a.js"))
    await session.wait()

    def choose(event):
        if event.type == "review_requested":
            offered.extend(offer.label for offer in session.log.state.offers)
            agent.later(0, lambda: session.settle(event.request, "Apply with node_modules"))

    offered, agent.on_event = [], choose
    decided = await session.review()
    assert offered == ["Apply", "Apply with node_modules", "Discard"]
    assert sorted(decided.files) == ["node_modules/pad/a.js", "package.json"]
    await session.undo()
    assert not (world.root / "node_modules").exists()


async def test_a_packages_editor_settings_are_left_out_and_named(world, agent):
    await agent.run(bash("mkdir -p node_modules/pad/.idea; cd node_modules/pad; touch a .idea/b"))
    decided = await (await agent.latest()).apply_with_packages()
    assert decided.files == ["node_modules/pad/a"]
    assert "node_modules/pad/.idea/b" in decided.text


def test_the_command_line_names_the_flag_that_takes_them(world):
    world.model.play(INSTALL)
    assert "--packages" in world.cli("run", "Do it.").err
    assert world.cli("apply", "--packages").code == 0
    assert world.text("node_modules/pad/a.js") == "1\n"


async def test_packages_past_the_limit_are_copied(world, each_sandbox, agent, monkeypatch):
    monkeypatch.setattr("tandem.app.review.ignored.MOST_FILES", 4)
    world.save("node_modules/z/old.js", "1\n")
    many = "mkdir node_modules/pad; for n in 1 2 3 4 5 6; do echo $n > node_modules/pad/$n.js; done"
    await agent.run(bash(f"{many}; ln -s pad/6.js node_modules/x; echo 2 > node_modules/z/old.js"))
    decided = await agent.session.apply_with_packages()
    assert decided.ok and "Copied 5 more new files" in decided.text
    assert on_disk(world, "cat node_modules/pad/* node_modules/x node_modules/z/*").split() == [
        *"12345662"
    ]
    assert not await agent.session.edits.packages()
    await agent.session.undo()
    assert world.text("node_modules/z/old.js") == "1\n"
