"""The part of a sandbox that a chat's runs share."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.workspace.view import ProjectView

from ..backend import Access
from .mechanism import Mechanism
from .mtimes import Mtimes

if TYPE_CHECKING:
    from ..git.stashes import Stashes
    from .access_guard import AccessGuard

OpenView = Callable[[], AbstractAsyncContextManager[ProjectView]]


@dataclass
class ChatSandbox:
    mechanism: Mechanism
    root: Path
    scratch: Path
    open_view: OpenView
    """Gives the chat's view as it is now, for a command that ends, in or after its run."""
    watch_view: Callable[[], Callable[[], bool]]
    """Returns a function that tells whether the chat's view has changed since."""
    access: Access
    """That of the latest run."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while layers change."""
    job_merges: int = 0
    """How many times the writes of a background command have been merged into the stage."""

    @cached_property
    def stashes(self) -> "Stashes":
        from ..git.stashes import Stashes

        return Stashes()

    @cached_property
    def guard(self) -> "AccessGuard":
        from .access_guard import AccessGuard

        return AccessGuard(self.root, lambda: self.access, self.lock)

    @cached_property
    def mtimes(self) -> Mtimes:
        return Mtimes(self.scratch)
