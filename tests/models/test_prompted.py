"""Models without tool calling."""

import json

import jsonschema
import pytest

from kit.model import Call, Failure, Reply
from tandem.core.messages import ToolSpec, User
from tandem.core.ports import ModelError

READ_A = {"tool": "Read", "args": {"file_path": "a"}}


async def test_json_replies_become_calls_and_an_answer(talk, model, name):
    model.play(json.dumps(READ_A), '{"answer": "It is empty."}')
    chat = talk(name, tool_calling="json")
    first, second = await chat.step(), await chat.step()
    assert [(c.tool, json.loads(c.arguments)) for c in first.calls] == [("Read", READ_A["args"])]
    assert (first.text, first.final, second.calls) == ("", False, ())
    assert chat.shown == second.text == "It is empty."
    await chat.ask()
    request = model.requests[2]
    assert not request.tools and "Read a file." in request.text
    assert '{"tool":"Read","args":{"file_path":"a"}}\nResult of Read:\ngot ' in request.text
    assert '{"answer":"It is empty."}' in request.text


@pytest.mark.parametrize(
    "wrapping",
    ["```json\n%s\n```", "I will look.\n```\n%s\n```\nThere.", "<think>{no}</think>\n%s"],
)
async def test_fences_and_thinking_are_tolerated(talk, model, wrapping):
    call = {"tool": "Write", "args": {"content": "```json\n{}\n```"}}
    model.play(wrapping % json.dumps(call))
    reply = await talk(tool_calling="json").ask()
    assert json.loads(reply.calls[0].arguments) == call["args"]


@pytest.mark.parametrize(
    "text", ["Sure!", "[1]", '{"tool": 5}', '{"tool": "Read", "args": {', '{"calls": [1]}', "{}"]
)
async def test_a_reply_in_another_format_is_a_fault(talk, model, text):
    model.play(text)
    chat = talk(tool_calling="json")
    reply = await chat.step()
    assert '{"answer": TEXT}' in reply.fault
    assert (reply.calls, chat.shown) == ((), "")
    await chat.ask()
    assert model.requests[1].messages[2]["content"] == text


async def test_a_cut_off_reply_has_no_calls(talk, model):
    model.play(Reply(json.dumps(READ_A), finish="length"))
    chat = talk(tool_calling="json")
    reply = await chat.ask()
    assert (reply.calls, reply.text, reply.finish, chat.shown) == ((), "", "length", "")


async def test_a_plan_is_final_if_it_has_an_answer(talk, model):
    model.play(*(json.dumps({"calls": [READ_A] * 2, "answer": text}) for text in ("", "Read.")))
    chat = talk(tool_calling="plan")
    first = await chat.step()
    chat.messages.append(User("Hurry."))
    second = await chat.ask()
    assert (first.final, second.final, second.text) == (False, True, "Read.")
    assert len({call.id for call in first.calls + second.calls}) == 4
    roles = [message["role"] for message in model.requests[1].messages]
    assert roles == ["system", "user", "assistant", "user"]


async def test_the_schema_admits_just_the_valid_replies(talk, model):
    number = {"type": "object", "properties": {"n": {"$ref": "#/$defs/N"}}, "required": ["n"]}
    number["$defs"] = {"N": {"type": "integer"}}
    await talk(tool_calling="json").ask(tools=(ToolSpec("Add", "", number),), output_schema=number)
    schema = model.requests[0].body["response_format"]["json_schema"]["schema"]
    fits = jsonschema.Draft202012Validator(schema).is_valid
    assert fits({"tool": "Add", "args": {"n": 1}}) and fits({"answer": {"n": 1}})
    assert not any(map(fits, [{"tool": "Add", "args": {"n": "1"}}, {"answer": "1"}, READ_A]))


@pytest.mark.parametrize("text", ['{"answer": {"n": 3}}', '{"answer": "{\\"n\\": 3}"}', '{"n": 3}'])
async def test_a_structured_answer_is_the_objects_text(talk, model, text):
    model.play(text)
    reply = await talk(tool_calling="json").ask(output_schema={"type": "object"})
    assert (json.loads(reply.text), reply.fault) == ({"n": 3}, None)


async def test_auto_becomes_json_for_the_rest_of_the_run(talk, model):
    refusal = Failure(400, "mock does not support tools")
    model.play(Call("Read", file_path="a"), refusal, json.dumps(READ_A), '{"answer": "Yes."}')
    chat = talk()
    room = chat.client.result_bytes
    replies = [await chat.step() for _ in range(3)]
    assert [len(reply.calls) for reply in replies] == [1, 1, 0]
    assert [bool(request.tools) for request in model.requests] == [True, True, False, False]
    assert chat.client.result_bytes < room


async def test_native_stays_native(talk, model):
    model.play(Failure(400, "mock does not support tools"))
    with pytest.raises(ModelError, match="does not support tools"):
        await talk(tool_calling="native").ask()


async def test_json_works_where_schemas_are_refused(talk, model):
    model.play(Failure(400, "This response_format type is unavailable now"), json.dumps(READ_A))
    assert (await talk(tool_calling="json").ask()).calls
    assert ["response_format" in request.body for request in model.requests] == [True, False]


PRINTED = '{"name": "Read", "arguments": {"file_path": "7"}}'
TAGGED = f"<tool_call>\n{PRINTED}\n</tool_call>"


@pytest.mark.parametrize(
    "printed",
    [
        TAGGED,
        f"<tool_call>{PRINTED}",
        f"{TAGGED}\n[Result: the file is empty]\nSo I am done.",
        f"```python\nx = 1\n```\n{TAGGED}",
        PRINTED,
        f"[TOOL_CALLS][{PRINTED}]",
        '[TOOL_CALLS]Read[ARGS]{"file_path": "7"}',
        '<|python_tag|>{"name": "Read", "parameters": {"file_path": "7"}}',
        "<tool_call>\n<function=Read>\n<parameter=file_path>\n7\n</parameter>\n</function>",
    ],
)
async def test_printed_calls_are_run_and_prose_stays_an_answer(talk, model, printed):
    model.play(printed, printed, "It is empty: {}.")
    chat = talk()
    tools = (ToolSpec("Read", "", {"properties": {"file_path": {"type": "string"}}}),)
    for _ in range(2):
        reply = await chat.ask(tools=tools)
        assert [(c.tool, c.arguments) for c in reply.calls] == [("Read", '{"file_path":"7"}')]
        assert "done" not in reply.text and "Read" not in reply.text
    answer = await chat.ask(tools=tools)
    assert (answer.text, answer.fault) == ("It is empty: {}.", None)
    assert [bool(request.tools) for request in model.requests] == [True, False, False]


@pytest.mark.parametrize("switched", [False, True])
@pytest.mark.parametrize(
    "quoted",
    [
        f"Like this:\n```\n{TAGGED}\n```",
        f"~~~\n```\n{TAGGED}\n~~~",
        f"```json\n{json.dumps(READ_A)}\n```",
        f"It sends <tool_call>{PRINTED}</tool_call> first.",
    ],
)
async def test_a_quoted_call_is_never_run(talk, model, quoted, switched):
    model.play(*[TAGGED] * switched, quoted)
    chat = talk()
    replies = [await chat.step() for _ in range(1 + switched)]
    assert not replies[-1].calls


async def test_a_model_that_has_made_a_real_call_only_quotes_them(talk, model):
    model.play(Call("Read", file_path="a"), TAGGED, "Done.")
    chat = talk()
    assert [len((await chat.step()).calls) for _ in range(3)] == [1, 0, 0]
    assert all(request.tools for request in model.requests)
