"""Server-sent events, whose data is JSON."""

from collections.abc import AsyncIterable, AsyncIterator

from ..failure import NOT_A_REPLY, Failed, Failure
from .error_bodies import failure_in
from .json_values import Json, parse_object

DONE: Json = {"done": True}
PING: Json = {"type": "ping"}
"""Stands for a comment, which servers send to keep the connection open."""


async def events(body: AsyncIterable[bytes]) -> AsyncIterator[Json]:
    """Raises `Failed` at an error. A body that is one JSON object counts as one event."""
    data: list[str] = []
    other: list[str] = []
    streaming = False
    async for line in _lines(body):
        if line.startswith("data:"):
            streaming = True
            data.append(line.removeprefix("data:").strip())
            # Do not wait for the blank line: some servers leave it out.
            if data == ["[DONE]"]:
                data.clear()
                yield DONE
            elif event := parse_object("\n".join(data)):
                data.clear()
                yield _unless_error(event)
        elif not line and data:
            if data[0].startswith("{") and data != ["{}"]:
                raise Failed(Failure("A part of the reply was garbled."))
            data.clear()
        elif line.startswith(":"):
            yield PING
        elif not streaming and not line.startswith("event:"):
            other.append(line)
    if not streaming and (text := "\n".join(other).strip()):
        if not (event := parse_object(text)):
            message = f"The server's answer is not a model's reply: {text[:200]}"
            raise Failed(Failure(message, code=NOT_A_REPLY))
        yield _unless_error(event)


async def _lines(body: AsyncIterable[bytes]) -> AsyncIterator[str]:
    """Split as bytes, since text would also be split at U+2028 and its like."""
    pending = bytearray()
    async for piece in body:
        pending += piece
        if b"\n" in piece:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                yield line.decode("utf-8-sig", "replace").rstrip("\r")
    yield pending.decode("utf-8-sig", "replace")


def _unless_error(event: Json) -> Json:
    if event.get("error") or "error" in (event.get("object"), event.get("type")):
        raise Failed(failure_in(event))
    return event
