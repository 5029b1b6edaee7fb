"""Runs the user's hook commands. A broken `PreToolUse` hook denies; any other only warns."""

import json
import os
import re
from collections.abc import Awaitable, Callable, Container, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

from tandem.core.ending import Stop
from tandem.core.events import Emit, Notice
from tandem.core.messages import Request
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem_tools.contract import Completed, Json, Result

from .guards import Decision, Guard, TimedGuard
from .hook_output import HookFailed, HookOutput, read_output
from .shell.folders import locate
from .shell.parts import Command, Word

MOST_OBJECTIONS = 3
GRACE_SECONDS = 10
"""How long past its own timeout a hook's runner may take to end it."""

_PERMISSION_MODES = {"auto": "acceptEdits", "ask": "default", "read": "plan"}
_PROJECT_VARIABLE = re.compile(r"\$(CLAUDE_PROJECT_DIR|PWD)\b|\$\{(CLAUDE_PROJECT_DIR|PWD)[^}]*\}")
_TOP_LEVEL = "$(git rev-parse --show-toplevel)"
_ONLY_WRITE = {"echo", "mkdir", "printf", "rm", "tee", "touch"}
_INSPECT = {"[", "black", "cat", "cmp", "diff", "grep", "head", "ruff", "sed", "tail", "test", "wc"}
_RUNS_OUTPUT = re.compile(
    r"\b(\w*sh|eval|source|xargs|python\S*|node)\b|[$<]\(|`|sed.* (-f|--file)"
)


class Hook(Protocol):
    @property
    def event(self) -> str: ...

    @property
    def matcher(self) -> str:
        """A regular expression for the whole tool name. Empty or `*` matches every tool."""
        ...

    @property
    def command(self) -> str: ...

    @property
    def timeout(self) -> float: ...


RunHook = Callable[[str, float, str], Awaitable[Completed]]
"""Takes the command, its time limit in seconds, and the JSON for its standard input."""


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
    ) -> None:
        self._hooks = tuple(hooks)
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
        for hook in self._for("PostToolUse") if result.ok else ():
            response = {"success": True, "output": result.text}
            fields = {**_about(call), "tool_response": response}
            output = await self._advice(hook, self._on_view, fields, call.tool)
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
                output = await self._run(hook, self._on_disk, _about(call), call.tool)
                self._halt = self._halt or output.halt
                if not self._halt:
                    return Decision(
                        output.permission, output.reason, output.arguments, output.context
                    )
        except HookFailed as failure:
            self._emit(Notice(f"The PreToolUse hook `{hook.command}` {failure}"))
            return Decision("deny", f"the hook `{hook.command}` {failure}")
        return Decision("deny", f"it stopped the run: {self._halt}")

    async def _advice(self, hook: Hook, run: RunHook, fields: Json, tool: str = "") -> HookOutput:
        try:
            return await self._run(hook, run, fields, tool)
        except HookFailed as failure:
            self._emit(Notice(f"The {hook.event} hook `{hook.command}` {failure}"))
            return HookOutput()

    async def _run(self, hook: Hook, run: RunHook, fields: Json, tool: str) -> HookOutput:
        try:
            if tool and hook.matcher not in ("", "*") and not re.fullmatch(hook.matcher, tool):
                return HookOutput()
            feed = json.dumps({**self._common, "hook_event_name": hook.event, **fields})
            done = await run(hook.command, hook.timeout, f"{feed}\n")
        except Exception as error:
            raise HookFailed(f"could not be run: {error}") from error
        # What a formatter prints is no concern of the model's.
        chatter = hook.event in ("PostToolUse", "Stop") and not done.output.lstrip().startswith("{")
        output = read_output(done, text_allowed=hook.event != "PreToolUse")
        if output.message:
            self._emit(Notice(output.message))
        return HookOutput(output.permission, output.reason) if chatter else output


def _about(call: Proposal) -> Json:
    return {"tool_name": call.tool, "tool_input": call.arguments, "tool_use_id": call.call}


def files_of_hooks(hooks: Iterable[Hook], root: Path) -> list[Path]:
    """What a hook inspects after the fact is the model's own work, so that stays open to it."""
    return sorted(
        {
            path
            for hook in hooks
            for path in files_named(
                [hook.command], root, _INSPECT if hook.event in ("PostToolUse", "Stop") else ()
            )
        }
    )


def files_named(commands: Iterable[str], root: Path, harmless: Container[str] = ()) -> list[Path]:
    """The project files that hook commands run or read, whether or not they exist yet.

    Files that a hook only writes are left out, or its own log would void the trust in it. So are
    the operands of `harmless` programs, unless their output could be run.
    """
    root = Path(os.path.realpath(root))
    files: set[Path] = set()
    for text in commands:
        from .shell.reader import read_line

        line = read_line(_PROJECT_VARIABLE.sub(".", text.replace(_TOP_LEVEL, ".")), root)
        files.update(path for one in line.redirects if not one.writes for path in one.paths or ())
        wrappers = {command.outer.words for command in line.commands if command.outer}
        exempt = () if _RUNS_OUTPUT.search(text) else harmless
        for command in line.commands:
            only_program = command.words in wrappers or command.program in exempt
            files.update(_files_of(command, root, only_program=only_program))
    spellings = {
        Path(spell(path)) for path in files for spell in (os.path.normpath, os.path.realpath)
    }
    return sorted(
        path for path in spellings if path.is_relative_to(root) and not os.path.isdir(path)
    )


def _files_of(command: Command, root: Path, *, only_program: bool) -> Iterable[Path]:
    words = command.words[:1] if only_program or command.program in _ONLY_WRITE else command.words
    previous = ""
    for word in (*command.assignments, *words):
        names = [word.text.rpartition("=")[2]]
        if previous == "-m":
            module = word.text.replace(".", "/")
            names = [f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py"]
        for name in names:
            looks_like_path = re.fullmatch(r"[\w./-]*(/[\w.-]+|\w\.[a-z]{1,4})", name)
            for path in locate(Word(name, word.source), command.folders or frozenset([root])) or ():
                if looks_like_path or os.path.isfile(path):
                    yield path
        previous = word.text
