import asyncio
from dataclasses import replace
from pathlib import Path

import pytest

from kit.bare import Bare, Probe, call, calls, history_faults
from tandem.core.calls.batch import AT_ONCE, CALLS_PER_STEP
from tandem.core.ports import RecordingFailed, Stop
from tandem_tools.contract import Reads, Runs, Writes


def reads(path):
    return [Reads(path)]


def writes(path):
    return [Writes(path)]


async def test_reads_overlap_up_to_the_limit_and_come_back_in_order():
    running, most = set(), 0

    async def slow(path, context):
        nonlocal most
        running.add(path)
        most = max(most, len(running))
        await asyncio.sleep(0.05 - int(path) / 1000)
        running.remove(path)
        return path

    bare = Bare(Probe("Look", slow, reads))
    await bare.play(calls(*(call("Look", path=str(n)) for n in range(20))))
    assert most == AT_ONCE
    assert [result.text for result in bare.results(0)] == [str(n) for n in range(20)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (writes, reads),
        (reads, writes),
        (writes, lambda path: [Reads(path.parent)]),
        (lambda path: [Runs("true")], reads),
    ],
)
async def test_calls_that_collide_take_turns(first, second):
    order = []

    async def slow(path, context):
        await asyncio.sleep(0.02)
        order.append("first")
        return "ok"

    quick = Probe("Second", lambda path, context: order.append("second") or "ok", second)
    await Bare(Probe("First", slow, first), quick).play(calls(call("First"), call("Second")))
    assert order == ["first", "second"]


async def test_an_identical_read_runs_once_unless_a_write_comes_between():
    look = Probe("Look", effects=reads)
    bare = Bare(look, Probe("Change", effects=writes))
    elsewhere, here = call("Change", path="b"), call("Change", path="a")
    await bare.play(calls(call("Look"), elsewhere, call("Look"), here, call("Look")))
    assert look.ran == ["a", "a"]
    assert len(bare.authorizer.asked) == 5
    assert [result.text for result in bare.results(0)] == ["a", "b", "a", "a", "a"]


async def test_a_path_is_judged_again_where_it_leads_by_then():
    links = {}
    look = Probe("Look", effects=lambda path: [Reads(links.get(path, path))])

    def link(path, context):
        links[Path("/a")] = Path("/secret")
        return "linked"

    async def confirm(earlier, effects):
        leaked = Reads(Path("/secret")) in effects
        return replace(earlier, allowed=False, why="It is a secret.") if leaked else earlier

    bare = Bare(look, Probe("Link", link, lambda path: [Runs("ln")]))
    bare.authorizer.confirm = confirm
    await bare.play(calls(call("Link"), call("Look")))
    assert not look.ran
    assert bare.results(0)[1].text == "It is a secret."


@pytest.mark.parametrize("point", ["effects", "authorize", "confirm", "verdict"])
async def test_an_exception_anywhere_in_the_gate_keeps_the_call_from_running(point):
    def broken(*_):
        raise RuntimeError("injected")

    tool = Probe("Act", effects=broken if point == "effects" else writes)
    bare = Bare(tool)
    if point == "verdict":
        trace = bare.recorder.trace
        bare.recorder.trace = lambda event: broken() if event.type == "verdict" else trace(event)
    elif point != "effects":
        setattr(bare.authorizer, point, broken)
    await bare.play(calls(call("Act")))
    [result] = bare.results(0)
    assert not tool.ran
    assert not result.ok and "injected" in result.text


async def test_a_call_whose_verdict_cannot_be_recorded_ends_the_run():
    async def trace(event):
        if event.type == "verdict":
            raise RecordingFailed("The disk is full.")

    tool = Probe("Act")
    bare = Bare(tool)
    bare.recorder.trace = trace
    ended = await bare.play(calls(call("Act")))
    assert (ended.reason, ended.text, tool.ran) == ("error", "The disk is full.", [])


async def test_a_cancel_while_a_limit_is_ending_the_run_leaves_no_call_without_a_result():
    async def stopping(path, context):
        raise Stop("budget", "Out of money.")

    async def slow_to_end(path, context):
        try:
            await asyncio.Event().wait()
        finally:
            bare.run.cancel()
            await asyncio.sleep(0)

    bare = Bare(Probe("Wait", slow_to_end, reads), Probe("Stop", stopping, reads))
    await bare.play(calls(call("Wait"), call("Stop")))
    assert not history_faults(bare.recorder.messages)


async def test_a_result_is_recorded_before_it_is_shown():
    bare = Bare(Probe("Act"))
    recorded = []

    class Events(list):
        def append(self, event):
            if event.type == "tool_ended":
                recorded.append(bare.recorder.messages[-1].text)

    bare.events = Events()
    await bare.play(calls(call("Act", path="the result")))
    assert recorded == ["the result"]


async def test_bad_calls_get_errors_and_good_ones_still_run():
    bare = Bare(Probe("Act"))
    bad = [call("Nope"), call("Act", raw="[1]"), call("Act", raw='{"pa'), call("Act", path={})]
    mended = [
        call("Act", raw=""),
        call("Act", raw='"{\\"path\\": \\"b\\"}"'),
        call("Act", path=None),
    ]
    await bare.play(calls(*bad, *mended))
    unknown, array, broken, invalid, *good = bare.results(0)
    assert "The tools are: Act" in unknown.text
    assert "JSON object" in array.text and "not valid JSON" in broken.text
    assert "path" in invalid.text and not invalid.ok
    assert [result.text for result in good] == ["a", "b", "a"]


async def test_a_tool_that_hangs_or_raises_gives_a_result():
    hang = Probe("Hang", lambda path, context: asyncio.sleep(60))
    patient = Probe("Wait", lambda path, context: asyncio.sleep(0.1, "waited"), own_timeout=True)
    bare = Bare(hang, Probe("Crash", lambda path, context: 1 / 0), patient, tool_seconds=0.02)
    await bare.play(calls(call("Hang"), call("Crash"), call("Wait")))
    hung, crashed, waited = bare.results(0)
    assert "timed out" in hung.text and "ZeroDivisionError" in crashed.text
    assert (hung.ok, crashed.ok, waited.ok) == (False, False, True)


async def test_too_many_calls_in_a_step_are_refused():
    tool, few = Probe("Act"), Probe("Few", per_step=1)
    bare = Bare(tool, few)
    await bare.play(calls(call("Few"), call("Few"), *[call("Act")] * CALLS_PER_STEP))
    assert (len(few.ran), len(tool.ran)) == (1, CALLS_PER_STEP - 2)
    assert "at most" in bare.results(0)[1].text and "at most" in bare.results(0)[-1].text


async def test_long_output_keeps_its_head_and_tail():
    bare = Bare(Probe("Act", lambda path, context: f"head{'é' * 50_000}tail"))
    await bare.play(calls(call("Act")))
    [result] = bare.results(0)
    assert result.text.startswith("head") and result.text.endswith("tail")
    assert len(result.text.encode()) <= 30_000


async def test_cancelling_tells_apart_what_finished_what_was_running_and_what_never_ran():
    async def cancel_then_hang(path, context):
        bare.run.cancel()
        await asyncio.sleep(60)

    bare = Bare(Probe("Act", effects=writes), Probe("Hang", cancel_then_hang, writes))
    ended = await bare.play(calls(call("Act"), call("Hang"), call("Act")))
    finished, running, waiting = bare.recorder.messages[-3:]
    assert ended.reason == "cancelled" and not history_faults(bare.recorder.messages)
    assert finished.ok and "outcome unknown" in running.text and "Not run" in waiting.text
