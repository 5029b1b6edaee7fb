"""What every way of running commands has in common."""

import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Protocol

from tandem.frozen import Frozen
from tandem.key_redaction import credential_names
from tandem.workspace.view import ProjectView

from .running import RunningCommand


class Command(Frozen):
    line: str
    limit: int
    """How many bytes of its output to keep."""
    network: bool = False
    feed: str | None = None
    background: bool = False
    """It may go on while other commands run, and after its run has ended."""
    trial_view: ProjectView | None = None
    """It sees this view in place of the run's, and nothing that it writes is staged."""
    isolated: bool = False
    """It has nothing that other commands left outside the project, but for package caches.

    So its temporary folder, home, ports and git's state are its own.
    """
    withheld: frozenset[str] | None = None
    """The variables that it does not get in a sandbox. None stands for every credential."""


class Access(Frozen):
    """What the rules let commands see and change."""

    readable: Sequence[Path]
    hidden: Sequence[Path]
    may_read: Callable[[Path], bool]
    may_write: Callable[[Path], bool]
    project_folder: Path
    """A private folder that the project's chats share."""
    may_read_settings: Callable[[Path], bool] = lambda path: False
    """Whether a file that may not be read can be shown without its credentials."""
    current_write_rules: Callable[[], Awaitable[Callable[[Path], bool]]] | None = None
    """Reads the rules anew, for a job that ends long after it began."""
    bundled: Sequence[Path] = ()
    """Like `readable`, but these show even inside a hidden folder."""
    only_looks: Callable[[str], bool] = lambda line: False
    """Whether a line runs unasked without a sandbox, since it can only read. It blocks."""
    withheld: Callable[[], set[str]] = lambda: credential_names(os.environ)
    """The variables that a sandboxed command gets only if it asks for them."""


class Backend(Protocol):
    """Serves one run."""

    async def start(self, command: Command) -> RunningCommand:
        """Raises `ToolError` if the command cannot start."""
        ...

    async def close(self) -> None:
        """The run is over. Background commands go on."""
        ...
