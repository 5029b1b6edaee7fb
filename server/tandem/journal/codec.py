"""Messages and file changes as the journal stores them. These shapes are part of its format."""

import os
import sqlite3
import stat
from pathlib import Path
from typing import Any

from tandem.core.messages import Assistant, Call, Message, Native, System, ToolOutput, User
from tandem.workspace.files import FileState
from tandem.workspace.stage import Change

CHANGE_COLUMNS = "path, base, base_mode, new, new_mode"


def encode_message(message: Message) -> dict[str, Any]:
    """All of a message but its text."""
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


def decode_message(body: dict[str, Any], text: str) -> Message:
    match body["role"]:
        case "system":
            return System(text)
        case "user":
            return User(text, tuple(body["said"]), body["checkpoint"])
        case "assistant":
            calls = tuple(Call(*call) for call in body["calls"])
            return Assistant(text, calls, Native(*body["native"]) if body["native"] else None)
        case _:
            sources = tuple(body["sources"])
            return ToolOutput(body["call"], body["tool"], text, body["ok"], body["read"], sources)


def encode_change(change: Change) -> tuple[Any, ...]:
    return os.fsencode(change.path), *_encode_state(change.base), *_encode_state(change.new)


def decode_change(row: sqlite3.Row) -> Change:
    return Change(
        Path(os.fsdecode(row["path"])),
        _decode_state(row["base"], row["base_mode"]),
        _decode_state(row["new"], row["new_mode"]),
    )


def _encode_state(state: FileState | None) -> tuple[bytes | None, int | None]:
    if state is None:
        return None, None
    return state.data, state.mode | (stat.S_IFLNK if state.link else stat.S_IFREG)


def _decode_state(data: bytes | None, mode: int) -> FileState | None:
    return None if data is None else FileState(data, stat.S_IMODE(mode), stat.S_ISLNK(mode))
