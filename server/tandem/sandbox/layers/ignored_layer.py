"""The layer of ignored files that commands made or removed. It lasts for the chat."""

import hashlib
import os
import stat
from pathlib import Path

from . import overlayfs


class IgnoredLayer:
    """Names are relative to the project."""

    def __init__(self, scratch: Path, root: Path) -> None:
        self.folder = scratch / "kept"
        self._root = root
        self._made = scratch / "kept-folders"
        """Has a marker for each folder that a command made, and not only to hold other entries."""

    def has(self, name: Path) -> bool:
        return overlayfs.find(self.folder, name) is not None

    def take(self, name: Path, source: Path) -> None:
        self._make_room(name)
        source.rename(self.folder / name)
        if overlayfs.is_folder(overlayfs.status(self.folder / name)):
            overlayfs.make_transparent(self.folder / name)
            self.add_folder(name)

    def add_folder(self, name: Path) -> None:
        self._make_folder(name)
        self._made.mkdir(exist_ok=True)
        self._marker(name).touch()

    def was_made(self, name: Path) -> bool:
        return self._marker(name).exists()

    def hide(self, name: Path) -> None:
        self._make_room(name)
        overlayfs.make_whiteout(self.folder / name)

    def forget(self, name: Path) -> None:
        if self.has(name):
            overlayfs.remove(self.folder / name)

    def shows_anything_in(self, name: Path) -> bool:
        found = overlayfs.find(self.folder, name)
        if not overlayfs.is_folder(found):
            return found is not None and not overlayfs.is_whiteout(found)
        inside = overlayfs.names_in(self.folder / name)
        return self.was_made(name) or any(self.shows_anything_in(name / child) for child in inside)

    def shows_folder(self, name: Path) -> bool:
        return overlayfs.is_folder(overlayfs.find(self.folder, name)) and self.shows_anything_in(
            name
        )

    def hides(self, name: Path) -> bool:
        return overlayfs.is_whiteout(overlayfs.find(self.folder, name))

    def drop_outdated(self, name: Path = Path()) -> None:
        """Remove the entries at or under `name` that are older than the real file."""
        entry, real = overlayfs.find(self.folder, name), overlayfs.status(self._root / name)
        if entry and real and overlayfs.is_folder(entry) and overlayfs.is_folder(real):
            (self.folder / name).chmod(stat.S_IMODE(entry.st_mode) | stat.S_IRWXU)
            overlayfs.make_transparent(self.folder / name)
            for child in overlayfs.names_in(self.folder / name):
                self.drop_outdated(name / child)
        elif real and overlayfs.is_folder(entry):
            self.forget(name)  # the deletion of the real file may have been discarded
        elif entry and (
            real.st_ctime_ns > entry.st_ctime_ns if real else overlayfs.is_whiteout(entry)
        ):
            self.forget(name)

    def disk_changed(self, name: Path) -> None:
        if hidden := [parent for parent in name.parents[:-1] if self.hides(parent)]:
            if overlayfs.status(self._root / name):
                self.forget(hidden[0])
        else:
            self.drop_outdated(name)

    def copy_to(self, scratch: Path) -> None:
        self.drop_outdated()  # copies are newer than any real file
        scratch.mkdir(parents=True, exist_ok=True, mode=0o700)
        for folder in filter(Path.is_dir, (self.folder, self._made)):
            overlayfs.copy_layer(folder, scratch / folder.name)

    def _marker(self, name: Path) -> Path:
        return self._made / hashlib.sha256(os.fsencode(name)).hexdigest()

    def _make_room(self, name: Path) -> None:
        self._make_folder(name.parent)
        overlayfs.remove(self.folder / name)

    def _make_folder(self, name: Path) -> None:
        for step in (*reversed(name.parents[:-1]), name):
            found = overlayfs.status(self.folder / step)
            if not overlayfs.is_folder(found):
                overlayfs.make_folder(self.folder, step, self._root)
                self._marker(step).unlink(missing_ok=True)
                # What was there covered the real folder, whose files must stay covered.
                if found and overlayfs.is_folder(overlayfs.find(self._root, step)):
                    for child in overlayfs.names_in(self._root / step):
                        overlayfs.make_whiteout(self.folder / step / child)
