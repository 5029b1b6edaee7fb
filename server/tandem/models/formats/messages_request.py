"""A request in the format of Anthropic's Messages API."""

import re
from collections.abc import Sequence

from tandem.core.messages import Assistant, Call, Message, System, ToolOutput, User

from ..litellm_worker.protocol import Query
from .json_values import Json, as_list, as_text, mended, parse_object
from .model_info import ModelInfo
from .strict_schema import strict_output


def messages_request(query: Query, history: Sequence[Message], traits: ModelInfo) -> Json:
    request: Json = {"max_tokens": traits.output_tokens(query.allowance), **_tools(query, history)}
    schema = query.output_schema and strict_output(query.output_schema)
    if schema and query.strict and traits.enforces_schemas:
        request["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    system = [_text(m.text) for m in history if isinstance(m, System) and m.text.strip()]
    if system:
        request["system"] = system
        _set_breakpoint(system)
    turns = _turns(history, query.model)
    # One breakpoint to be read by the next request, and one where the last request left its own.
    ends = [n - 1 for n, turn in enumerate(turns) if n and turn["role"] == "assistant"]
    for turn in [*(turns[n] for n in ends[-1:]), *turns[-1:]]:
        _set_breakpoint(turn["content"])
    return {"messages": turns, **mended(request)}


def _tools(query: Query, history: Sequence[Message]) -> Json:
    if query.tools:
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in query.tools
        ]
        return {"tools": tools}
    if any(isinstance(message, ToolOutput) for message in history):
        # A history with calls is refused unless some tool is defined.
        unused = {"name": "unused", "input_schema": {"type": "object"}}
        return {"tools": [unused], "tool_choice": {"type": "none"}}
    return {}


def _turns(history: Sequence[Message], model: str) -> list[Json]:
    turns: list[Json] = []
    previous = None
    for message in history:
        match message:
            case User(text):
                content = [_text(text if text.strip() else "(empty)")]
                turns.append({"role": "user", "content": content})
            case Assistant() if message.calls or message.text.strip():
                turns.append({"role": "assistant", "content": _blocks(message, model)})
            case ToolOutput() if isinstance(previous, ToolOutput):
                turns[-1]["content"].append(_result(message))
            case ToolOutput():
                turns.append({"role": "user", "content": [_result(message)]})
            case _:
                pass
        previous = message
    return turns


def _blocks(message: Assistant, model: str) -> list[Json]:
    """The model's own blocks in their order, but with the text and calls that the core kept."""
    native = message.native
    own: list[Json] = as_list(native.data) if native and native.model == model else []
    uses = [_use(call) for call in message.calls]
    written = "".join(as_text(block.get("text")) for block in own)
    same_text = written.strip() == message.text.strip()
    blocks: list[Json] = []
    for block in own:
        if block["type"] == "tool_use":
            blocks += uses[:1]
            del uses[:1]
        elif block["type"] != "text" or (same_text and block["text"].strip()):
            blocks.append(block)
    if not same_text and message.text.strip():
        first_use = next((n for n, b in enumerate(blocks) if b["type"] == "tool_use"), len(blocks))
        blocks.insert(first_use, _text(message.text))
    return blocks + uses


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _use(call: Call) -> Json:
    arguments = mended(parse_object(call.arguments))
    return {"type": "tool_use", "id": _id(call.id), "name": call.tool, "input": arguments}


def _result(output: ToolOutput) -> Json:
    content = output.text if output.text.strip() else "(no output)"
    block: Json = {"type": "tool_result", "tool_use_id": _id(output.call), "content": content}
    return block if output.ok else block | {"is_error": True}


def _id(id: str) -> str:
    """Another model may have made it, of characters that are not allowed here."""
    return re.sub(r"[^a-zA-Z0-9_-]", lambda found: f"_{ord(found[0]):x}", id)


def _set_breakpoint(blocks: list[Json]) -> None:
    blocks[-1] = blocks[-1] | {"cache_control": {"type": "ephemeral"}}
