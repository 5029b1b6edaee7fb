"""Tandem's own time for a step, journal included. Each step reads a file of 200 lines."""

import subprocess
from statistics import median

from kit.world import read

from .rig.editor import Editor
from .rig.report import duration, times
from .rig.worlds import LONG_FILES, baseline, line, module, reads, world_of

SPANS = {"Steps 1 to 30": slice(0, 30), "Steps 190 to 200": slice(189, 200)}
MODELS = {"chat completions": "openai/mock", "Anthropic": "anthropic/claude-sonnet-4-6"}


def measure(scratch):
    for api, model in MODELS.items():
        with world_of(scratch, model=model) as world:
            world.env["ANTHROPIC_API_KEY"] = world.env["OPENAI_API_KEY"]
            ours, litellms = whole_run(world), replayed(world)
        for name, span in SPANS.items():
            whole, part = median(ours[span]), median(litellms[span])
            detail = f"litellm alone {part * 1000:.1f} ms, {part / whole:.0%}"
            yield duration(f"{name}, {api}", whole, detail)

    with world_of(scratch, context_window=30_000) as world:
        yield times("Step 1,000 / step 10, at the same request size", *late_and_early(world), 1.5)


def whole_run(world):
    with Editor(world) as editor:
        editor.run()
        world.model.play(*reads(LONG_FILES))
        editor.run()
    assert line(LONG_FILES - 1, 0).strip().encode() in world.model.last_request
    return world.model.step_seconds


def replayed(world):
    last = world.model.last_request
    world.model.play(*reads(LONG_FILES))
    command = baseline("replay", world.settings["model"], world.settings["api_base"])
    subprocess.run(command, env=world.env, input=last, check=True)
    return world.model.step_seconds


def late_and_early(world):
    """The window is small, so compaction brings the request back to the size of step 10's."""

    def steps(count):
        world.model.play(*(read(module(number % LONG_FILES)) for number in range(count)))
        editor.run()
        sizes = [exchange.size for exchange in world.model.requester[1:]]
        return list(zip(sizes, world.model.step_seconds, strict=True))

    with Editor(world) as editor:
        early = [step for _ in range(3) for step in steps(12)[7:]]
        late = steps(1000)[900:]
        early += [step for _ in range(3) for step in steps(12)[7:]]
    least, most = min(early)[0], max(early)[0]
    alike = [seconds for size, seconds in late if least <= size <= most]
    return median(alike), median(seconds for _, seconds in early)
