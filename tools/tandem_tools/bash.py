"""Run a command line."""

import asyncio
import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic import Field, field_validator

from .command_output import KEPT_BYTES, KeepOutput, command_result
from .contract import (
    Arguments,
    BackgroundShell,
    Context,
    Effect,
    Json,
    Nests,
    Result,
    Running,
    Runs,
    Tool,
    ToolError,
    Traits,
    View,
)
from .job import MAX_TIMEOUT, Ended, JobReport, Jobs, as_result
from .placeholders import refuse_key_marker
from .web.address import Endpoint

DEFAULT_TIMEOUT = 120_000

Watch = Callable[[Runs], Awaitable[tuple[str, Ended] | None]]
"""For a command of interest: the line to run in its place, and what its outcome goes through."""

_COMMON = "Run a bash command in a fresh shell with no stdin, in the project's root or workdir. "
_SANDBOXED = (
    "It runs in a sandbox with your edits in place, and what it writes in the project is staged. "
    "No home folder or network, but HTTP(S) to a host asks the user. "
    "Commands share localhost and $TMPDIR, where Read and Write work too. "
    "git commit, switch, push etc. and gh run unsandboxed by themselves. "
)
_PLAIN = (
    "Your edits are on disk while it runs. What it changes itself is not staged or undone, "
    "so change files with Edit. "
)
_PROCESSES = (
    "Its processes end with it: for a server, set run_in_background; the user gets its link."
)
# Codex's models also send a patch as a command, which no shell here would find.
_PATCH = re.compile(
    r"""\s* apply_patch [ ]+ << [ ]* (?P<quote>['"]?) (?P<end>\w+) (?P=quote) [ ]* \n
    (?P<patch> \*\*\*[ ]Begin[ ]Patch \n (?: (?!(?P=end)\n) .*\n )*? \*\*\*[ ]End[ ]Patch \n)
    (?P=end) \s*""",
    re.VERBOSE,
)


class BashArguments(Arguments):
    command: str = Field(min_length=1)
    timeout: float | None = Field(default=None, gt=0, description=f"ms, at most {MAX_TIMEOUT}")
    network: bool = Field(default=False, description="Allow network; asks the user")
    unsandboxed: bool = Field(default=False, description="Run on the real disk; asks the user")
    use: list[str] = Field(default=[], description='Secrets, as ".env" or "$NAME"; asks the user')
    connect: list[str] = Field(
        default=[], description='The user\'s "localhost:PORT"; asks the user'
    )
    workdir: str | None = None
    run_in_background: bool = False

    @field_validator("command", "workdir")
    @classmethod
    def _has_no_nul(cls, text: str | None) -> str | None:
        if text and "\0" in text:
            raise ValueError("it cannot hold a NUL")
        return text

    @field_validator("use")
    @classmethod
    def _names_secrets(cls, names: list[str]) -> list[str]:
        if not all(re.fullmatch(r"\$\w+|[^$\0][^\0]*", name) for name in names):
            raise ValueError('it takes files, and variables such as "$DATABASE_URL"')
        return names

    @field_validator("connect")
    @classmethod
    def _names_hosts(cls, targets: list[str]) -> list[str]:
        return list(dict.fromkeys(str(Endpoint.parse(target)) for target in targets))


class Bash(Tool[BashArguments]):
    """Runs a command line in the sandbox, on the view. It needs bash, and has no stdin. With no
    `timeout`, a sandboxed command becomes a job after 2 minutes, and any other is stopped. Rules
    see `workdir` as a `cd`.

    What it writes in the project is merged into the stage. What it adds to a package cache or
    `$TMPDIR` is private to the chat. The file tools reach `$TMPDIR` too, so the model can look at a
    screenshot or write a script there. It is told of each change that is dropped:

    - To a file that a rule forbids, that is a secret, or that has over 32 MB
    - To a file with no staged or unsaved text that changed on disk meanwhile
    - Lines that meet a conflict, or an edit that was staged while it ran
    - The deletion of a file that was moved to an ignored place
    - All of them, past 2,000 files or 50 MB, or if under 32 MB would be left on the state folder's
      disk
    """

    name = "Bash"
    arguments = BashArguments
    argument_aliases = {
        "cmd": "command",
        "cwd": "workdir",
        "working_directory": "workdir",
        "timeout_ms": "timeout",
        "background": "run_in_background",
        "is_background": "run_in_background",
        "dangerouslyDisableSandbox": "unsandboxed",
    }
    traits = Traits(own_timeout=True)

    def __init__(
        self,
        shell: BackgroundShell,
        jobs: Jobs | None = None,
        keep: KeepOutput | None = None,
        place: Callable[[Runs], Runs] = lambda command: command,
        watch: Watch | None = None,
    ) -> None:
        """`place` adds what a command surely needs to what it asks for, or raises `ToolError`."""
        self._shell, self._jobs, self._keep, self._place = shell, jobs, keep, place
        self._watch = watch
        self.description = _COMMON + (_SANDBOXED if shell.sandboxed else _PLAIN) + _PROCESSES

    def schema(self) -> Json:
        schema = super().schema()
        if not self._shell.sandboxed:
            for name in ("network", "unsandboxed", "use", "connect"):
                del schema["properties"][name]
        return schema

    def adapt(self, arguments: Json) -> Json:
        """Codex sends a command as a list of words."""
        adapted = super().adapt(arguments)
        words = adapted.get("command")
        match cast(list[Any], words) if isinstance(words, list) else None:
            case ["bash" | "sh", "-c" | "-lc", str(line)] | [str(line)]:
                adapted["command"] = line
            case ["apply_patch", str(patch)]:
                adapted["command"] = f"apply_patch <<'PATCH'\n{patch.strip()}\nPATCH"
            case [*several] if all(isinstance(word, str) for word in several):
                adapted["command"] = shlex.join(several)
            case _:
                pass
        return adapted

    def effects(self, args: BashArguments, view: View) -> Sequence[Effect]:
        if _patch(args, view):
            return [Nests()]
        refuse_key_marker("", args.command)
        return [self._command(args, view)]

    def _command(self, args: BashArguments, view: View) -> Runs:
        if not self._shell.sandboxed:
            return self._place(Runs(_line(args, view)))
        use = tuple(name[1:] for name in args.use if name.startswith("$"))
        files = tuple(view.locate(name) for name in args.use if not name.startswith("$"))
        line, connect = _line(args, view), tuple(args.connect)
        return self._place(Runs(line, args.network, args.unsandboxed, use, connect, files))

    async def run(self, args: BashArguments, context: Context) -> Result:
        if patch := _patch(args, context.view):
            [result] = await context.call_all([("apply_patch", {"input": patch})])
            return result
        command = self._command(args, context.view)
        asked = args.network, args.unsandboxed, tuple(args.connect)
        if (command.network, command.unsandboxed, command.connect) != asked:
            await context.require(command)  # its place can depend on files that have just changed
        is_confined = self._shell.sandboxed and not command.unsandboxed
        watch = self._watch if is_confined or not args.run_in_background else None
        line, ended = (watch and await watch(command)) or (command.command, None)
        if args.run_in_background:
            return await self._start(command, line, ended, args, context)
        seconds = min(args.timeout or DEFAULT_TIMEOUT, MAX_TIMEOUT) / 1000
        running = await self._shell.start(
            line,
            background=False,
            network=command.network,
            unsandboxed=command.unsandboxed,
            use=command.use,
            use_files=command.use_files,
            connect=command.connect,
            limit=KEPT_BYTES,
        )
        # A program that calls Bash needs the outcome, and a job outside would hold the disk.
        may_go_on = is_confined and args.timeout is None and context.room is not None
        try:
            done = await running.wait(seconds)
            if again := await running.retry():
                running = again
                done = await running.wait(seconds)
            may_go_on &= not done
            if may_go_on and (job := await self._as_job(command, args, running, ended, seconds)):
                return await as_result(job, context, self._keep)
        except asyncio.CancelledError:
            await running.abandon()
            raise
        done = done or await running.stop()
        done = await ended(done, as_job=False) if ended else done
        status = f"[Exit code {done.code}]"
        if done.code is None:
            advice = "timeout is in ms" if seconds < 1 else "run_in_background has no limit"
            status = f"[Timed out after {seconds:g} s and was stopped; {advice}]"
        return await command_result(
            done.output, status, done.notes, ok=done.code == 0, room=context.room, keep=self._keep
        )

    async def _as_job(
        self,
        command: Runs,
        args: BashArguments,
        running: Running,
        ended: Ended | None,
        seconds: float,
    ) -> JobReport | None:
        """None if no more jobs may run."""
        if self._jobs is None:
            return None
        try:
            id = await self._jobs.next_id()
        except ToolError:
            return None
        running.move_to_background()
        added = await self._jobs.add(id, args.command, command, running, ended)
        if added.has_ended:
            return added
        report = await self._jobs.report(id, "output", 0)
        status = f"[Still running after {seconds:g} s, so it goes on as job {id}. Use Job.]"
        return report if report.has_ended else replace(report, status=status)

    async def _start(
        self, command: Runs, line: str, ended: Ended | None, args: BashArguments, context: Context
    ) -> Result:
        if self._jobs is None:
            raise ToolError("Commands cannot run in the background here.")
        id = await self._jobs.next_id()
        # The job would end at once, and take with it what it had put in the background.
        is_detached = args.command.rstrip().endswith("&")
        running = await self._shell.start(
            f"{line}\nwait" if is_detached else line,
            network=command.network,
            unsandboxed=command.unsandboxed,
            use=command.use,
            use_files=command.use_files,
            connect=command.connect,
            limit=KEPT_BYTES,
        )
        result = await as_result(
            await self._jobs.add(id, args.command, command, running, ended), context, self._keep
        )
        if args.timeout is not None:
            return result.noting("[timeout had no effect: a job has no time limit.]")
        return result


def _patch(args: BashArguments, view: View) -> str | None:
    """The patch, if the whole command is `apply_patch`, in the project's root."""
    found = _PATCH.fullmatch(_line(args, view))
    return found and found["patch"]


def _line(args: BashArguments, view: View) -> str:
    """`workdir` becomes a `cd`, so that rules know where the command's paths lead."""
    folder = view.locate(args.workdir, alike=True) if args.workdir else view.root
    if folder == view.root:
        return args.command
    name = view.name_of(folder)
    first, _, rest = name.partition("/")
    if view.root in folder.parents:
        place = shlex.quote(f"./{name}")
    else:
        place = f'"{first}"/{shlex.quote(rest)}' if first == "$TMPDIR" else shlex.quote(str(folder))
    if any(sign in args.command for sign in ";&|\n"):
        return f"cd {place} && {{\n{args.command}\n}}"
    return f"cd {place} && {args.command}"
