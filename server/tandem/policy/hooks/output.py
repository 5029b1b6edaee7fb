"""Reads a hook's answer, in Claude Code's protocol."""

import json
from typing import Any, TypeVar, cast

from tandem.frozen import Frozen
from tandem_tools.contract import Completed, Json, clip

from ..verdict import Permission

T = TypeVar("T")

_BLOCKING_EXIT = 2
_PERMISSIONS: dict[str, Permission] = {"allow": "allow", "ask": "ask", "deny": "deny"}
_DECISIONS: dict[str, Permission] = {"approve": "allow", "block": "deny"}


class HookFailed(Exception):
    """The hook gave no usable answer. The message completes "The hook …"."""


class HookOutput(Frozen):
    permission: Permission | None = None
    """`deny` stands for every way of blocking."""
    reason: str = ""
    arguments: Json | None = None
    context: str = ""
    halt: str | None = None
    """Why the whole run must end."""
    message: str = ""
    """For the user."""


def read_output(done: Completed, *, text_allowed: bool) -> HookOutput:
    """With `text_allowed`, output that is not JSON is returned as context."""
    if done.code is None:
        raise HookFailed("ran out of time")
    if done.code == _BLOCKING_EXIT:
        return HookOutput("deny", done.errors.strip())
    if done.code != 0:
        raise HookFailed(f"exited with {done.code}: {clip(done.errors.strip(), 500)}".rstrip(": "))
    text = done.output.removeprefix("\ufeff").strip()
    if not text:
        return HookOutput()
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = None
    if isinstance(data, dict):
        return _from_json(cast(Json, data))
    if text_allowed:
        return HookOutput(context=text)
    raise HookFailed(f"printed something other than a JSON object: {clip(text, 200)}")


def _from_json(data: Json) -> HookOutput:
    specific = _object(data, "hookSpecificOutput") or {}
    permissions = [
        _choice(specific, "permissionDecision", _PERMISSIONS),
        _choice(data, "decision", _DECISIONS),
    ]
    # A misplaced decision still counts if it restricts: ignoring a "deny" would fail open.
    if (stray := _choice(data, "permissionDecision", _PERMISSIONS)) != "allow":
        permissions.append(stray)
    strictest_first: tuple[Permission, ...] = ("deny", "ask", "allow")
    halts = _field(data, "continue", bool) is False
    return HookOutput(
        permission=next((one for one in strictest_first if one in permissions), None),
        reason=_field(specific, "permissionDecisionReason", str)
        or _field(data, "reason", str)
        or "",
        arguments=_object(specific, "updatedInput"),
        context=_field(specific, "additionalContext", str) or "",
        halt=(_field(data, "stopReason", str) or "it gave no reason") if halts else None,
        message=_field(data, "systemMessage", str) or "",
    )


def _field(data: Json, key: str, kind: type[T]) -> T | None:
    value = data.get(key)
    if value is None or isinstance(value, kind):
        return value
    raise HookFailed(f"gave `{key}` a value of the wrong type")


def _object(data: Json, key: str) -> Json | None:
    return _field(data, key, cast(type[dict[str, Any]], dict))


def _choice(data: Json, key: str, choices: dict[str, Permission]) -> Permission | None:
    value = _field(data, key, str)
    if value is not None and value not in choices:
        raise HookFailed(f"gave the unknown `{key}` {value!r}")
    return None if value is None else choices[value]
