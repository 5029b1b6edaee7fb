"""Run a command line."""

from collections.abc import Sequence

from pydantic import Field, field_validator

from .contract import (
    Arguments,
    Context,
    Effect,
    Json,
    Result,
    Runs,
    Shell,
    Tool,
    Traits,
    View,
    clip,
)

MAX_TIMEOUT = 600_000
_PROGRAM_BYTES = 1_000_000
"""How much output a calling program gets."""
_REMARK_BYTES = 1_000
"""The room that is set aside for the exit code and the notes."""

_COMMON = "Run a bash command in the project's root, in a fresh shell with no stdin. "
_SANDBOXED = (
    "It runs in a sandbox with your edits in place, and what it writes in the project is staged. "
    "No network, home folder or git writes. /tmp and background processes end with it."
)
_PLAIN = (
    "Your edits are on disk while it runs. What it changes itself is not staged or undone, "
    "so change files with Edit. Background processes end with it."
)


class BashArguments(Arguments):
    command: str = Field(min_length=1)
    timeout: float = Field(default=120_000, gt=0, description=f"ms, at most {MAX_TIMEOUT}")
    network: bool = Field(default=False, description="Allow network; asks the user")
    unsandboxed: bool = Field(
        default=False, description="Run on the real disk, as git commit needs; asks the user"
    )

    @field_validator("command")
    @classmethod
    def _has_no_nul(cls, command: str) -> str:
        if "\0" in command:
            raise ValueError("a command cannot hold a NUL")
        return command


class Bash(Tool[BashArguments]):
    name = "Bash"
    arguments = BashArguments
    traits = Traits(own_timeout=True)

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self.description = _COMMON + (_SANDBOXED if shell.sandboxed else _PLAIN)

    def schema(self) -> Json:
        schema = super().schema()
        if not self._shell.sandboxed:
            del schema["properties"]["network"], schema["properties"]["unsandboxed"]
        return schema

    def effects(self, args: BashArguments, view: View) -> Sequence[Effect]:
        if not self._shell.sandboxed:
            return [Runs(args.command)]
        return [Runs(args.command, args.network, args.unsandboxed)]

    async def run(self, args: BashArguments, context: Context) -> Result:
        seconds = min(args.timeout, MAX_TIMEOUT) / 1000
        room = context.room or _PROGRAM_BYTES
        done = await self._shell.run(
            args.command,
            seconds,
            network=args.network,
            unsandboxed=args.unsandboxed,
            limit=max(room - _REMARK_BYTES, room // 2),
        )
        if done.code is None:
            status = f"[Timed out after {seconds:g} s and was stopped]"
        else:
            status = f"[Exit code {done.code}]"
        remarks = len("\n\n".join(["", status, *done.notes]).encode(errors="replace"))
        output = clip(done.output.removesuffix("\n"), room - remarks)
        text = f"{output}\n{status}" if output else status
        return Result(text, ok=done.code == 0, notes=done.notes)
