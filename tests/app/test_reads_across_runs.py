"""Whatever the user does between prompts, a re-read and what it points at add up to the file."""

import random
import re
from contextlib import suppress

import pytest

from kit.world import edit, numbered, read
from tandem.errors import Refused

HEADING = re.compile(r"\[a\.py, read (\d+):")
NOTICE = re.compile(r"\[lines (\d+)-\d+ unchanged: see lines (\d+)-(\d+) of read (\d+)\]")


def as_the_model_has_it(request):
    """The last two reads in a request, with notices replaced by the lines that they point at."""
    sent, whole = {}, []
    results = (m["content"] for m in request.messages if m["role"] == "tool")
    for result in filter(HEADING.match, results):
        own, lines = {}, {}
        for line in result.split("\n"):
            if notice := NOTICE.fullmatch(line):
                start, first, last, source = map(int, notice.groups())
                if source in sent:
                    lines |= {start + n - first: sent[source][n] for n in range(first, last + 1)}
            elif line[:1].isdigit():
                number, text = line.split("\t", 1)
                own[int(number)] = text
        sent[int(HEADING.match(result)[1])] = own
        whole.append(lines | own)
    return whole[-2:]


@pytest.mark.parametrize("seed", range(3))
async def test_a_reread_is_exact_after_anything(world, agent, seed):
    chance = random.Random(seed)
    world.save("a.py", numbered(150))
    world.configure(context_window=[1_000_000, 1_000_000, 14_000][seed])
    chat, shortened = (await agent.run(read("a.py"))).chat, 0

    for run in range(2, 16):
        session = await agent.engine.open_chat(world.root, chat)
        for action in chance.sample(["type", "apply", "discard", "undo", "restore", "rewind"], 2):
            if action == "type":
                lines = world.text("a.py").splitlines(keepends=True)
                at = chance.randrange(60)
                lines[at : at + chance.randrange(3)] = [f"typed_{run}\n"] * chance.randrange(3)
                world.save("a.py", "".join(lines))
            elif action == "rewind":
                chat = (await session.rewind(chance.randint(1, 2) if run > 2 else 1, 1)).chat
                await agent.run(chat=chat)
                session = await agent.engine.open_chat(world.root, chat)
            else:
                with suppress(Refused):
                    await getattr(session, action)()

        change = edit("a.py", f"line_{70 + 5 * run} ", f"edited_{run} ")
        await agent.run([change, read("a.py"), read("a.py", fresh=True)], chat=chat)
        request = world.model.requests[-1]
        reread, fresh = as_the_model_has_it(request)
        assert reread == fresh and len(fresh) > 100
        shortened += "unchanged" in request.results[1]
    assert shortened
