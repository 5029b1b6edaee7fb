"""A request in the format of OpenAI's Responses API. Nothing is left on the server."""

from collections.abc import Sequence

from tandem.core.messages import Assistant, Call, Image, ToolOutput, ToolSpec

from .assembly import Assembly
from .encoded_conversation import Conversation, data_url, result_text, short_id
from .json_values import Json, as_list, as_object
from .query import Option, Query
from .responses_reply import ResponsesAssembly, text_of
from .strict_schema import strict_arguments


class ResponsesConversation(Conversation):
    history_field = "input"

    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self._instructions: list[str] = []
        self._tools = [_tool(tool, query.strict) for tool in query.tools]

    def new_assembly(self) -> Assembly:
        return ResponsesAssembly()

    def _settings(self, output_limit: int | None) -> Json:
        query, settings = self.query, self._reasoning() | self._text_format()
        if self._instructions:
            settings["instructions"] = "\n\n".join(self._instructions)
        if query.tools:
            settings["tools"] = self._tools
        if output_limit:
            settings["max_output_tokens"] = output_limit
        if query.allows(Option.STORE):
            settings["store"] = False
        if query.cache_key and query.allows(Option.CACHING):
            settings["prompt_cache_key"] = query.cache_key
        return settings

    def _reasoning(self) -> Json:
        effort = self.query.effort
        if effort is None:
            return {}
        if effort == "none":
            return {"reasoning": {"effort": effort}}
        shown = {"summary": "auto"} if self.query.allows(Option.REASONING_SUMMARY) else {}
        reasoning = {"effort": effort, **shown}
        return {"reasoning": reasoning, "include": ["reasoning.encrypted_content"]}

    def _text_format(self) -> Json:
        if (wanted := self.query.response_schema()) is None:
            return {}
        schema, strict = wanted
        format = {"type": "json_schema", "name": "reply", "schema": schema, "strict": strict}
        return {"text": {"format": format}}

    def _system(self, text: str) -> list[Json]:
        self._instructions.append(text)
        self._depends_on(text)
        return []

    def _user(self, text: str, images: Sequence[Image]) -> list[Json]:
        return [{"type": "message", "role": "user", "content": _parts(text, images)}]

    def _assistant(self, message: Assistant, own: Json, unchanged: bool) -> list[Json]:
        items = [as_object(item) for item in as_list(own.get("items"))]
        said = [item for item in items if item["type"] == "message"]
        call_count = sum(item["type"] == "function_call" for item in items)
        same_text = "".join(map(text_of, said)).strip() == message.text.strip()
        is_whole = bool(items) and all("content" in item for item in said)
        if unchanged and is_whole and same_text and call_count == len(message.calls):
            calls = iter(message.calls)  # as the core has repaired them
            return [i | _call(next(calls)) if i["type"] == "function_call" else i for i in items]
        # Without their ids, since the server would ask for the reasoning that came with those.
        phase = {"phase": said[-1]["phase"]} if said and "phase" in said[-1] else {}
        words = {"type": "message", "role": "assistant", "content": message.text, **phase}
        return [*([words] if message.text.strip() else []), *map(_call, message.calls)]

    def _results(self, results: Sequence[ToolOutput]) -> list[Json]:
        return [_result(each) for each in results]


def _parts(text: str, images: Sequence[Image]) -> list[Json]:
    words: list[Json] = [{"type": "input_text", "text": text}] if text.strip() else []
    return words + [
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in images
    ]


def _call(call: Call) -> Json:
    named = {"name": call.tool, "arguments": call.arguments}
    return {"type": "function_call", "call_id": _id(call.id), **named}


def _result(result: ToolOutput) -> Json:
    text = result_text(result)
    output = _parts(text, result.images) if result.images else text
    return {"type": "function_call_output", "call_id": _id(result.call), "output": output}


def _id(id: str) -> str:
    """Another model may have made it, and longer than is allowed here."""
    return id if len(id) <= 64 else short_id(id)


def _tool(tool: ToolSpec, strict: bool) -> Json:
    schema = strict_arguments(tool.schema) if strict else None
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": schema or tool.schema,
        "strict": schema is not None,  # left out, it would be taken as true
    }
