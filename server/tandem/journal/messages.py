"""Messages as the journal stores them. These shapes are part of its format."""

import hashlib
from collections.abc import Mapping
from typing import Any

from tandem.core.messages import (
    Assistant,
    Call,
    FileSeen,
    HeldLines,
    Image,
    Message,
    Native,
    System,
    ToolOutput,
    User,
)


def encode_message(message: Message) -> dict[str, Any]:
    """All of a message but its text. An image is named by the hash of its content."""
    body = _fields(message)
    if images := images_of(message):
        body["images"] = [[i.media_type, hashlib.sha256(i.data).hexdigest()] for i in images]
    if isinstance(message, ToolOutput) and message.files:
        body["files"] = [_encode_file(file) for file in message.files]
    if isinstance(message, User) and message.outdates:
        body["outdates"] = message.outdates
    if isinstance(message, User | Assistant) and message.sources:
        body["sources"] = message.sources
    return body


def images_of(message: Message) -> tuple[Image, ...]:
    return message.images if isinstance(message, User | ToolOutput) else ()


def _fields(message: Message) -> dict[str, Any]:
    match message:
        case System():
            return {"role": "system"}
        case User():
            return {"role": "user", "said": message.said, "checkpoint": message.checkpoint}
        case Assistant(calls=calls, native=native):
            return {
                "role": "assistant",
                "calls": [[call.id, call.tool, call.arguments] for call in calls],
                "native": native and [native.model, native.data],
            }
        case ToolOutput():
            return {
                "role": "tool",
                "call": message.call,
                "tool": message.tool,
                "ok": message.ok,
                "read": message.read,
                "sources": message.sources,
            }


def decode_message(body: dict[str, Any], text: str, blobs: Mapping[str, bytes]) -> Message:
    """`blobs` has contents by their hash. An image that it lacks is left out."""
    named = body.get("images", ())
    images = tuple(Image(kind, blobs[digest]) for kind, digest in named if digest in blobs)
    sources = tuple(body.get("sources", ()))
    match body["role"]:
        case "system":
            return System(text)
        case "user":
            outdates = tuple(body.get("outdates", ()))
            return User(text, tuple(body["said"]), body["checkpoint"], images, outdates, sources)
        case "assistant":
            calls = tuple(Call(*call) for call in body["calls"])
            native = Native(*body["native"]) if body["native"] else None
            return Assistant(text, calls, native, sources)
        case _:
            files = tuple(_decode_file(*file) for file in body.get("files", ()))
            return ToolOutput(
                body["call"], body["tool"], text, body["ok"], body["read"], sources, images, files
            )


def _encode_file(file: FileSeen) -> list[Any]:
    lines = file.lines and [file.lines.count, file.lines.held, file.lines.deleted]
    return [file.path, file.key, file.whole, lines]


def _decode_file(path: str, key: int, whole: bool, lines: list[Any] | None) -> FileSeen:
    if lines is None:
        return FileSeen(path, key, whole)
    count, *runs = lines
    held, deleted = (tuple((a, b, c, d) for a, b, c, d in each) for each in runs)
    return FileSeen(path, key, whole, HeldLines(count, held, deleted))
