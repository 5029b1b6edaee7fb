"""Whatever the model, the tools and the user do, a run ends once and its history stays valid."""

import asyncio
import random
from collections import Counter

from kit.bare import Bare, Probe, call, calls, history_faults
from tandem.core.messages import Reply, User
from tandem.core.ports import ContextOverflow, ModelError, Ruling
from tandem_tools.contract import Nests, Reads, Result, Runs, Writes
from tandem_tools.delegate import Delegate

TEXTS = ["", " ", "Done.", "[marker]", "bad \ud83d half", '{"tool": "Look", "args": {}}']
ARGUMENTS = ["", "{}", '{"path": "b"}', '{"path": 1}', "[1]", '{"pa', '"{}"', '{"prompt": "x"}']
NAMES = ["Look", "Change", "Run", "Script", "Delegate", "Nope", "", "bad name"]


def random_step(rng):
    made = [
        call(rng.choice(NAMES), id=rng.choice(["", "same", "other"]), raw=rng.choice(ARGUMENTS))
        for _ in range(rng.randint(1, 5))
    ]
    text = rng.choice(TEXTS)
    faults = [ModelError("Down."), ContextOverflow("Too long."), RuntimeError("A bug.")]
    odd = [
        calls(*made, text=text, finish=rng.choice(["length", "content_filter"])),
        calls(*made, text=text, final=True),
        Reply(text, fault="Not in the format."),
        rng.choice(faults),
    ]
    return rng.choices([calls(*made, text=text), text, rng.choice(odd)], [12, 2, 3])[0]


def random_world(rng):
    async def body(path, context):
        for _ in range(rng.randrange(4)):
            await asyncio.sleep(0)
        if rng.random() < 0.1:
            raise OSError("A fault \udc80.")
        return Result(rng.choice(["", "ok", "x" * 3000]), ok=rng.random() < 0.7)

    async def authorize(proposal):
        await asyncio.sleep(0)
        if rng.random() < 0.05:
            raise RuntimeError("The authorizer broke.")
        return Ruling(rng.random() < 0.9, proposal, "chance", "By chance.")

    bare = Bare(
        Probe("Look", body, lambda path: [Reads(path)]),
        Probe("Change", body, lambda path: [Writes(path)]),
        Probe("Run", body, lambda path: [Runs("x")]),
        Probe("Script", lambda path, context: context.call("Change", {}), lambda path: [Nests()]),
        Delegate(),
        steps=rng.choice([3, 200]),
        tool_calls=rng.choice([8, 1000, 1000]),
    )
    bare.authorizer.authorize = authorize
    bare.model.window = rng.choice([None, 2000])
    return bare


async def meddle(bare, rng):
    for _ in range(rng.randrange(300)):
        await asyncio.sleep(0)
    if rng.random() < 0.5:
        bare.steering.post(User("Steer.", said=("Steer.",)))
    elif bare.run:
        bare.run.cancel()


async def test_a_thousand_random_scripts(caplog):
    caplog.set_level("CRITICAL", "tandem")  # every injected fault would be logged
    reasons = Counter()
    for seed in range(1000):
        rng = random.Random(seed)
        bare = random_world(rng)
        meddling = asyncio.create_task(meddle(bare, rng))
        ended = await bare.play(*(random_step(rng) for _ in range(rng.randrange(15))))
        meddling.cancel()

        kinds = [event.type for event in bare.events]
        assert kinds[0] == "run_started" and kinds[-1] == "run_ended", seed
        assert kinds.count("run_ended") == 1 and ended.text.strip(), seed
        assert not history_faults(bare.recorder.messages), seed
        assert ended.reason != "error" or "Down." in ended.text or "A bug." in ended.text, seed
        reasons[ended.reason] += 1

    await asyncio.sleep(0)
    assert asyncio.all_tasks() == {asyncio.current_task()}
    expected = {"done", "cancelled", "max_steps", "budget", "overflow", "incomplete", "error"}
    assert expected <= set(reasons)
