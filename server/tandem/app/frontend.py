"""What a front end offers to a chat, and what it asks of one."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tandem.config.settings import SettingsSource
from tandem.core.events import Event
from tandem.core.middleware import Middleware
from tandem.frozen import Frozen
from tandem.policy.hooks.guards import Guard
from tandem_tools.contract import Image, Json, Tool

if TYPE_CHECKING:
    from tandem.workspace.apply.plan import Editor
    from tandem.workspace.stage import Change

__all__ = ["PROMPT_CHARACTERS", "Focus", "Frontend", "Guard", "Names", "Resolution", "RunRequest"]

PROMPT_CHARACTERS = 500_000

Names = Sequence[str | Path] | None
"""Files, relative to the project or absolute. None stands for all."""
Resolution = Literal["mine", "theirs", "markers"]


async def _no_settings(root: Path) -> Sequence[SettingsSource]:
    return ()


@dataclass
class Frontend:
    on_event: Callable[[str, Event], None] = lambda chat, event: None
    """Gets the chat's id and each of its events. It must not block."""
    interactive: bool = False
    """Someone is there to answer approvals, questions and reviews."""
    editor: "Editor | None" = None
    """It becomes None if the editor quits and its runs go on."""
    settings: Callable[[Path], Awaitable[Sequence[SettingsSource]]] = _no_settings
    """The front end's own settings for a project. They are asked for each time they are needed."""
    request: "Callable[[str], RunRequest]" = lambda prompt: RunRequest(prompt)
    """How it would send that prompt, for the commands that start a run."""
    leave_plan_mode: Callable[[], None] = lambda: None
    """Called as a plan is carried out, for a front end that keeps the user's choice of mode."""
    offers_trust: bool = False
    """Ask whether to trust the project, rather than point at `tandem trust`."""
    apply_command: str = "tandem apply {chat}"
    """What its user types before a file's name to apply that file. Empty if it has a button."""


class Focus(Frozen):
    """What the user is looking at."""

    path: Path | None
    """None for a buffer that is no file."""
    first_line: int = 1
    text: str = ""
    """The selected lines, if any."""
    asked_at: int | None = None
    """The line of the cursor, or of the comment that the prompt was."""


class UnderReview(Frozen):
    what: str
    """Such as `the staged edits`."""
    changes: "Sequence[Change]"
    base: str | None = None
    """As the user named it."""
    commit: str = ""
    """What the files are compared with, unless it is the stage that is reviewed."""
    unread: Sequence[str] = ()
    """The changed files that could not be read."""


class RunRequest(Frozen):
    prompt: str
    flags: Sequence[SettingsSource] = ()
    """Settings for this run alone."""
    keeps: Literal["nothing", "flags", "settings"] = "flags"
    """What carries over if the chat's last run is unfinished: see `run/preflight.py`."""
    focus: Focus | None = None
    folder: Path | None = None
    """Where the user is, if that may not be the project's root."""
    images: Sequence[Image] = ()
    """From `prompt.images.load_images`."""
    schema: Json | None = None
    tools: Sequence[Tool[Any]] = ()
    guards: Sequence[Guard] = ()
    middleware: Sequence[Middleware] = ()
    review: UnderReview | None = None
    """Makes it a review. Its messages are kept apart from the chat's history."""
