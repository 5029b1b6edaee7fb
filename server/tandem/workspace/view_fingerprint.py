"""A record of the state of every file in a view, to tell later whether any has changed."""

import asyncio
import hashlib
import json
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from tandem.frozen import Frozen

from .disk.files import read_state
from .search.gitignore import Ignores
from .stage import Change
from .view import ProjectView, is_cache


class Fingerprint(Frozen):
    """Staged and open files count by content. The others count by size and time, which is cheap.

    Ignored files and caches do not count.
    """

    by_content: frozenset[str]
    files: dict[str, str]
    """The project as it would be after Apply, by name."""
    users_files: dict[str, str]
    """The project as the user has it now."""

    def serialized(self) -> str:
        """Small, however large the project is."""
        digest = hashlib.sha256(json.dumps(self.files, sort_keys=True).encode()).hexdigest()
        return json.dumps({"by_content": sorted(self.by_content), "digest": digest})


async def fingerprint(view: ProjectView, by_content: Collection[str] | None = None) -> Fingerprint:
    """To compare two fingerprints, give the second the `by_content` of the first."""
    opened = {each.path for each in view.buffers if view.root in each.path.parents}
    layered = opened | {each.path for each in view.stage}
    paths = layered if by_content is None else {view.root / name for name in by_content}
    layers = await view.read_layers_of(paths | layered)

    def take() -> Fingerprint:
        files = {
            name: f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            for name, status in files_on_disk(Ignores(view.root, view.stage))
        }
        users_files = files.copy()
        for path, now in layers.items():
            name = _name(path, view.root)
            for marks, state in ((files, now.state), (users_files, now.user)):
                if path in paths or state != now.disk:
                    marks.pop(name, None)
                    if state:
                        marks[name] = Change(path, None, state).digest.hex()
        return Fingerprint(frozenset(_name(path, view.root) for path in paths), files, users_files)

    return await asyncio.to_thread(take)


async def still_matches(view: ProjectView, serialized: str) -> bool:
    by_content: list[str] = json.loads(serialized)["by_content"]
    return (await fingerprint(view, by_content)).serialized() == serialized


async def contents_digest(view: ProjectView) -> str:
    """Unlike a fingerprint, it reads every file, and so survives one being written unchanged."""
    taken = await fingerprint(view)

    def mark(name: str) -> str:
        with suppress(OSError):
            if name not in taken.by_content and (state := read_state(view.root / name)):
                return Change(view.root / name, None, state).digest.hex()
        return taken.files[name]

    marks = await asyncio.to_thread(lambda: [(name, mark(name)) for name in sorted(taken.files)])
    return hashlib.sha256(json.dumps(marks).encode()).hexdigest()


def changed_names(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return sorted(name for name in before.keys() | after if before.get(name) != after.get(name))


def _name(path: Path, root: Path) -> str:
    return (path.relative_to(root) if root in path.parents else path).as_posix()


def files_on_disk(ignores: Ignores) -> Iterator[tuple[str, os.stat_result]]:
    """Less ignored files and caches."""
    folders = [""]
    while folders:
        for name, entry in ignores.children(folders.pop()):
            if is_cache(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append(name)
                continue
            with suppress(OSError):
                yield name, os.lstat(entry)
