"""What a front end asks for, and what it offers in return."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tandem.config.sources import SettingsSource
from tandem.core.events import Emit
from tandem.core.middleware import Middleware
from tandem.policy.approval import Approver
from tandem.policy.hooks.guards import Guard
from tandem.workspace.apply.apply import Editor
from tandem_tools.contract import Json, Tool

PROMPT_CHARACTERS = 500_000


@dataclass(frozen=True)
class Focus:
    """What the user is looking at."""

    path: Path | None
    """None for a buffer that is no file."""
    first_line: int = 1
    text: str = ""
    """The selected lines, if any."""
    asked_at: int | None = None
    """The line of the cursor, or of the comment that the prompt was."""


@dataclass(frozen=True)
class RunRequest:
    root: Path
    prompt: str
    chat: str | None = None
    """The chat to go on with, or "last". None starts a new one."""
    flags: Sequence[SettingsSource] = ()
    focus: Focus | None = None
    schema: Json | None = None
    tools: Sequence[Tool[Any]] = ()
    guards: Sequence[Guard] = ()
    middleware: Sequence[Middleware] = ()


@dataclass(frozen=True)
class Frontend:
    emit: Emit
    approver: Approver | None = None
    """None if nobody can be asked anything."""
    editor: Editor | None = None
    settings: Sequence[SettingsSource] = ()
    offers_trust: bool = False
    """Ask whether to trust the project, rather than point at `tandem trust`."""
