import asyncio
from itertools import count

import pytest

from kit.bare import Bare, Probe, call, calls
from tandem.core.messages import Reply, Usage
from tandem.core.ports import ModelError, Ruling
from tandem_tools.contract import Reads, Result, Runs, Writes
from tandem_tools.delegate import Delegate


def busy(tool="Act"):
    """A model that never repeats itself and never finishes."""
    numbers = count()
    return lambda request: calls(call(tool, path=str(next(numbers))))


def failing(path, context):
    return Result("No.", ok=False)


async def test_the_step_limit_gets_one_counted_summary_that_can_only_ask():
    act, ask = Probe("Act"), Probe("Ask", asks_user=True)
    bare = Bare(act, ask, steps=2)
    summary = calls(call("Act", path="late"), call("Ask", path="Go on?"), text="Half is done.")
    ended = await bare.play(calls(call("Act")), calls(call("Act")), summary)
    assert ended.reason == "max_steps" and ended.text.endswith("Half is done.\n\nGo on?")
    assert bare.model.requests[-1].tools == bare.model.requests[0].tools
    assert (act.ran, ask.ran, ended.usage.output_tokens) == (["a", "a"], [], 30)


async def test_a_summary_that_fails_leaves_an_honest_text():
    ended = await Bare(Probe("Act"), steps=1).play(calls(call("Act")), ModelError("Down."))
    assert ended.reason == "max_steps" and "no summary" in ended.text


@pytest.mark.parametrize(
    ("limit", "requests"), [({"tokens": 200}, 2), ({"cost": 0.025}, 3), ({"tool_calls": 3}, 4)]
)
async def test_a_spent_budget_stops_the_run_with_no_summary(limit, requests):
    tool = Probe("Act")
    bare = Bare(tool, **limit)
    bare.model.otherwise = busy()
    ended = await bare.play()
    assert ended.reason == "budget" and f"limits.{next(iter(limit))}" in ended.text
    assert len(bare.model.requests) == requests and len(tool.ran) <= 3


async def test_cached_input_is_free():
    bare = Bare(Probe("Act"), tokens=100)
    cached = Usage(10_000, 5, cached_tokens=9_995)
    ended = await bare.play(calls(call("Act"), usage=cached), Reply("Done.", usage=cached))
    assert ended.reason == "done"


async def test_time_runs_out_in_the_middle_of_a_reply_but_not_during_a_pause():
    assert (await Bare(seconds=0.05).play(lambda _: asyncio.sleep(60))).reason == "budget"

    bare = Bare(seconds=0.5)
    bare.steering.pause()
    asyncio.get_running_loop().call_later(0.7, bare.steering.resume)
    assert (await bare.play()).reason == "done" and bare.of_type("paused")


def answering(bare, *answers, seconds=0):
    """Returns the limits that the user was asked about."""
    asked, left = [], list(answers)

    async def go_on(limit):
        asked.append(limit)
        await asyncio.sleep(seconds)
        return left.pop(0)

    bare.go_on = go_on
    return asked


@pytest.mark.parametrize(
    ("limit", "calls_made"),
    [({"steps": 2}, 4), ({"tokens": 220}, 4), ({"cost": 0.025}, 6), ({"tool_calls": 3}, 6)],
)
async def test_go_on_grants_as_much_again_and_stop_ends_the_run(limit, calls_made):
    tool = Probe("Act")
    bare = Bare(tool, **limit)
    bare.model.otherwise, asked = busy(), answering(bare, True, False)
    ended = await bare.play()
    assert ended.reason in ("budget", "max_steps") and len(tool.ran) == calls_made
    assert len(asked) == 2 and f"limits.{next(iter(limit))}" in asked[0]


async def test_more_time_can_be_granted_without_cutting_the_reply_short():
    bare = Bare(seconds=0.05)
    asked = answering(bare, *[True] * 100)
    ended = await bare.play(lambda _: asyncio.sleep(0.3, "Slow."))
    assert ended.text == "Slow." and asked[0] == "0.05 seconds (limits.seconds)"

    answering(bare, False)
    assert (await bare.play(lambda _: asyncio.sleep(60))).reason == "budget"


async def test_waiting_for_the_user_is_not_the_runs_time():
    ask = Probe("Ask", lambda path, context: asyncio.sleep(0.7, "Yes."), asks_user=True)
    bare = Bare(ask, seconds=0.5, steps=1)
    asked = answering(bare, True, seconds=0.7)
    assert (await bare.play(calls(call("Ask")))).reason == "done"
    assert asked == ["1 steps (limits.steps)"]


async def test_a_broken_budget_stops_the_run():
    bare = Bare()
    bare.limits = bare.limits.model_copy(update={"tokens": None})
    assert (await bare.play()).reason == "error" and not bare.model.requests


async def test_a_free_step_is_refunded_to_the_step_limit_alone():
    bare = Bare(Probe("Script", free_step=True), steps=2, tool_calls=5)
    bare.model.otherwise = busy("Script")
    assert (await bare.play()).reason == "budget" and len(bare.model.requests) == 6


@pytest.mark.parametrize("body", [failing, None], ids=["failing", "same result"])
async def test_a_repeated_command_is_warned_then_blocked_then_parked(body):
    tool = Probe("Run", body, lambda path: [Runs("x")])
    bare = Bare(tool)
    bare.model.otherwise = calls(call("Run"))
    ended = await bare.play()
    assert "Warning" not in bare.results(1)[0].text and "Warning" in bare.results(2)[0].text
    assert bare.results(3)[0].text.startswith("Blocked") and len(tool.ran) == 3
    assert ended.reason == "stuck" and "Run: this same call" in ended.text
    assert len(bare.model.requests) == 7


async def test_six_different_failed_edits_count_too():
    bare = Bare(Probe("Edit", failing, lambda path: [Writes(path)]))
    bare.model.otherwise = busy("Edit")
    ended = await bare.play()
    assert "6 edits in a row" in bare.results(5)[0].text
    assert ended.reason == "stuck" and len(bare.model.requests) == 10


async def test_an_edit_and_test_cycle_is_never_stopped():
    def edit(path, context):
        bare.view.revision += 1
        return "Edited."

    test = Probe("Test", failing, lambda path: [Runs("test")])
    bare = Bare(Probe("Edit", edit, lambda path: [Writes(path)]), test)
    ended = await bare.play(*[calls(call("Edit"), call("Test"))] * 20)
    assert ended.reason == "done" and len(test.ran) == 20


async def test_a_repeated_read_is_not_blocked_once_it_has_news():
    texts = iter(["old", "old", "old", "new"])
    bare = Bare(Probe("Look", lambda path, context: next(texts), lambda path: [Reads(path)]))
    await bare.play(*[calls(call("Look"))] * 4)
    assert bare.results(3)[0].text == "new"


async def test_a_users_denial_is_no_block():
    async def deny(proposal):
        return Ruling(False, proposal, "user", "The user said no.", by_user=True)

    bare = Bare(Probe("Run"))
    bare.authorizer.authorize = deny
    assert (await bare.play(*[calls(call("Run"))] * 12)).reason == "done"


async def test_children_share_the_budget_and_report_under_their_parent():
    bare = Bare(Delegate(), Probe("Act"), steps=3)
    bare.model.otherwise = busy()
    ended = await bare.play(calls(call("Delegate", id="d1", prompt="Help.")))
    assert ended.reason == "max_steps" and len(bare.model.requests) == 4
    assert [event.parent for event in bare.of_type("tool_ended")] == ["d1", "d1", None]
    assert [tool.name for tool in bare.model.requests[1].tools] == ["Act"]


async def test_three_children_work_side_by_side_and_a_fourth_is_refused():
    together = asyncio.Barrier(3)

    async def child(request):
        await together.wait()
        return request.messages[-1].said[0].upper()

    bare = Bare(Delegate())
    await bare.play(calls(*(call("Delegate", prompt=p) for p in "abcd")), child, child, child)
    *answers, refused = bare.results(3)
    assert [answer.text for answer in answers] == ["A", "B", "C"] and not refused.ok


async def test_one_bad_batch_earns_a_warning_and_no_more():
    bare = Bare(Probe("Edit", failing, lambda path: [Writes(path)]))
    ended = await bare.play(calls(*(call("Edit", path=str(n)) for n in range(12))))
    assert ended.reason == "done" and "Blocked" not in str(bare.results(0))


async def test_a_failing_command_may_be_tried_again_after_a_new_one_succeeds():
    test = Probe("Test", failing, lambda path: [Runs("test")])
    bare = Bare(test, Probe("Install", effects=lambda path: [Runs("install")]))
    await bare.play(*(calls(call("Test"), call("Install", path=str(n))) for n in range(6)))
    assert len(test.ran) == 6
