"""A reply put together from the chunks of a chat completion."""

from dataclasses import dataclass, field
from typing import Any

from tandem.core.messages import Call, Native, Reply

from ..failure import Failed
from .assembly import BROKEN_OFF, Metered, Progress
from .json_values import Json, as_count, as_list, as_object, as_text, compact, is_whole, mended
from .sse import DONE, PING
from .stop_reasons import ended_by, is_known_failure

# What goes back to the model in later requests, under the name by which it came.
_REASONING_TEXTS = ("reasoning_content", "reasoning")
_CALL_EXTRAS = ("extra_content", "provider_specific_fields")
SIGNED_FIELDS = ("thinking_blocks", "reasoning_items")


@dataclass
class _PartialCall:
    id: str = ""
    tool: str = ""
    pieces: list[str] = field(default_factory=list[str])
    extras: Json = field(default_factory=Json)

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    def is_followed_by(self, id: str, tool: str, piece: str) -> bool:
        """Whether a fragment on this call's index starts another: some servers use one index."""
        if not (tool and self.tool):
            return False
        if tool != self.tool or (id and self.id and id != self.id):
            return True
        return bool(piece or not id) and is_whole(self.arguments)  # else the name is repeated


class ChatAssembly:
    def __init__(self) -> None:
        self.metered = Metered()
        self.ended = False
        self._text: list[str] = []
        self._calls: list[_PartialCall] = []
        self._call_at: dict[Any, _PartialCall] = {}
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._thinking_parts: list[str] = []
        self._signed: Json = {}
        self._is_reasoning = False
        self._finish = ""
        self._usage_came_last = False

    def add(self, event: Json) -> Progress | None:
        if event is DONE:
            self.ended = True
            return None
        if event == PING:
            return Progress() if self._is_reasoning else None
        usage = as_object(event.get("usage") or as_object(event.get("x_groq")).get("usage"))
        if usage:
            self.metered = _metered(usage)
        choice = as_object(next(iter(as_list(event.get("choices"))), None))
        # OpenRouter turns some failures into "stop", and gives the provider's reason beside it.
        original = as_text(choice.get("native_finish_reason"))
        finish = original if is_known_failure(original) else as_text(choice.get("finish_reason"))
        self._finish = finish or self._finish
        delta = as_object(choice.get("delta") or choice.get("message"))
        brought = any(value for name, value in delta.items() if name != "role")
        self._usage_came_last = bool(usage) and not brought
        if not brought:
            return None
        reasoning = self._add_reasoning(delta)
        for fragment in as_list(delta.get("tool_calls")):
            self._add_call(as_object(fragment))
        text = _text_of(delta.get("content")) + as_text(delta.get("refusal"))
        self._text.append(text)
        self._is_reasoning = bool(reasoning) and not text
        return Progress(mended(text), mended(reasoning))

    def reply(self, model: str) -> Reply:
        if not self._finish and not self._looks_whole():
            raise Failed(BROKEN_OFF)
        calls = [Call(*mended([call.id, call.tool, call.arguments])) for call in self._calls]
        text = mended("".join(self._text))
        reply = Reply(text, tuple(calls), model=model, native=self._native(model))
        return ended_by(self._finish or "stop", reply)

    def _looks_whole(self) -> bool:
        """Some providers never give a finish reason, but close a whole reply with its usage."""
        return self._usage_came_last and all(is_whole(c.arguments or "{}") for c in self._calls)

    def _add_call(self, fragment: Json) -> None:
        function = as_object(fragment.get("function"))
        id, tool = as_text(fragment.get("id")), as_text(function.get("name"))
        piece = function.get("arguments")
        piece = "" if piece is None else piece if isinstance(piece, str) else compact(piece)
        call = self._call_at.get(fragment.get("index"))
        if id and not tool and call and call.id != id:
            call = next((earlier for earlier in self._calls if earlier.id == id), call)
        if call is None or call.is_followed_by(id, tool, piece):
            call = self._call_at[fragment.get("index")] = _PartialCall()
            self._calls.append(call)
        call.id, call.tool = call.id or id, call.tool or tool
        call.pieces.append(piece)
        call.extras |= {name: fragment[name] for name in _CALL_EXTRAS if fragment.get(name)}

    def _add_reasoning(self, delta: Json) -> str:
        """Returns the part that can be shown. Some servers send it under several names."""
        shown = _thinking_in(delta.get("content"))
        self._thinking_parts.append(shown)
        for name in _REASONING_TEXTS:
            if piece := as_text(delta.get(name)):
                shown = piece
                self._reasoning.setdefault(name, []).append(piece)
        self._signed |= {name: delta[name] for name in SIGNED_FIELDS if delta.get(name)}
        details = [as_object(detail) for detail in as_list(delta.get("reasoning_details"))]
        for detail in details:
            if self._details and _continues(self._details[-1], detail):
                _extend(self._details[-1], detail)
            else:
                self._details.append(dict(detail))
        return shown or "".join(as_text(d.get("text") or d.get("summary")) for d in details)

    def _native(self, model: str) -> Native | None:
        fields: Json = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if self._details:
            fields = {"reasoning_details": self._details}  # they hold the same text, and its proof
        fields |= self._signed
        extras = [call.extras for call in self._calls]
        thinking = "".join(self._thinking_parts)
        if not (fields or thinking or any(extras)):
            return None
        return Native(model, mended({"fields": fields, "calls": extras, "thinking": thinking}))


def _continues(last: Json, detail: Json) -> bool:
    same_block = all(last.get(name) == detail.get(name) for name in ("type", "index"))
    return same_block and "data" not in detail and not last.get("signature")


def _extend(last: Json, detail: Json) -> None:
    for name, value in detail.items():
        if name in ("text", "summary"):
            last[name] = as_text(last.get(name)) + as_text(value)
        elif value:
            last[name] = value


def _text_of(content: Any) -> str:
    """Mistral sends a list of parts, of which some are thinking."""
    parts = map(as_object, as_list(content))
    return as_text(content) or "".join(as_text(part.get("text")) for part in parts)


def _thinking_in(content: Any) -> str:
    return "".join(_text_of(as_object(part).get("thinking")) for part in as_list(content))


def _metered(usage: Json) -> Metered:
    details, cost = as_object(usage.get("prompt_tokens_details")), usage.get("cost")
    input, output = as_count(usage.get("prompt_tokens")), as_count(usage.get("completion_tokens"))
    reasoning = as_count(as_object(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    if as_count(usage.get("total_tokens")) == input + output + reasoning:
        output += reasoning  # xAI counts it apart
    return Metered(
        input,
        output,
        as_count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")),
        as_count(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")),
        reasoning,
        cost if isinstance(cost, int | float) and cost > 0 else None,
    )
