"""The format of Anthropic's Messages API."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from tandem.core.messages import Assistant, Call, Image, Native, Reply, ToolOutput, ToolSpec

from ..failure import Failed
from .assembly import BROKEN_OFF, Assembly, Metered, Progress, ended_by
from .conversation import Conversation, base64_of, result_text
from .json_values import Json, as_count, as_list, as_object, as_text, compact, mended, parse_object
from .query import CAUTIOUS_OUTPUT_TOKENS, Option, Query, strict_output, thinking_settings

_THINKING = ("thinking", "redacted_thinking")


class MessagesConversation(Conversation):
    """A request in the format of Anthropic's Messages API."""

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
            settings["system"] = _marked(system, query) if query.allows(Option.CACHING) else system
        if query.strict and (schema := query.output_schema and strict_output(query.output_schema)):
            format = {"format": {"type": "json_schema", "schema": schema}}
            settings["output_config"] = as_object(settings.get("output_config")) | format
        return settings

    def _tools(self) -> Json:
        query = self.query
        if query.searches:
            return {"tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": 3}]}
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
        blocks = [_result(each) for each in results]
        if images := [image for each in results if not each.ok for image in each.images]:
            blocks += [_text("The images of the calls that failed:"), *map(_image, images)]
        return [{"role": "user", "content": blocks}]

    def _breakpoints(self) -> Iterator[tuple[int, Json]]:
        for index in self._cache_ends():
            turn = self._items[index]
            yield index, turn | {"content": _marked(turn["content"], self.query)}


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
    block: Json = {"type": "tool_result", "tool_use_id": _id(output.call), "content": text}
    if not output.ok:
        return block | {"is_error": True}  # which may hold only text
    images = [_image(image) for image in output.images]
    return block | {"content": [_text(text), *images]} if images else block


def _id(id: str) -> str:
    """Another model may have made it, of characters that are not allowed here."""
    return re.sub(r"[^a-zA-Z0-9_-]", lambda found: f"_{ord(found[0]):x}", id)


def _marked(blocks: list[Json], query: Query) -> list[Json]:
    return [*blocks[:-1], blocks[-1] | query.cache_marker]


@dataclass
class _PartialBlock:
    start: Json
    pieces: dict[str, list[str]] = field(default_factory=dict[str, list[str]])

    def add(self, delta: Json) -> None:
        for name in ("text", "thinking", "signature", "partial_json"):
            if piece := as_text(delta.get(name)):
                self.pieces.setdefault(name, []).append(piece)

    def streamed(self, name: str) -> str:
        return mended(as_text(self.start.get(name)) + "".join(self.pieces.get(name, ())))

    def call(self) -> Call:
        arguments = self.streamed("partial_json") or mended(compact(self.start.get("input", {})))
        return Call(self.streamed("id"), self.streamed("name"), arguments)

    def whole(self) -> Json:
        kind = as_text(self.start.get("type"))
        if kind == "tool_use":
            return {"type": kind}  # only its place: the call is stored by itself
        if kind == "text":
            return {"type": kind, "text": self.streamed("text")}
        block = self.start | {name: self.streamed(name) for name in self.pieces} | {"type": kind}
        if "partial_json" in block:
            block["input"] = parse_object(block.pop("partial_json"))
        return mended(block)


class MessagesAssembly:
    """A reply put together from the events of Anthropic's Messages API."""

    def __init__(self) -> None:
        self.ended = False
        self._blocks: dict[Any, _PartialBlock] = {}
        self._open: set[Any] = set()
        self._has_thought = False
        self._usage: dict[str, int] = {}
        self._stop_reason = self._stop_detail = ""

    @property
    def metered(self) -> Metered:
        fresh, read, written, output = (
            self._usage.get(f"{name}_tokens", 0)
            for name in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        return Metered(fresh + read + written, output, read, written)

    def add(self, event: Json) -> Progress | None:
        delta, index = as_object(event.get("delta")), event.get("index")
        match event.get("type"):
            case "message_start":
                self._add_usage(as_object(event.get("message")))
            case "content_block_start":
                block = self._blocks[index] = _PartialBlock(as_object(event.get("content_block")))
                self._open.add(index)
                gap = "\n\n" if self._has_thought and "thinking" in block.start else ""
                return Progress(block.streamed("text"), gap + block.streamed("thinking"))
            case "content_block_delta" if index in self._blocks:
                self._blocks[index].add(delta)
                text, thinking = (mended(as_text(delta.get(name))) for name in ("text", "thinking"))
                self._has_thought |= bool(thinking)
                return Progress(text, thinking)
            case "content_block_stop":
                self._open.discard(index)
            case "ping" if self._open:  # thinking that is not shown sends nothing else
                return Progress()
            case "message_delta":
                self._stop_reason = as_text(delta.get("stop_reason")) or self._stop_reason
                details = as_object(delta.get("stop_details"))
                self._stop_detail = as_text(details.get("explanation") or details.get("category"))
                self._add_usage(event)
            case "message_stop":
                self.ended = True
            case _:
                pass
        return None

    def reply(self, model: str) -> Reply:
        if not (self.ended and self._stop_reason):
            raise Failed(BROKEN_OFF)
        parts = self._blocks.values()
        blocks = [block for block in map(_PartialBlock.whole, parts) if not _is_unsigned(block)]
        calls = tuple(part.call() for part in parts if part.start.get("type") == "tool_use")
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        ordinary = (["text"] if text else []) + ["tool_use"] * len(calls)
        is_ordinary = [block["type"] for block in blocks] == ordinary
        native = None if is_ordinary else Native(model, {"blocks": blocks})
        reply = Reply(text, calls, model=model, native=native)
        return ended_by(self._stop_reason, reply, mended(self._stop_detail))

    def _add_usage(self, holder: Json) -> None:
        counts = as_object(holder.get("usage")).items()
        self._usage |= {name: count for name, count in counts if as_count(count)}


def _is_unsigned(block: Json) -> bool:
    """Such thinking would be refused if it were sent back."""
    return block["type"] == "thinking" and not block.get("signature")
