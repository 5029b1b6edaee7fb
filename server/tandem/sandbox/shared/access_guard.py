"""Stops the commands that can read what the model may not, by the rules and files as they are now.

A running command's masks cannot be changed, and it may have read the file already.
"""

import asyncio
from collections.abc import Callable, Collection
from pathlib import Path

from tandem.frozen import Frozen
from tandem.uninterrupted import in_thread
from tandem.wording import listed
from tandem.workspace.view import name_in

from ..backend import Access
from ..layers.secrets_layer import Masks, SecretFinder
from ..running import RunningCommand


class Shown(Frozen):
    """What one command was given."""

    access: Access
    masked: Collection[Path]
    unsaved: Collection[Path]
    """The files that it has from the stage or a buffer."""
    shows: Callable[[Path], bool]


class AccessGuard:
    """Serves one chat. `lock` is the one that is held while its layers change."""

    def __init__(self, root: Path, latest: Callable[[], Access], lock: asyncio.Lock) -> None:
        self._root, self._latest, self._lock = root, latest, lock
        self._secrets = SecretFinder(root, latest())
        self._running: dict[RunningCommand, Shown] = {}

    @property
    def secrets(self) -> SecretFinder:
        """By the rules of the latest run."""
        if self._secrets.access is not self._latest():
            self._secrets = SecretFinder(self._root, self._latest())
        return self._secrets

    def add(self, running: RunningCommand, shown: Shown) -> None:
        self._running[running] = shown

    def remove(self, running: RunningCommand) -> None:
        del self._running[running]

    async def check(self) -> None:
        async with self._lock:
            masks = await in_thread(self.secrets.masks)
        await self.check_against(masks)

    async def check_against(self, masks: Masks) -> None:
        for running, shown in list(self._running.items()):
            if exposed := self._exposed(shown, masks):
                names = listed(sorted(exposed), 5)
                await running.revoke(
                    f"The command was stopped, since it could read what is now kept from the "
                    f"model: {names}. Its new output and its changes are dropped. Run it again."
                )

    def _exposed(self, shown: Shown, masks: Masks) -> list[str]:
        exposed = {path for path in masks if path not in shown.masked and shown.shows(path)}
        then, now = shown.access, self.secrets.access
        variables: set[str] = set()
        if now is not then:
            variables = now.withheld() - then.withheld()
            exposed |= {p for p in shown.unsaved if then.may_read(p) and not now.may_read(p)}
            exposed |= set(now.hidden) - set(then.hidden)
        return [*(name_in(self._root, path) for path in exposed), *(f"${v}" for v in variables)]
