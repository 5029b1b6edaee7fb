"""A request in the format of chat completions."""

from collections.abc import Sequence

from tandem.core.messages import Assistant, Message, System, ToolOutput, ToolSpec, User

from ..litellm_worker.protocol import Query
from .json_values import Json, as_list, as_object, mended
from .model_info import ModelInfo
from .strict_schema import strict_arguments, strict_output


def chat_request(query: Query, history: Sequence[Message], traits: ModelInfo) -> Json:
    strict = query.strict and traits.enforces_schemas
    request: Json = {}
    if query.tools:
        request["tools"] = [_tool(tool, strict) for tool in query.tools]
    if query.strict and query.reply_schema is not None:
        request["response_format"] = _response_format(query.reply_schema, None)
    elif strict and query.output_schema and query.output_schema.get("type") == "object":
        schema = query.output_schema
        request["response_format"] = _response_format(schema, strict_output(schema))
    # A server with a small window refuses a limit that is too high, so guess one only if need be.
    if traits.most_output or query.allowance > 1:
        request["max_tokens"] = traits.output_tokens(query.allowance)
    return {"messages": _messages(history, query.model, traits), **mended(request)}


def _messages(history: Sequence[Message], model: str, traits: ModelInfo) -> list[Json]:
    sent: list[Json] = []
    for message in history:
        match message:
            case ToolOutput(call=call, text=text):
                content = text if text.strip() else "(no output)"
                sent.append({"role": "tool", "tool_call_id": call, "content": content})
            case Assistant() if message.calls or message.text.strip():
                sent.append(_assistant(message, model))
            case System(text) if text.strip():
                sent.append({"role": "system", "content": text})
            case User(text):
                if traits.provider == "mistral" and sent and sent[-1]["role"] == "tool":
                    sent.append({"role": "assistant", "content": "Noted."})  # or it refuses
                sent.append({"role": "user", "content": text if text.strip() else "(empty)"})
            case _:
                pass
    return sent


def _assistant(message: Assistant, model: str) -> Json:
    native = message.native
    own = as_object(native.data) if native and native.model == model else {}
    content = message.text if message.text.strip() else None
    sent: Json = {"role": "assistant", "content": content, **as_object(own.get("fields"))}
    if message.calls:
        extras = iter(as_list(own.get("calls")))
        sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.tool, "arguments": call.arguments},
                **as_object(next(extras, None)),
            }
            for call in message.calls
        ]
    return sent


def _tool(tool: ToolSpec, strict: bool) -> Json:
    function: Json = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    if strict and (schema := strict_arguments(tool.schema)):
        function |= {"parameters": schema, "strict": True}
    return {"type": "function", "function": function}


def _response_format(schema: Json, strict: Json | None) -> Json:
    described = {"name": "reply", "schema": strict or schema, "strict": strict is not None}
    return {"type": "json_schema", "json_schema": described}
