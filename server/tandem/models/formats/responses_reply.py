"""A reply put together from the events of OpenAI's Responses API."""

from tandem.core.messages import Call, Native, Reply

from ..failure import Failed
from .assembly import BROKEN_OFF, Metered, Progress
from .error_bodies import failure_in
from .json_values import Json, as_count, as_list, as_object, as_text, mended
from .stop_reasons import ended_by


class ResponsesAssembly:
    def __init__(self) -> None:
        self.metered = Metered()
        self.ended = False
        self._items: list[Json] = []
        self._has_open_item = False
        self._has_summary = False
        self._streamed: list[str] = []
        self._stop_reason = ""

    def add(self, event: Json) -> Progress | None:
        piece = mended(as_text(event.get("delta")))
        match as_text(event.get("type")).removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self._streamed.append(piece)
                return Progress(piece)
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._has_summary = True
                return Progress(reasoning=piece)
            case "reasoning_summary_part.added":
                return Progress(reasoning="\n\n" if self._has_summary else "")
            case "output_item.added":
                self._has_open_item = True
                return Progress()
            case "output_item.done":  # only now is encrypted reasoning whole
                self._has_open_item = False
                self._items.append(as_object(event.get("item")))
                return Progress()
            case "completed" | "incomplete" as status:
                self._end(status, as_object(event.get("response")))
                return None
            case "failed":
                raise Failed(failure_in(as_object(event.get("response"))))
            case _:  # a part of a call, or a keep-alive
                return Progress() if self._has_open_item else None

    def reply(self, model: str) -> Reply:
        if not self.ended:
            raise Failed(BROKEN_OFF)
        items = mended(self._items)
        calls = [
            Call(*(as_text(item.get(name)) for name in ("call_id", "name", "arguments")))
            for item in items
            if item.get("type") == "function_call"
        ]
        text = "".join(text_of(item) for item in items if item.get("type") == "message")
        kept = [replayed for item in items if (replayed := _to_replay(item))]
        if any(item.get("type") == "reasoning" and not _to_replay(item) for item in items):
            # The server refuses an id without the reasoning that came with it. Keep only the phase.
            kept = [{"type": "message", "phase": item["phase"]} for item in kept if "phase" in item]
        is_ordinary = not any(item["type"] == "reasoning" or "phase" in item for item in kept)
        native = None if is_ordinary else Native(model, {"items": kept})
        reply = Reply(text or "".join(self._streamed), tuple(calls), model=model, native=native)
        return ended_by(self._stop_reason, reply)

    def _end(self, status: str, response: Json) -> None:
        self.ended = True
        status = as_text(response.get("status")) or status
        reason = as_text(as_object(response.get("incomplete_details")).get("reason"))
        self._stop_reason = reason or status
        output = [as_object(item) for item in as_list(response.get("output"))]
        if len(output) > len(self._items):  # some servers do not announce every item
            self._items = output
        usage = as_object(response.get("usage"))
        details, cost = as_object(usage.get("input_tokens_details")), usage.get("cost")
        self.metered = Metered(
            as_count(usage.get("input_tokens")),
            as_count(usage.get("output_tokens")),
            as_count(details.get("cached_tokens")),
            as_count(details.get("cache_write_tokens")),
            as_count(as_object(usage.get("output_tokens_details")).get("reasoning_tokens")),
            cost if isinstance(cost, int | float) and cost > 0 else None,
        )


def text_of(message: Json) -> str:
    parts = map(as_object, as_list(message.get("content")))
    return "".join(as_text(part.get("text")) + as_text(part.get("refusal")) for part in parts)


def _to_replay(item: Json) -> Json | None:
    """What of an item goes back to the model in later requests."""
    given = {name: value for name, value in item.items() if value is not None}
    match item.get("type"):
        case "reasoning" if item.get("encrypted_content") or item.get("content"):
            return given  # with neither, the server would look in its store, which has nothing
        case "message":
            text: Json = {"type": "output_text", "text": text_of(item), "annotations": []}
            return {"status": "completed", **given, "content": [text]}
        case "function_call":  # only its place and id: the call is stored by itself
            return {name: given[name] for name in ("type", "id") if name in given}
        case _:
            return None
