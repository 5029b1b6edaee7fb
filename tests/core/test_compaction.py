from itertools import pairwise

import pytest

from kit.bare import Bare, Probe, call, calls
from tandem.core.history.compaction import CLEARED
from tandem.core.history.history import size_of
from tandem.core.messages import Reply, ToolOutput, Usage, User
from tandem.core.ports import ContextOverflow, ModelError, Tariff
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


async def test_with_no_summary_old_results_are_cleared_before_the_window_fills():
    bare = Bare(big(4000))
    bare.model.summary = ModelError("Down.")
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
    bare.model.summary = ""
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


def summaries_in(request):
    return [m for m in request.messages if isinstance(m, User) and m.keeps == "summary"]


@pytest.mark.parametrize(("window", "result"), [(8_000, 3_000), (8_000, 12_000), (25_000, 4_000)])
async def test_each_summary_extends_the_last_request_and_fits_the_window(window, result):
    bare = Bare(big(result))
    bare.model.window, last_requests = window, []
    surveying(bare, 50)

    def summarize(request):
        last_requests.append(bare.model.requests[-1])
        return f"Summary {len(last_requests)}."

    bare.model.summary = summarize
    assert (await bare.play()).reason == "done" and len(last_requests) > 1
    for asked, last in zip(bare.model.summaries, last_requests, strict=True):
        assert asked.messages[: len(last.messages)] == last.messages and asked.tools == last.tools
    assert max(map(size, bare.model.requests + bare.model.summaries)) < window * 4
    [note] = summaries_in(bare.model.requests[-1])
    assert note.text.endswith(f"> Summary {len(last_requests)}.") and not note.said
    assert "Summary" not in bare.shown


async def test_a_request_for_a_summary_that_overflows_is_made_to_fit():
    bare = Bare(big(4000))
    surveying(bare, 20, fails_above=60_000)
    bare.model.summary = lambda r: ContextOverflow("No.") if size(r) > 40_000 else "Found it."
    assert (await bare.play()).reason == "done"
    assert bare.of_type("compacted")[0].summary == "Found it."


async def test_the_last_summary_stays_when_the_next_one_fails():
    bare = Bare(big(4000))
    bare.model.window, written = 10_000, iter(["The first."])
    surveying(bare, 30)
    bare.model.summary = lambda request: next(written, ModelError("Down."))
    await bare.play()
    assert "The first." in summaries_in(bare.model.requests[-1])[0].text
    assert "without a summary. Down." in bare.of_type("notice")[0].text


async def test_a_call_in_place_of_the_summary_does_not_run():
    tool = big(4000)
    bare = Bare(tool)
    bare.model.window, replies = 10_000, iter([calls(call("Big", path="late"), text="One more.")])
    surveying(bare, 10)
    bare.model.summary = lambda request: next(replies, "Found it.")
    await bare.play()
    assert "late" not in tool.ran and bare.of_type("compacted")[0].summary == "Found it."


@pytest.mark.parametrize("summary", ["Fine.", ""])
async def test_the_latest_step_stays_whole_even_after_a_steer(summary):
    bare = Bare(big(2000))
    bare.model.window, bare.model.summary = 20_000, summary

    def wide(first):
        def step(request):
            bare.steering.post(User("And hurry.", said=("And hurry.",)))
            made = (call("Big", path=str(n)) for n in range(first, first + 14))
            return calls(*made, usage=Usage(size(request) // 3, 1))

        return step

    await bare.play(wide(100), wide(200))
    assert bare.of_type("compacted")
    assert [len(each.text) for each in bare.results(1)] == [2003] * 14


async def test_a_window_that_shrinks_during_the_run_is_heeded():
    bare = Bare(big(4000))
    bare.model.window = 100_000

    def shrink(request):
        bare.model.window = 8_000
        return calls(call("Big", path="last"), usage=Usage(size(request) // 4, 1))

    await bare.play(*[calls(call("Big", path=str(n))) for n in range(12)], shrink)
    assert max(size(bare.model.summaries[0]), size(bare.model.requests[-1])) < 32_000


async def test_no_request_reaches_the_price_step():
    bare = Bare(big(4000))
    bare.model.window, bare.model.tariff = 10**6, Tariff(0.1, 1.25, 5, step=20_000)
    surveying(bare, 60)
    await bare.play()
    assert bare.model.summaries
    assert max(map(size, bare.model.requests + bare.model.summaries)) < 20_000 * 4
