"""A copy of a stack of layers that is kept in step, and that can tell what a command did to it.

Every file's status is compared before and after each command, so nothing rests on a watcher. Paths
are strings here, since `Path` would triple the cost.
"""

import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tandem.workspace.disk.files import MAX_FILE_BYTES, is_settled, open_no_follow, stamp_of
from tandem.workspace.disk.names import folded

from .. import fs
from ..layers.ignored import is_tagged_cache
from ..layers.secrets import clear_access_time
from .stamps import FolderStamps

LARGEST_COPY = 512 * 2**20
"""Larger data files are linked, and can only be read."""

_PROJECT, _IGNORED = 0, 2

GitFolder = Callable[[Path], Path | None]
"""For the top of a repository in the project, what its `.git` should lead to."""

LARGEST_TEXT = 4 * 2**20

# The files in which installers and build tools record where the project is.
_RECORDS_PATHS = re.compile(
    r"""(?:^|/) (?:
        \.?bin/[^/]+ | [^/]+\.(?:pth|egg-link) | _*editable_[^/]+\.py | direct_url\.json
      | pyvenv\.cfg | \.modules\.yaml | \.pnpm-workspace-state[^/]* | CMakeCache\.txt
      | cmake_install\.cmake | CTestTestfile\.cmake | CMakeFiles/.+ | build\.ninja
    )$""",
    re.VERBOSE,
)
# Node follows a link before it looks beside a file, so its packages are linked whole or not at all.
_HOLDS_PACKAGES = re.compile(r"(?:^|/)(?:site-packages/|node_modules/(?:@[^/]+/)?$)")
_BEFORE = rb"(?:(?<![\w./~})-])|(?<=file://)|(?<=-[IL]))"
_AFTER = rb"(?![\w-]|\.\w)"


@dataclass(slots=True)
class _File:
    source: object
    """The version that it is a copy of; None if it must be copied again."""
    version: object


@dataclass(slots=True)
class _Folder:
    mode: int = 0
    entries: dict[str, "_File | _Folder"] = field(default_factory=dict[str, "_File | _Folder"])
    source: FolderStamps | None = None
    """Of its only source, when it was a true copy of that."""
    own: FolderStamps | None = None
    """Of the copy, when it held just what `entries` say."""


_Found = tuple[int, str, os.stat_result]
"""The number of a layer, and a path in it with its status."""
_Listing = dict[str, os.stat_result]


class Relocation:
    """Turns the project's paths into the copy's, and back.

    A path that is missed leads to the real project, which commands cannot read. So they fail, and
    never test the disk's code in place of the stage's.
    """

    def __init__(
        self, root: Path, copy: Path, others: Mapping[Path, Path], around: Mapping[Path, Path] = {}
    ) -> None:
        """`others` are more folders that commands have in another place.

        `around` are folders that are not copied, but that `..` seems to lead to from a copy.
        """
        self._root = root
        forward = {os.fsencode(real): os.fsencode(p) for real, p in {root: copy, **others}.items()}
        self._forward = _Replacer(forward, _BEFORE)
        backward = {place: real for real, place in forward.items()}
        self._backward = _Replacer(backward, b"")
        above = {os.fsencode(p): os.fsencode(real).rstrip(b"/") for real, p in around.items()}
        self._in_output = _Replacer(above | backward, b"")

    def to_copy(self, data: bytes) -> bytes:
        return self._forward.replace(data)

    def to_real(self, data: bytes) -> bytes:
        return self._backward.replace(data)

    def text_to_copy(self, text: str) -> str:
        return self.to_copy(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def text_to_real(self, text: str) -> str:
        return self._in_output.replace(text.encode()).decode(errors="replace")

    def applies_to(self, name: str, *, by_command: bool) -> bool:
        """Whether a file's paths are to be turned into the copy's.

        A short root, such as `/app`, also occurs in text that has nothing to do with it.
        """
        return (by_command and len(self._root.parts) > 3) or bool(_RECORDS_PATHS.search(name))

    def link_to_copy(self, name: str, target: str) -> str:
        """A relative link that leaves the project would lead nowhere from the copy."""
        if os.path.normpath(os.path.join(os.path.dirname(name), target)).split("/")[0] == "..":
            target = os.path.normpath(self._root / os.path.dirname(name) / target)
        return os.fsdecode(self.to_copy(os.fsencode(target)))


class Tree:
    """Its methods block. None may run while a command has the copy."""

    def __init__(self, folder: Path, relocation: Relocation) -> None:
        self.folder = folder
        self.relocation = relocation
        self.linked: dict[str, Path] = {}
        """What is not copied, by name: the real file, or a folder that holds it and no mask."""
        self.links_packages = False
        """They are most of a project's files, and a language server only reads them."""
        self._known: _Folder | None = None
        self._now = 0

    def sync(self, layers: Sequence[Path], git_folder: GitFolder) -> None:
        """`layers` are as `LayerStack.lower` has them."""
        known, self._known = self._known, None  # stays unknown if this fails
        if known is None:
            fs.remove(self.folder)
            self.folder.mkdir(parents=True)
            known, self.linked = _Folder(), {}
        self._now = time.time_ns()
        sources = [(number, str(layer), os.stat(layer)) for number, layer in enumerate(layers)]
        self._sync_folder("", sources, known, git_folder)
        self._known = known

    def collect(self, upper: Path | None) -> None:
        """Put what has changed since `sync` in `upper`. The next `sync` undoes what is not kept."""
        known, self._known = self._known, None
        if known is not None:
            self._now = time.time_ns()
            self._collect_folder("", os.lstat(self.folder), known, upper)
            self._known = known

    def clear_access_time(self, name: Path) -> bool:
        """Without it counting as a command's change. False if the copy has no such file."""
        if not (entry := self._file(name)):
            return False
        clear_access_time(self.folder / name)
        entry.version = stamp_of(os.lstat(self.folder / name))
        return True

    def was_copied(self, name: Path) -> bool:
        """Unlike the other methods, this may run while a command has the copy."""
        return self._file(name) is not None

    def has_changed(self, name: Path) -> bool:
        """Since `sync`. This too may run while a command has the copy."""
        entry, found = self._file(name), fs.find(self.folder, name)
        return (entry and entry.version) != (found and stamp_of(found))

    def _file(self, name: Path) -> _File | None:
        entry: _File | _Folder | None = self._known
        for part in name.parts:
            entry = entry.entries.get(part) if isinstance(entry, _Folder) else None
        return entry if isinstance(entry, _File) else None

    def _sync_folder(
        self, name: str, sources: list[_Found], known: _Folder, git_folder: GitFolder
    ) -> None:
        layer, source, status = sources[-1]
        if known.mode != (mode := stat.S_IMODE(status.st_mode) | stat.S_IRWXU):
            os.chmod(f"{self.folder}/{name}", mode)
            known.mode = mode
        is_plain = len(sources) == 1 and not self.links_packages
        same = known.source.folders_if_unchanged(source) if known.source and is_plain else None
        if same is not None:
            folders = {child: [(layer, f"{source}/{child}", now)] for child, now in same.items()}
        else:
            listings = [_listing(path) for _, path, _ in sources]
            folders = self._sync_entries(name, sources, listings, known, git_folder)
            known.source = None
            if is_plain and ".git" not in listings[0] and _is_whole(known, listings[0]):
                known.source = FolderStamps.of(source, status, listings[0], folders, self._now)
        for child, inner in folders.items():
            if not isinstance(entry := known.entries.get(child), _Folder):
                self._remove(name, child, known)
                os.mkdir(f"{self.folder}/{name}{child}")
                entry = known.entries[child] = _Folder()
            self._sync_folder(f"{name}{child}/", inner, entry, git_folder)

    def _sync_entries(
        self,
        name: str,
        sources: list[_Found],
        listings: list[_Listing],
        known: _Folder,
        git_folder: GitFolder,
    ) -> dict[str, list[_Found]]:
        """All but the folders, which it returns."""
        target = f"{self.folder}/{name}"
        files, folders = _merged(sources, listings)
        git = None
        if files.pop(".git", None) or folders.pop(".git", None):
            git = git_folder(Path(name))
        if self.links_packages and _HOLDS_PACKAGES.search(name):
            files |= {child: folders.pop(child)[0] for child in _linkable(folders)}
        wanted = files.keys() | folders.keys() | ({".git"} if git else set[str]())
        for child in known.entries.keys() - wanted:
            self._remove(name, child, known)
        for child, found in files.items():
            entry = known.entries.get(child)
            if not (isinstance(entry, _File) and entry.source == _source_version(found)):
                self._remove(name, child, known)
                self._copy_in(name, child, found, known)
            if stat.S_ISDIR(found[2].st_mode):  # one grant for all, since there can be thousands
                self.linked[name + child] = Path(sources[0][1] if len(sources) == 1 else found[1])
        entry = known.entries.get(".git")
        if git and not (isinstance(entry, _File) and entry.source == git):
            self._remove(name, ".git", known)
            os.symlink(git, f"{target}.git")
            known.entries[".git"] = _File(git, stamp_of(os.lstat(f"{target}.git")))
        return folders

    def _remove(self, name: str, child: str, known: _Folder) -> None:
        if known.entries.pop(child, None):
            fs.remove(self.folder / name / child)
            for linked in [n for n in self.linked if f"{n}/".startswith(f"{name}{child}/")]:
                del self.linked[linked]

    def _copy_in(self, folder: str, child: str, found: _Found, known: _Folder) -> None:
        layer, source, status = found
        name, relocation = folder + child, self.relocation
        target = f"{self.folder}/{name}"
        try:
            if stat.S_ISLNK(status.st_mode):
                os.symlink(relocation.link_to_copy(name, os.readlink(source)), target)
            elif stat.S_ISDIR(status.st_mode):
                os.symlink(source, target)
            elif status.st_size > LARGEST_COPY and not status.st_mode & stat.S_IXUSR:
                os.symlink(source, target)
                self.linked[name] = Path(source)
            else:
                moves = relocation.applies_to(name, by_command=layer == _IGNORED)
                _copy(source, target, status, relocation.to_copy if moves else None)
        except (FileNotFoundError, PermissionError):
            return  # it has just gone, or the user cannot read it either
        is_fresh = layer == _PROJECT and not is_settled(status, self._now)
        version = None if is_fresh else _source_version(found)
        known.entries[child] = _File(version, stamp_of(os.lstat(target)))

    def _collect_folder(
        self, name: str, status: os.stat_result, known: _Folder, upper: Path | None
    ) -> None:
        path, known.mode = f"{self.folder}/{name}", stat.S_IMODE(status.st_mode) | stat.S_IRWXU
        if known.mode != stat.S_IMODE(status.st_mode):
            os.chmod(path, known.mode)
        folders = known.own.folders_if_unchanged(path) if known.own else None
        if folders is None:
            with os.scandir(path) as listing:
                found = {entry.name: entry.stat(follow_symlinks=False) for entry in listing}
            folders = {child: now for child, now in found.items() if stat.S_ISDIR(now.st_mode)}
            known.own = None
            if self._collect_entries(name, found, known, upper):
                known.source = None
            else:
                known.own = FolderStamps.of(path, status, found, folders, self._now)
        for child, now in folders.items():
            entry = known.entries[child]
            assert isinstance(entry, _Folder)
            self._collect_folder(f"{name}{child}/", now, entry, upper)

    def _collect_entries(
        self, name: str, found: _Listing, known: _Folder, upper: Path | None
    ) -> bool:
        """Not what is inside its folders. Returns whether any has changed."""
        path, gone = f"{self.folder}/{name}", known.entries.keys() - found.keys()
        has_changed = bool(gone)
        for child, now in found.items():
            entry = known.entries.get(child)
            if stat.S_ISDIR(now.st_mode):
                if not isinstance(entry, _Folder):
                    known.entries[child], has_changed = _Folder(), True
                    if upper:
                        self._in_upper(upper, name + child)
            elif not (isinstance(entry, _File) and entry.version == stamp_of(now)):
                kept = upper and self._copy_out(path + child, self._in_upper(upper, name) / child)
                known.entries[child], has_changed = _File(kept, stamp_of(now)), True
        for child in gone:
            # On a disk that ignores case, a new spelling of the name takes the whiteout's place.
            if upper and not os.path.lexists(whiteout := self._in_upper(upper, name) / child):
                fs.make_whiteout(whiteout)
            known.entries[child] = _File(None, None)
            if os.path.lexists(path + child):  # removing it would remove the new spelling
                del known.entries[child]
        return has_changed

    def _in_upper(self, upper: Path, name: str) -> Path:
        if not os.path.lexists(folder := upper / name):
            fs.make_folder(upper, Path(name), self.folder)
        return folder

    def _copy_out(self, source: str, target: Path) -> object:
        """Returns the version that it will have in the ignored layer, if it is moved there."""
        status = os.lstat(source)
        if stat.S_ISLNK(status.st_mode):
            os.symlink(self.relocation.to_real(os.fsencode(os.readlink(source))), target)
        elif not stat.S_ISREG(status.st_mode):
            return None
        elif status.st_size > MAX_FILE_BYTES:  # it may be sparse, and is often dropped
            shutil.move(source, target)
            return None
        else:
            if not status.st_mode & stat.S_IRUSR:
                os.chmod(source, status.st_mode | stat.S_IRUSR)
            _copy(source, str(target), status, self.relocation.to_real)
        return _source_version((_IGNORED, "", os.lstat(target)))


def _is_whole(known: _Folder, listing: _Listing) -> bool:
    """Whether no file has to be tried again."""
    files = (name for name, status in listing.items() if not stat.S_ISDIR(status.st_mode))
    return all(isinstance(e := known.entries.get(name), _File) and e.source for name in files)


def _merged(
    sources: list[_Found], listings: list[_Listing]
) -> tuple[dict[str, _Found], dict[str, list[_Found]]]:
    """What overlayfs would show in a folder, less the project's caches, which can be huge."""
    files: dict[str, _Found] = {}
    folders: dict[str, list[_Found]] = {}
    for (layer, source, _), listing in zip(sources, listings, strict=True):
        if layer == _PROJECT and is_tagged_cache(listing):
            continue
        respelled = _respelled(source, listing, files.keys() | folders.keys())
        for name, status in listing.items():
            mode, found = status.st_mode, (layer, f"{source}/{name}", status)
            if (lower := respelled.get(name)) and layer == _IGNORED:
                name = lower
            elif lower:
                files.pop(lower, None)
                folders.pop(lower, None)
            if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                files[name] = found
                folders.pop(name, None)
                continue
            files.pop(name, None)
            if not stat.S_ISDIR(mode) or (layer == _IGNORED and fs.is_opaque(found[1])):
                folders.pop(name, None)
            if stat.S_ISDIR(mode):
                folders.setdefault(name, []).append(found)
    return files, folders


def _linkable(folders: Mapping[str, list[_Found]]) -> list[str]:
    """The packages that no layer changes. `.bin` and a scope may hold links into the project."""
    return [
        name
        for name, ((layer, *_), *others) in folders.items()
        if layer == _PROJECT and not (others or name.startswith((".bin", "@")))
    ]


def _respelled(source: str, listing: Collection[str], lower: set[str]) -> dict[str, str]:
    """The names in a layer that its disk takes for other names in the layers below."""
    if not lower or not (own := {folded(name): name for name in listing if name not in lower}):
        return {}
    alike = (name for name in lower if name not in listing and folded(name) in own)
    return {own[folded(name)]: name for name in alike if os.path.lexists(f"{source}/{name}")}


def _listing(folder: str) -> _Listing:
    found: _Listing = {}
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        for entry in list(os.scandir(folder)):
            try:
                found[entry.name] = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
    return found


def _source_version(found: _Found) -> object:
    """Tandem's own layers are filled by renaming, which changes the change time."""
    layer, _, status = found
    changed = status.st_ctime_ns if layer == _PROJECT else 0
    return layer, status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, changed


def _copy(
    source: str, target: str, status: os.stat_result, edit: Callable[[bytes], bytes] | None
) -> None:
    with open(source, "rb", 0, opener=open_no_follow) as old, open(target, "xb") as new:
        if status.st_size <= LARGEST_TEXT:
            data = old.read()
            new.write(edit(data) if edit and b"\0" not in data else data)
        else:
            shutil.copyfileobj(old, new, LARGEST_TEXT)
        new.flush()
        os.chmod(new.fileno(), stat.S_IMODE(status.st_mode))
        os.utime(new.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))


class _Replacer:
    def __init__(self, paths: Mapping[bytes, bytes], before: bytes) -> None:
        self._paths = paths
        choices = b"|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
        self._pattern = re.compile(b"%b(?:%b)%b" % (before, choices, _AFTER))

    def replace(self, data: bytes) -> bytes:
        if not any(path in data for path in self._paths):
            return data
        return self._pattern.sub(lambda match: self._paths[match[0]], data)
