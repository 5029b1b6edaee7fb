"""What a day's work costs, at a provider that bills as Anthropic and OpenAI do.

To compare with another version, name its program in `TANDEM_BASELINE`.
"""

import os
import tempfile
from itertools import product
from pathlib import Path

from kit.model import MockModel
from kit.world import TANDEM, World

from ..rig.editor import Editor
from ..rig.report import Row
from .day import SUMMARY, as_one_run, make_project, runs
from .provider import ANTHROPIC, OPENAI, Provider

DOLLARS = "${:,.2f}"
WORK = {"A day": runs, "One run": as_one_run}


def measure(scratch):
    for (what, work), tariff in product(WORK.items(), (ANTHROPIC, OPENAI)):
        ours = play(scratch, tariff, TANDEM, work())
        yield Row(f"{what} on {tariff.model}", ours.bill.total, DOLLARS, ours.describe())
        yield ratio("  / with a cache that never expires", ours.bill, ours.never_expiring)
        if baseline := os.environ.get("TANDEM_BASELINE"):
            theirs = play(scratch, tariff, baseline, work())
            yield Row("  The baseline", theirs.bill.total, DOLLARS, theirs.describe())
            yield ratio("  / the baseline", ours.bill, theirs.bill)
            yield ratio("  Its own, never expiring", theirs.never_expiring, theirs.bill)


def ratio(what, ours, theirs):
    return Row(what, ours.total / theirs.total, detail=f"${ours.total:.2f} / ${theirs.total:.2f}")


def play(scratch, tariff, program, work):
    """One chat in an editor, on default settings but that nothing asks: no review and no limit."""
    provider = Provider(tariff)
    with MockModel() as model:
        world = World(Path(tempfile.mkdtemp(dir=scratch)), model)
        world.env["ANTHROPIC_API_KEY"] = world.env["OPENAI_API_KEY"]
        world.configure(model=tariff.model, api_base=model.url + tariff.path, api=tariff.api)
        world.configure(apply="auto", limits={"steps": 1_000, "cost": 100, "tokens": 10**9})
        make_project(world)
        model.summary = provider.answering(SUMMARY, is_summary=True)
        with Editor(world, (program, "serve")) as editor:
            chat = {}
            for run in work:
                model.play(*map(provider.answering, run.replies))
                chat = {"chat": editor.run(prompt=run.prompt, **chat)["chat"], "new": False}
                provider.now += run.review_seconds
                model.requests.clear()
        assert not model.faults, model.faults
    return provider
