"""The layer of ignored files that commands made or removed. It lasts for the chat."""

import os
import stat
from pathlib import Path

from . import layers

_WANTED = "user.tandem.wanted"
"""Marks a folder that is kept for its own sake, and not just to hold other entries."""


class Kept:
    """Names are relative to the project."""

    def __init__(self, folder: Path, root: Path) -> None:
        self.folder = folder
        self._root = root

    def has(self, name: Path) -> bool:
        return layers.find(self.folder, name) is not None

    def take(self, name: Path, source: Path) -> None:
        self._make_room(name)
        source.rename(self.folder / name)
        if layers.is_folder(layers.status(self.folder / name)):
            layers.make_transparent(self.folder / name)
            self.add_folder(name)

    def add_folder(self, name: Path) -> None:
        self._make_folder(name)
        os.setxattr(self.folder / name, _WANTED, b"y")

    def hide(self, name: Path) -> None:
        self._make_room(name)
        layers.make_whiteout(self.folder / name)

    def forget(self, name: Path) -> None:
        if self.has(name):
            layers.remove(self.folder / name)

    def shows_anything_in(self, name: Path) -> bool:
        found = layers.find(self.folder, name)
        if not layers.is_folder(found):
            return found is not None and not layers.is_whiteout(found)
        inside = layers.names_in(self.folder / name)
        wanted = _WANTED in os.listxattr(self.folder / name)
        return wanted or any(self.shows_anything_in(name / child) for child in inside)

    def shows_folder(self, name: Path) -> bool:
        return layers.is_folder(layers.find(self.folder, name)) and self.shows_anything_in(name)

    def hides(self, name: Path) -> bool:
        return layers.is_whiteout(layers.find(self.folder, name))

    def yield_to_disk(self, name: Path = Path()) -> None:
        """Forget whatever covers a real file that has changed since, at or under `name`."""
        kept, real = layers.find(self.folder, name), layers.status(self._root / name)
        if kept and real and layers.is_folder(kept) and layers.is_folder(real):
            (self.folder / name).chmod(stat.S_IMODE(kept.st_mode) | stat.S_IRWXU)
            layers.make_transparent(self.folder / name)
            for child in layers.names_in(self.folder / name):
                self.yield_to_disk(name / child)
        elif real and layers.is_folder(kept):
            self.forget(name)  # the deletion of the real file may have been discarded
        elif kept and (real.st_ctime_ns > kept.st_ctime_ns if real else layers.is_whiteout(kept)):
            self.forget(name)

    def disk_changed(self, name: Path) -> None:
        if hidden := [parent for parent in name.parents[:-1] if self.hides(parent)]:
            if layers.status(self._root / name):
                self.forget(hidden[0])
        else:
            self.yield_to_disk(name)

    def _make_room(self, name: Path) -> None:
        self._make_folder(name.parent)
        layers.remove(self.folder / name)

    def _make_folder(self, name: Path) -> None:
        for step in (*reversed(name.parents[:-1]), name):
            found = layers.status(self.folder / step)
            if not layers.is_folder(found):
                layers.make_folder(self.folder, step, self._root)
                # What was there covered the real folder, whose files must stay covered.
                if found and layers.is_folder(layers.find(self._root, step)):
                    for child in layers.names_in(self._root / step):
                        layers.make_whiteout(self.folder / step / child)
