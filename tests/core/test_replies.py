import pytest

from kit.bare import Bare, Probe, call, calls
from tandem.core.messages import Reply
from tandem.core.reply import repair_calls


def test_missing_repeated_and_odd_ids_are_replaced():
    made = [call("A", id=id) for id in ["", "old", "new", "new", "has space", "x" * 200]]
    ids = [each.call.id for each in repair_calls(made, {"old", "call00001"})]
    assert ids[2] == "new"
    assert len({*ids, "old", "call00001"}) == 8 and all(id.isalnum() for id in ids)


def test_lone_surrogates_and_raw_newlines_in_arguments_are_mended():
    [mended] = repair_calls([call("A", raw='{"text": "a\n\\ud83d \\ud83d\\ude00"}')], ())
    assert mended.arguments == {"text": "a\n\ufffd 😀"}


async def test_an_empty_reply_is_nudged_and_the_count_resets_after_a_good_round():
    bare = Bare(Probe("Act"))
    ended = await bare.play("", " ", "", calls(call("Act")), "", "", "The answer.")
    assert (ended.reason, ended.text) == ("done", "The answer.")


async def test_endless_empty_replies_park_the_run():
    bare = Bare()
    bare.model.otherwise = ""
    ended = await bare.play()
    assert ended.reason == "stuck" and "empty" in ended.text and len(bare.model.requests) == 5


async def test_a_reply_emptied_by_the_length_limit_gets_twice_the_room_twice():
    bare = Bare()
    bare.model.otherwise = Reply(finish="length")
    assert (await bare.play()).reason == "incomplete"
    assert [request.allowance for request in bare.model.requests] == [1, 2, 4]


@pytest.mark.parametrize("finish", ["length", "content_filter"])
async def test_a_cut_off_reply_runs_no_call_and_is_no_answer(finish):
    tool = Probe("Act")
    bare = Bare(tool)
    bare.model.otherwise = calls(call("Act"), text="Half of it", finish=finish)
    ended = await bare.play()
    assert ended.reason == "incomplete" and "Half of it" in ended.text and not tool.ran


async def test_text_beside_housekeeping_stands_as_the_answer():
    tools = Probe("Note", housekeeping=True), Probe("Act")
    ended = await Bare(*tools).play(calls(call("Note"), text="All done."), "", "Nudged.")
    assert ended.text == "All done."
    ended = await Bare(*tools).play(calls(call("Act"), text="Working."), "", "Nudged.")
    assert ended.text == "Nudged."


@pytest.mark.parametrize(
    "printed",
    [
        '<tool_call>\n{"name": "Act", "arguments": {}}\n</tool_call>',
        'I will act.\n```json\n{"name": "Act", "arguments": {"path": "a"}}\n```',
        '{"tool": "Act", "args": {}}',
        '[{"type": "function", "function": {"name": "Act", "arguments": {}}}]',
        '{"name": "act_on_file", "arguments": {"path": "a"}}',
        '```json\n{"tool": "Act", "args": {}}\n```\nLet me see the result.',
        'I will act.\nAct(path="a")',
        'Act(path="a")',
        "<function=Act><parameter=path>a</parameter></function>",
        '<invoke name="Act">',
    ],
)
async def test_a_call_printed_as_text_is_no_answer(printed):
    assert (await Bare(Probe("Act")).play(printed, "Real.")).text == "Real."


@pytest.mark.parametrize(
    "answer",
    [
        "I called Act(path='a') and it worked.",
        '{"name": "Act", "version": 3}',
        "It now drops `[TOOL_CALLS]` and `<tool_call>{...}` blocks.",
        "The parser strips `<tool_call>` tags.",
        'Send\n{"name": "Act"}\nto the server, and it replies.',
    ],
)
async def test_an_answer_may_mention_a_call(answer):
    assert (await Bare(Probe("Act")).play(answer, "Nudged.")).text == answer


async def test_markers_and_repeated_remarks_are_not_shown():
    bare = Bare(Probe("Act"))
    remarks = ["[TOOL_CALLS]", "Looking.", "Looking.", "Looking. Harder."]
    await bare.play(
        *(calls(call("Act", path=str(n)), text=t) for n, t in enumerate(remarks)), "[ok]"
    )
    assert bare.shown == "Looking.Looking. Harder.[ok]"
    assert "[TOOL_CALLS]" not in [message.text for message in bare.recorder.messages]


async def test_a_plan_is_an_answer_only_if_its_calls_succeed():
    bare = Bare(Probe("Act"))
    assert (await bare.play(calls(call("Act"), text="Planned.", final=True))).text == "Planned."
    assert (await bare.play(calls(call("Nope"), text="Planned.", final=True))).text == "Done."
