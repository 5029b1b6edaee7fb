"""Runs the user's hook commands. A broken `PreToolUse` hook denies; any other only warns."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from tandem.core.calls.gate import paths_of
from tandem.core.events import Emit, Notice
from tandem.core.messages import Request
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal, Stop
from tandem.frozen import Frozen
from tandem_tools.contract import Completed, Json, Result, clip

from ..rules.syntax import Permission
from .guards import Decision, Guard, TimedGuard
from .hook import Hook

MOST_OBJECTIONS = 3
GRACE_SECONDS = 10
"""How long past its own timeout a hook's runner may take to end it."""

_PERMISSION_MODES = {"auto": "acceptEdits", "ask": "default", "read": "plan"}


RunHook = Callable[[str, float, str], Awaitable[Completed]]
"""Takes the command, its time limit in seconds, and the JSON for its standard input."""

T = TypeVar("T")

_BLOCKING_EXIT = 2
_PERMISSIONS: dict[str, Permission] = {"allow": "allow", "ask": "ask", "deny": "deny"}
_DECISIONS: dict[str, Permission] = {"approve": "allow", "block": "deny"}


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


class CommandHooks(Middleware):
    def __init__(
        self,
        hooks: Sequence[Hook],
        *,
        root: Path,
        chat: str,
        mode: str,
        on_disk: RunHook,
        on_view: RunHook,
        emit: Emit,
        opens_chat: bool = False,
        temporary: Path | None = None,
    ) -> None:
        self._hooks = tuple(hooks)
        self._root, self._opens_chat, self._temporary = root, opens_chat, temporary
        self._on_disk = on_disk
        self._on_view = on_view
        self._emit = emit
        self._common = {
            "session_id": chat,
            "cwd": str(root),
            "permission_mode": _PERMISSION_MODES.get(mode, mode),
        }
        self._objections = 0
        self._halt: str | None = None
        self.guards: Sequence[Guard] = [
            TimedGuard(partial(self._guard, hook), hook.timeout + GRACE_SECONDS)
            for hook in self._for("PreToolUse")
        ]

    async def before_run(self, prompt: str) -> str:
        self._objections, self._halt = 0, None
        parts = [prompt]
        for hook in self._for("SessionStart") if self._opens_chat else ():
            if told := (await self._advice(hook, self._on_disk, {"source": "startup"})).context:
                parts.append(f"Context from a hook:\n{told}")
        for hook in self._for("UserPromptSubmit"):
            output = await self._advice(hook, self._on_disk, {"prompt": prompt})
            if output.halt or output.permission == "deny":
                reason = output.halt or output.reason or "it gave no reason"
                raise Stop("blocked", f"A hook blocked the prompt: {reason}")
            if output.context:
                parts.append(f"Context from a hook:\n{output.context}")
        return "\n\n".join(parts)

    async def before_model(self, request: Request) -> Request:
        self._stop_if_halted()
        return request

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        result = await proceed()
        paths = paths_of(call.effects)
        # A formatter has nothing to do with those files, and could not open them by that name.
        is_temporary = paths and all(self._temporary in Path(path).parents for path in paths)
        for hook in self._for("PostToolUse") if result.ok and not is_temporary else ():
            response = {"success": True, "output": result.text}
            output = await self._advice(hook, self._on_view, {"tool_response": response}, call)
            self._halt = self._halt or output.halt
            if output.permission == "deny":
                result = result.noting(f"A hook objects: {output.reason or 'it gave no reason'}")
            result = result.noting(output.context)
        return result

    async def on_answer(self, answer: str) -> str | None:
        self._stop_if_halted()
        fields = {"stop_hook_active": self._objections > 0, "last_assistant_message": answer}
        outputs = [await self._advice(hook, self._on_view, fields) for hook in self._for("Stop")]
        reasons = [one.reason or "it gave no reason" for one in outputs if one.permission == "deny"]
        if not reasons:
            return None
        self._objections += 1
        objection = "\n".join(reasons)
        if self._objections > MOST_OBJECTIONS or any(output.halt for output in outputs):
            raise Stop("blocked", f"A Stop hook still objects: {objection}")
        return f"A hook objects to stopping here: {objection}"

    def _for(self, event: str) -> list[Hook]:
        return [hook for hook in self._hooks if hook.event == event]

    def _stop_if_halted(self) -> None:
        if self._halt:
            raise Stop("blocked", f"A hook stopped the run: {self._halt}")

    async def _guard(self, hook: Hook, call: Proposal) -> Decision | None:
        try:
            if not self._halt:
                output = await self._run(hook, self._on_disk, {}, call)
                self._halt = self._halt or output.halt
                if not self._halt:
                    return Decision(
                        output.permission, output.reason, output.arguments, output.context
                    )
        except HookFailed as failure:
            self._emit(Notice(f"The PreToolUse hook `{hook.command}` {failure}"))
            return Decision("deny", f"the hook `{hook.command}` {failure}")
        return Decision("deny", f"it stopped the run: {self._halt}")

    async def _advice(
        self, hook: Hook, run: RunHook, fields: Json, call: Proposal | None = None
    ) -> HookOutput:
        try:
            return await self._run(hook, run, fields, call)
        except HookFailed as failure:
            self._emit(Notice(f"The {hook.event} hook `{hook.command}` {failure}"))
            return HookOutput()

    async def _run(
        self, hook: Hook, run: RunHook, fields: Json, call: Proposal | None
    ) -> HookOutput:
        try:
            if call and not await asyncio.to_thread(hook.is_for, call, self._root):
                return HookOutput()
            fields = {**_about(call, hook, self._root), **fields} if call else fields
            if hook.from_claude:  # such hooks often look the key up without needing it
                fields = {"transcript_path": "", **fields}
            feed = json.dumps({**self._common, "hook_event_name": hook.event, **fields})
            done = await run(hook.command, hook.timeout, f"{feed}\n")
        except Exception as error:
            raise HookFailed(f"could not be run: {error}") from error
        # The model does not need ordinary output, such as a formatter's.
        is_text = not done.output.removeprefix("\ufeff").lstrip().startswith("{")
        chatter = is_text and hook.event not in ("UserPromptSubmit", "SessionStart")
        # What starts as JSON and is not may be a broken "deny".
        text_allowed = hook.event != "PreToolUse" or (hook.from_claude and is_text)
        output = read_output(done, text_allowed=text_allowed)
        if output.message:
            self._emit(Notice(output.message))
        return HookOutput(output.permission, output.reason) if chatter else output


def _about(call: Proposal, hook: Hook, root: Path) -> Json:
    return {
        "tool_name": hook.name_of(call),
        "tool_input": hook.input_of(call, root),
        "tool_use_id": call.call,
        "tool_paths": sorted(paths_of(call.effects)),
    }


class HookFailed(Exception):
    """The hook gave no usable answer. The message completes "The hook …"."""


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
