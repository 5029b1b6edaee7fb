"""Tandem's own time for a step, journal included. Each step reads a file of 200 lines."""

from statistics import median

from kit.world import read

from .rig.editor import Editor
from .rig.report import duration, times
from .rig.worlds import LONG_FILES, line, module, reads, world_of

SPANS = {"Steps 1 to 30": slice(0, 30), "Steps 190 to 200": slice(189, 200)}
ROUTES = {
    "Chat Completions": {"model": "openai/mock"},
    "Messages": {"model": "anthropic/claude-sonnet-4-6"},
    "through litellm": {"model": "openai/mock", "api": "litellm"},
}


def measure(scratch):
    for route, settings in ROUTES.items():
        with world_of(scratch, **settings) as world:
            seconds = whole_run(world)
        for name, span in SPANS.items():
            yield duration(f"{name}, {route}", median(seconds[span]))

    with world_of(scratch, context_window=30_000) as world:
        yield times("Step 1,000 / step 10, at the same request size", *late_and_early(world))


def whole_run(world):
    with Editor(world) as editor:
        editor.run()
        world.model.play(*reads(LONG_FILES))
        editor.run()
    assert line(LONG_FILES - 1, 0).strip().encode() in world.model.last_request
    return world.model.step_seconds


def late_and_early(world):
    """The window is small, so compaction brings the request back to the size of step 10's."""

    def steps(count):
        world.model.play(*(read(module(number % LONG_FILES)) for number in range(count)))
        editor.run()
        sizes = [exchange.size for exchange in world.model.exchanges[1:]]
        return list(zip(sizes, world.model.step_seconds, strict=True))

    with Editor(world) as editor:
        early = [step for _ in range(3) for step in steps(12)[7:]]
        late = steps(1000)[900:]
        early += [step for _ in range(3) for step in steps(12)[7:]]
    least, most = min(early)[0], max(early)[0]
    alike = [seconds for size, seconds in late if least <= size <= most]
    return median(alike), median(seconds for _, seconds in early)
