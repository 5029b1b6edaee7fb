"""Job: follow or stop a command that runs in the background."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import Field

from .command_output import KeepOutput, command_result
from .contract import (
    Arguments,
    Completed,
    Context,
    Effect,
    Nests,
    Result,
    Running,
    Runs,
    Tool,
    Traits,
    View,
)

MAX_TIMEOUT = 600_000
_DEFAULT_TIMEOUTS = {"output": 2_000, "wait": 120_000, "stop": 0}

Action = Literal["output", "wait", "stop"]


@dataclass(frozen=True)
class JobReport:
    output: str
    """What the job has printed since the last report."""
    status: str
    ok: bool = True
    notes: Sequence[str] = ()
    has_ended: bool = False


class Ended(Protocol):
    async def __call__(self, done: Completed, *, as_job: bool) -> Completed:
        """A command's outcome goes through it."""
        ...


class Jobs(Protocol):
    async def next_id(self) -> str:
        """Raises `ToolError` if no more jobs may run."""
        ...

    async def add(
        self, id: str, command: str, effect: Runs, running: Running, ended: Ended | None = None
    ) -> JobReport: ...

    async def report(self, id: str | None, action: Action, seconds: float) -> JobReport: ...


class JobArguments(Arguments):
    id: str | None = Field(None, description="Needed if several run")
    action: Action = "output"
    timeout: float | None = Field(None, ge=0, description="ms")


class Job(Tool[JobArguments]):
    """A chat may have 8 jobs running. `output` waits 2 s by default, and `wait` 2 minutes.

    A sandboxed job's files follow the view, and its file watchers fire. What it wrote is merged
    into the stage when it ends. It outlives its run, but ends when its chat is deleted or Tandem
    exits, and its writes are then dropped.

    A port that it listens on is open on your loopback. If you use that number already, the overlay
    picks another. In the mirror the job must pick a free one. In a job's first 5 s, the next
    command waits until it listens or goes quiet.
    """

    name = "Job"
    description = (
        "Get what a background command has printed since you last asked. "
        "output waits for some, wait for its end; stop ends it."
    )
    arguments = JobArguments
    argument_aliases = dict.fromkeys(["job", "job_id", "bash_id", "shell_id", "task_id"], "id")
    traits = Traits(own_timeout=True)

    def __init__(self, jobs: Jobs, keep: KeepOutput) -> None:
        self._jobs, self._keep = jobs, keep

    def title(self, args: JobArguments) -> str:
        return f"{args.action} {args.id or ''}".strip()

    def effects(self, args: JobArguments, view: View) -> Sequence[Effect]:
        # The command was judged when it started. This keeps the call in order with the others.
        return [Nests()]

    async def run(self, args: JobArguments, context: Context) -> Result:
        timeout = _DEFAULT_TIMEOUTS[args.action] if args.timeout is None else args.timeout
        report = await self._jobs.report(args.id, args.action, min(timeout, MAX_TIMEOUT) / 1000)
        return await as_result(report, context, self._keep)


async def as_result(report: JobReport, context: Context, keep: KeepOutput | None) -> Result:
    return await command_result(
        report.output, report.status, report.notes, ok=report.ok, room=context.room, keep=keep
    )
