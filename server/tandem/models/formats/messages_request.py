"""A request in the format of Anthropic's Messages API."""

import re
from collections.abc import Iterator, Sequence

from tandem.core.messages import Assistant, Call, Image, ToolOutput, ToolSpec

from .assembly import Assembly
from .claude_thinking import thinking_settings
from .encoded_conversation import Conversation, base64_of, result_text
from .json_values import Json, as_list, as_object, as_text, parse_object
from .messages_reply import MessagesAssembly
from .query import CAUTIOUS_OUTPUT_TOKENS, Option, Query
from .strict_schema import strict_output

_CACHE = {"cache_control": {"type": "ephemeral"}}
_THINKING = ("thinking", "redacted_thinking")


class MessagesConversation(Conversation):
    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self._system_blocks: list[Json] = []
        self._has_results = False
        self._depends_on([(tool.name, tool.description, tool.schema) for tool in query.tools])

    def new_assembly(self) -> Assembly:
        return MessagesAssembly()

    def headers(self) -> dict[str, str]:
        query = self.query
        if query.info.thinks_by_budget and query.effort not in (None, "none"):
            # Without this, such a model thinks only before its first call.
            return {"anthropic-beta": "interleaved-thinking-2025-05-14"}
        return {}

    def _settings(self, output_limit: int | None) -> Json:
        query, limit = self.query, output_limit or CAUTIOUS_OUTPUT_TOKENS
        settings: Json = {"max_tokens": limit, **self._tools(), **thinking_settings(query, limit)}
        if system := self._system_blocks.copy():  # the settings are kept, and compared later
            settings["system"] = _marked(system) if query.allows(Option.CACHING) else system
        if query.strict and (schema := query.output_schema and strict_output(query.output_schema)):
            format = {"format": {"type": "json_schema", "schema": schema}}
            settings["output_config"] = as_object(settings.get("output_config")) | format
        return settings

    def _tools(self) -> Json:
        query = self.query
        if query.tools:
            # Otherwise nothing arrives while a long argument is written, which looks like a stall.
            eager = query.info.listed and query.allows(Option.EAGER_ARGUMENTS)
            more = {"eager_input_streaming": True} if eager else {}
            return {"tools": [_tool(tool) | more for tool in query.tools]}
        if self._has_results:  # a history with calls is refused unless some tool is defined
            unused = {"name": "unused", "input_schema": {"type": "object"}}
            return {"tools": [unused], "tool_choice": {"type": "none"}}
        return {}

    def _system(self, text: str) -> list[Json]:
        self._system_blocks.append(_text(text))
        self._depends_on(text)
        return []

    def _user(self, text: str, images: Sequence[Image]) -> list[Json]:
        words = [_text(text)] if text.strip() else []
        return [{"role": "user", "content": [*map(_image, images), *words]}]

    def _assistant(self, message: Assistant, own: Json, unchanged: bool) -> list[Json]:
        blocks = [b for b in as_list(own.get("blocks")) if unchanged or b["type"] not in _THINKING]
        return [{"role": "assistant", "content": _blocks(message, blocks)}]

    def _results(self, results: Sequence[ToolOutput]) -> list[Json]:
        self._has_results = True
        return [{"role": "user", "content": [_result(each) for each in results]}]

    def _breakpoints(self) -> Iterator[tuple[int, Json]]:
        for index in self._cache_ends():
            turn = self._items[index]
            yield index, turn | {"content": _marked(turn["content"])}


def _tool(tool: ToolSpec) -> Json:
    """Alternatives at the top of a schema are refused, so their properties are offered together."""
    schema = tool.schema | {"type": "object"}
    for keyword in ("oneOf", "anyOf", "allOf"):
        for part in map(as_object, as_list(schema.pop(keyword, None))):
            properties = as_object(part.get("properties")) | as_object(schema.get("properties"))
            schema["properties"] = properties
    return {"name": tool.name, "description": tool.description, "input_schema": schema}


def _blocks(message: Assistant, own: list[Json]) -> list[Json]:
    """The model's own blocks in their order, but with the text and calls that the core kept."""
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


def _image(image: Image) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": base64_of(image)}
    return {"type": "image", "source": source}


def _use(call: Call) -> Json:
    arguments = parse_object(call.arguments)
    return {"type": "tool_use", "id": _id(call.id), "name": call.tool, "input": arguments}


def _result(output: ToolOutput) -> Json:
    text = result_text(output)
    content = [_text(text), *map(_image, output.images)] if output.images else text
    block: Json = {"type": "tool_result", "tool_use_id": _id(output.call), "content": content}
    return block if output.ok else block | {"is_error": True}


def _id(id: str) -> str:
    """Another model may have made it, of characters that are not allowed here."""
    return re.sub(r"[^a-zA-Z0-9_-]", lambda found: f"_{ord(found[0]):x}", id)


def _marked(blocks: list[Json]) -> list[Json]:
    return [*blocks[:-1], blocks[-1] | _CACHE]
