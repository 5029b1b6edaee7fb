"""A reply put together from the events of Anthropic's Messages API."""

from dataclasses import dataclass, field
from typing import Any

from tandem.core.messages import Call, Native, Reply

from ..failure import Failed
from .assembly import BROKEN_OFF, Metered, Progress
from .json_values import Json, as_count, as_object, as_text, compact, mended, parse_object
from .stop_reasons import ended_by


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
        ordinary = ["text"] * bool(text) + ["tool_use"] * len(calls)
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
