from itertools import pairwise

from kit.bare import Bare, Probe, call, calls
from tandem.core.history.compaction import CLEARED
from tandem.core.history.history import size_of
from tandem.core.messages import Reply, ToolOutput, Usage, User
from tandem.core.ports import ContextOverflow
from tandem_tools.contract import Result


def size(request):
    return sum(map(size_of, request.messages))


def surveying(bare, steps, *, fails_above=None):
    """Scripts a model that calls Big `steps` times. Returns the sizes that overflowed."""
    left, overflows = list(range(steps)), []

    def step(request):
        if fails_above and size(request) > fails_above:
            overflows.append(size(request))
            return ContextOverflow("Too long.")
        usage = Usage(size(request) // 4, 1)
        return calls(call("Big", path=str(left.pop())), usage=usage) if left else Reply("Done.")

    bare.model.otherwise = step
    return overflows


def big(characters):
    return Probe("Big", lambda path, context: Result(path + "x" * characters, ok=path != "55"))


async def test_old_results_are_cleared_before_the_window_fills():
    bare = Bare(big(4000))
    bare.model.window = 25_000
    surveying(bare, 60)
    assert (await bare.play()).reason == "done"
    requests = bare.model.requests
    assert max(map(size, requests)) < 100_000

    cuts = [b for a, b in pairwise(requests) if b.messages[: len(a.messages)] != a.messages]
    assert len(cuts) == len(bare.of_type("compacted")) <= 4
    results = [m.text for m in cuts[0].messages if isinstance(m, ToolOutput)]
    assert results[0] == CLEARED and CLEARED not in results[-5:]


async def test_one_checkpoint_keeps_the_goal_the_steering_and_the_last_failure():
    bare = Bare(big(6000))
    surveying(bare, 60, fails_above=40_000)

    def steer(request):
        bare.steering.post(User("Use tabs.", said=("Use tabs.",)))
        return calls(call("Big"))

    await bare.play(steer)
    notes = [
        [m for m in r.messages if isinstance(m, User) and m.checkpoint] for r in bare.model.requests
    ]
    [last] = notes[-1]
    assert last.text.count("Use tabs.") == 1
    assert "The goal." in last.text and "Files changed: a" in last.text
    assert any("Last failure, in Big: 55" in note.text for found in notes for note in found)


async def test_the_size_that_overflowed_is_remembered():
    bare = Bare(big(4000))
    overflows = surveying(bare, 100, fails_above=60_000)
    assert (await bare.play()).reason == "done" and len(overflows) == 1


async def test_a_hopeless_overflow_tries_one_other_model_and_parks():
    bare = Bare()
    bare.model.spares = 5
    overflows = surveying(bare, 0, fails_above=1)
    ended = await bare.play()
    assert ended.reason == "overflow" and "Too long." in ended.text
    assert (len(overflows), bare.model.spares) == (2, 4)
