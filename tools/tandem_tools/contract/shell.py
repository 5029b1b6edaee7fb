"""Running commands on the view."""

from dataclasses import dataclass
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
        feed: str | None = None,
        limit: int | None = None,
    ) -> Completed:
        """Run a command line in the project's root. Raises `ToolError` if it cannot start.

        `limit` is how many bytes of its output to keep, if not the usual amount.
        """
        ...
