"""Running commands on the view."""

from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Completed:
    code: int | None
    """None if the command ran out of time."""
    output: str
    """What it printed, capped to its head and tail."""
    errors: str = ""
    """Its standard error, if it was fed input; otherwise that is part of `output`."""
    notes: tuple[str, ...] = ()
    """What else the model should know: files staged, writes dropped, advice."""


class Shell(Protocol):
    @property
    def sandboxed(self) -> bool:
        """Whether commands run in a sandbox unless they ask not to."""
        ...

    async def run(
        self,
        command: str,
        seconds: float,
        *,
        network: bool = False,
        unsandboxed: bool = False,
        use: Collection[str] = (),
        use_files: Sequence[Path] = (),
        connect: Sequence[str] = (),
        feed: str | None = None,
        limit: int | None = None,
    ) -> Completed:
        """Run a command line in the project's root. Raises `ToolError` if it cannot start.

        `use`, `use_files` and `connect` are as in `Runs`.
        `limit` is how many bytes of its output to keep, if not the usual amount.
        """
        ...


class Running(Protocol):
    """A command in the background. When it ends, what it wrote is merged into the stage."""

    @property
    def outdated(self) -> bool:
        """Whether the stage or a buffer has changed since it started."""
        ...

    @property
    def follows_view(self) -> bool:
        """Whether its files change as the view does."""
        ...

    @property
    def take_notes(self) -> Callable[[], list[str]]:
        """Gives what the model should know while it runs, once."""
        ...

    def addresses(self) -> AsyncGenerator[str]:
        """The URL of each port that it comes to listen on. They work until this is closed."""
        ...

    async def new_output(self, seconds: float = 0) -> str:
        """What it has printed since the last call. If that is nothing, waits up to `seconds`."""
        ...

    async def wait(self, seconds: float | None = None) -> Completed | None:
        """None if it is still running after `seconds`. Cancelling this leaves it running."""
        ...

    async def stop(self) -> Completed:
        """End it and all that it started. There is no exit code, unless it had ended already."""
        ...

    async def retry(self) -> "Running | None":
        """Once it has ended: the same command again, if it failed only for want of a download."""
        ...

    async def abandon(self) -> None:
        """End it, and keep nothing that it wrote."""
        ...

    def move_to_background(self) -> None:
        """Let a sandboxed command go on beside others, and after its run."""
        ...


class BackgroundShell(Shell, Protocol):
    async def start(
        self,
        command: str,
        *,
        network: bool = False,
        unsandboxed: bool = False,
        use: Collection[str] = (),
        use_files: Sequence[Path] = (),
        connect: Sequence[str] = (),
        limit: int | None = None,
        background: bool = True,
    ) -> Running:
        """Like `run`, but the command goes on until it ends, is stopped, or its chat is closed.

        Without `background`, the caller waits for it, or else calls `move_to_background`.
        """
        ...
