"""A stash in the sandbox takes changes away from commands, and never from the stage.

Staging it would stage the loss of the user's uncommitted work, and after a crash nobody would pop
it. So it only makes commands see other text, until it is popped or the model has finished.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tandem.frozen import Frozen
from tandem.workspace.disk.files import FileState, read_state
from tandem.workspace.file_layers import FileLayers
from tandem.workspace.merge.three_way import merge
from tandem.workspace.view import ProjectView

from ..layers.staged import Files
from ..layers.writes import Write
from .index import changes_between
from .private_copy import CopyFolder


class _Stashed(Frozen):
    committed: FileState | None
    """The file in the commit that the stash was made on."""
    in_view: FileState | None
    shown: FileState | None
    """What commands see in place of `in_view`."""


class Stashes:
    """Serves one chat."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._files: dict[Path, _Stashed] = {}
        self._just_stashed: dict[Path, FileState | None] = {}
        self._just_popped = False
        """Taken from git, since `clear` may come while a job's writes are being staged."""

    def __bool__(self) -> bool:
        return bool(self._ids)

    def clear(self) -> None:
        self._ids, self._files = set(), {}

    def for_commands(self, files: Files) -> Files:
        """`files` are where the view differs from the disk. It blocks."""
        shown = dict(files)
        for path in list(self._files):
            with suppress(OSError):
                shown[path] = self._shown(path, files[path] if path in files else read_state(path))
        return shown

    def for_disk(self, now: FileLayers) -> FileState | None:
        """The user's own work stays on their disk: only stashed edits are left out. It blocks."""
        if not (stashed := self._files.get(now.path)):
            return now.state
        return merge(stashed.committed, self._shown(now.path, now.state), now.user, now.path).state

    def command_ended(self, copies: Iterable[CopyFolder], at_start: set[str]) -> None:
        """Call this, then `stage` for each of its writes, then `finish`. It blocks."""
        own = {stash: copy for copy in copies for stash in copy.own_stashes}
        self._just_stashed = {}
        for stash in own.keys() - at_start:
            self._just_stashed |= _committed_versions(own[stash], stash)
        self._ids = (self._ids | (own.keys() - at_start)) & own.keys()
        self._just_popped = bool(at_start - own.keys()) and not self._ids

    async def stage(self, view: ProjectView, write: Write) -> bool:
        """Stage what the write holds besides the stash's doing. False if that is nothing."""
        path, seen, now = write.path, write.seen, write.now
        stashed = self._files.get(path)
        if not stashed and path not in self._just_stashed:
            await view.stage_command_write(path, seen, now)
            return True
        committed = stashed and stashed.committed
        if path in self._just_stashed:
            text = self._just_stashed[path]
            seen = committed = replace(now, data=text.data) if text and now else text
        before = await _state(view, path)
        merged = await asyncio.to_thread(merge, seen, now, before, path)
        if not merged.conflict:
            await view.stage_command_write(path, before, merged.state)
        elif self._just_popped:  # the pop left conflict markers, which hold both sides
            await view.stage_command_write(path, before, now)
        after = await _state(view, path)
        self._files[path] = _Stashed(committed, after, now)
        return after != before

    def finish(self) -> list[Path]:
        """Returns the files that the command has just stashed."""
        self._files = {p: s for p, s in self._files.items() if self._ids and s.in_view != s.shown}
        return [path for path in self._files if path in self._just_stashed]

    def _shown(self, path: Path, in_view: FileState | None) -> FileState | None:
        stashed = self._files.get(path)
        return merge(stashed.in_view, stashed.shown, in_view, path).state if stashed else in_view


async def _state(view: ProjectView, path: Path) -> FileState | None:
    return (await asyncio.to_thread(view.layers_reader(path))).state


def _committed_versions(copy: CopyFolder, stash: str) -> dict[Path, FileState | None]:
    """For each file that the stash holds."""
    git, versions = copy.git, dict[Path, FileState | None]()
    base = git.tree(f"{stash}^1")
    names = {name for part in ("", "^2") for name in changes_between(base, git.tree(stash + part))}
    for name in names.union(git.tree(f"{stash}^3")):
        versions[copy.top / name] = None
        if name in base:
            mode, blob, _ = base[name][0].split()
            data = git("cat-file", "blob", blob) or b""
            versions[copy.top / name] = FileState(data, link=mode == "120000")
    return versions
