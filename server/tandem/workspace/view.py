"""The project as tools see it: the disk, under the editor's buffers, under the stage."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Collection, Container, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from tandem.frozen import Frozen
from tandem_tools.contract import GrepOptions, Match, Splice, ToolError

from .amend import amend, hidden_text
from .buffers import Buffers
from .disk.files import FileState, check_size, mode_for_new_files
from .disk.names import folded, is_misspelled
from .file_layers import (
    CommandFiles,
    FileLayers,
    ReloadTracker,
    TemporaryFiles,
    kind_on_disk,
    read_layers,
)
from .folders import Folders
from .merge.moves import may_be_moved, plain_moves
from .merge.three_way import merge
from .paths import look_alike, resolve, suggestions
from .search.gitignore import Ignores
from .search.search import Search
from .stage import Change, Stage
from .text.file_text import FileText

_CACHES = re.compile(r"(^|/)(__pycache__|\.\w+_cache|\.coverage|\.tandem-\w+\.tmp)(/|$)")
_PLAIN = GrepOptions()


def is_cache(name: str) -> bool:
    """Whether a relative path is, or lies in, something that tests and tools leave behind."""
    return bool(_CACHES.search(name))


class Pending(Frozen):
    changes: list[Change]
    """From what the user has to what they would get. A conflicting file is given as staged."""
    conflicts: list[Path]


class ProjectView:
    """Implements `contract.View`.

    Files are read and merged in threads, but the stage changes only on the event loop, after
    the thread is done. So a call that was cancelled can never land later.
    """

    def __init__(
        self,
        root: Path,
        buffers: Buffers,
        stage: Stage,
        may_read: Callable[[Path], bool] = lambda _: True,
        added: Iterable[Path] = (),
    ) -> None:
        """`added` are more folders than `root`."""
        self.root = Path(os.path.realpath(root))
        self.folders = Folders(self.root, added)
        self.buffers = buffers
        self.stage = stage
        self.read_at: dict[Path, int] = {}
        """When each file was last read, in nanoseconds. It tells the watcher where to look."""
        self.reloads = ReloadTracker(buffers)
        self.command_files: CommandFiles | None = None
        """Tools can read and search these, but not change them."""
        self.temporary: TemporaryFiles | None = None
        self._is_copy = False
        self._may_read = may_read
        self._notices = 0
        self._lock = asyncio.Lock()

    @property
    def revision(self) -> int:
        return self.stage.revision + self.buffers_revision + self._notices

    @property
    def buffers_revision(self) -> int:
        """Other buffers do not count: an open chat page changes at every step."""
        return self.buffers.revision(self.folders.holds)

    def with_stage(self, stage: Stage, buffers: Buffers | None = None) -> "ProjectView":
        """Another view of the same folders. It leaves the temporary folder as it is."""
        buffers = self.buffers if buffers is None else buffers
        other = ProjectView(self.root, buffers, stage, added=self.folders.added)
        other.temporary, other._is_copy = self.temporary, True
        return other

    def locate(self, name: str, *, follow: bool = True, alike: bool = False) -> Path:
        path = self.root / (os.path.expanduser(name) if name.startswith("~/") else name)
        if self.temporary and not self.folders.top_of(Path(name)):
            path = self.temporary.meant_by(name) or path
        with self._as_tool_error(path):
            if alike and not self.stage.get(path):
                path = look_alike(path, self.stage)
            return resolve(path, self.stage, self.root, follow=follow)

    def locate_destination(self, name: str, source: Path) -> Path:
        path = self.locate(name, follow=False)
        wanted = os.path.basename(name)
        respells = path == source and folded(wanted) == folded(source.name)
        return source.with_name(wanted) if respells else path

    def name_of(self, path: Path) -> str:
        if temporary := self._temporary_with(path):
            return str("$TMPDIR" / path.relative_to(temporary.path))
        return self.folders.name_of(path)

    async def kind(self, path: Path) -> Literal["file", "folder"] | None:
        layered = self.stage.get(path) or self.buffers.get(path)
        if layered and (await self._read_layers(path)).state:
            return "file"
        on_disk = await asyncio.to_thread(self._kind_on_disk, path)
        if on_disk == "folder" or (on_disk and not layered):
            return on_disk
        return "folder" if any(change.new for change in self.stage.inside(path)) else None

    async def read(self, path: Path) -> str:
        self.read_at[path] = time.time_ns()
        read_file = self._reader_for_tools(path)
        with self._as_tool_error(path):
            return await asyncio.to_thread(lambda: self._text(read_file()).plain)

    async def guessed_encoding(self, path: Path) -> str | None:
        read_file = self._reader_for_tools(path)
        with self._as_tool_error(path):
            codec = await asyncio.to_thread(lambda: self._text(read_file()).codec)
        return codec.name if codec.guessed else None

    async def read_bytes(self, path: Path) -> bytes:
        read_file = self._reader_for_tools(path)
        with self._as_tool_error(path):
            return await asyncio.to_thread(lambda: self._existing(read_file()).data)

    async def edit(self, path: Path, plan: Callable[[str], Sequence[Splice]]) -> str:
        """`plan` runs in a thread."""

        def edited(now: FileLayers) -> FileText:
            if self._command_file(path):
                raise ToolError(self._made_by_command(path))
            text = self._text(now)
            try:
                return text.spliced(plan(text.plain))
            except ValueError as error:
                raise ToolError(f"{self.name_of(path)}: {error}.") from error

        return await self._put_text(path, edited)

    async def write(self, path: Path, text: str, *, overwrite: bool = True) -> None:
        def written(now: FileLayers) -> FileText:
            if now.state and not overwrite:
                raise ToolError(f"{self.name_of(path)} exists already.")
            if now.state:
                return self._text(now).rewritten(text)
            deleted = now.user and not now.user.link and FileText.decode(now.user.data, now.path)
            return deleted.rewritten(text) if deleted and not deleted.binary else FileText(text)

        await self._check_can_be_file(path)
        await self._put_text(path, written)

    async def delete(self, path: Path) -> None:
        async with self._lock:
            now = await self._read_layers(path)
            self._existing(now)
            await self._put(Change(path, now.user, None))

    async def move(self, source: Path, destination: Path) -> None:
        if source == destination:
            raise ToolError(f"{self.name_of(source)} is that same file, so nothing was moved.")
        self._refuse_temporary("move", source, destination)
        hidden = self.folders.holds(source) and not self._may_read(source)
        if hidden and self._may_read(destination):
            raise ToolError(f"{self.name_of(source)} is private, and moving it would expose it.")
        await self._check_can_be_file(destination)
        async with self._lock:
            old, new = await self._read_layers(source), await self._read_layers(destination)
            state = self._existing(old)
            for now in (old, new):
                if now.conflict and now.entry and now.entry.new:
                    raise await asyncio.to_thread(self._redo_first, now)
            if new.state:
                state = await asyncio.to_thread(self._moved_again, old, new)
            origin = (old.entry and old.entry.moved_from) or source
            self.stage.put(Change(destination, new.user, state, moved_from=origin))
            self.stage.put(Change(source, old.user, None))

    @contextmanager
    def all_or_nothing(self, paths: Collection[Path]) -> Generator[None]:
        before = {path: self.stage.get(path) for path in paths}
        unstaged = [(t, path, t.read(path)) for path in paths if (t := self._temporary_with(path))]
        try:
            yield
        except BaseException:
            for temporary, path, state in unstaged:
                with suppress(OSError):
                    temporary.write(path, state)
            for path, entry in before.items():
                if self.stage.get(path) is not entry:
                    self.stage.put(entry or Change(path, None, None))
            raise

    async def grep(
        self,
        pattern: str,
        under: Path | None,
        glob: str | None,
        limit: int,
        options: GrepOptions = _PLAIN,
    ) -> list[Match]:
        if under and not await self._is_folder(under):
            # A file named in the call has been authorized already, so it is not filtered.
            text = await self.read(under)
            return await self._search(under).grep_text(pattern, under, text, limit, options)
        found: list[Match] = []
        for folder, names in self._searched(under, glob or ""):
            if room := limit - len(found):
                search = self._search(folder)
                found += await search.grep_folder(pattern, folder, names or None, room, options)
        return found

    async def glob(
        self,
        pattern: str,
        limit: int | None = None,
        *,
        under: Path | None = None,
        ignored: bool = False,
    ) -> list[Path]:
        if under and not await self._is_folder(under):
            if await self.kind(under):
                raise ToolError(f"{self.name_of(under)} is a file, not a folder.")
            raise await asyncio.to_thread(self._missing, under)
        found: list[Path] = []
        for folder, names in self._searched(under, pattern):
            if (room := limit and limit - len(found)) != 0:
                found += await self._search(folder).glob(names, folder, room, ignored)
        return found

    def _searched(self, under: Path | None, glob: str) -> list[tuple[Path, str]]:
        """Each folder to search, with the glob for it. One that the glob starts with is alone."""
        self._refuse_temporary("search", under or self.locate(glob.partition("/")[0] or "."))
        if under:
            return [(under, glob)]
        for folder in (self.root, *self.folders.added):
            for start in (self.name_of(folder), folder.as_posix()):
                if glob.startswith(f"{start}/"):
                    return [(folder, f".{glob.removeprefix(start)}")]
        return [(folder, glob) for folder in self.folders]

    async def pending(self, only: Container[Path] | None = None) -> Pending:
        """The stage, merged with what the user has now."""
        entries = [each for each in self.stage.changes() if only is None or each.path in only]
        layers = await self.read_layers_of(entry.path for entry in entries)
        if moved := await self._follow_moves(layers):
            layers |= await self.read_layers_of(moved)
            entries = [self.stage.get(each.path) or each for each in entries]
        pending = Pending([], [])
        for entry in entries:
            now = layers.get(entry.path)
            if now is None or now.conflict:
                pending.changes.append(entry)
                pending.conflicts.append(entry.path)
            elif now.state != now.user:
                pending.changes.append(Change(entry.path, now.user, now.state, entry.moved_from))
        return pending

    async def follow_moves(self) -> None:
        """What the user has changed in a file that is staged to move goes to its new place."""
        await self._follow_moves(await self.read_layers_of(may_be_moved(self.stage)))

    async def _follow_moves(self, layers: Mapping[Path, FileLayers]) -> list[Path]:
        """Returns the paths whose entries have changed."""
        if not any(now.conflict and now.entry and not now.entry.new for now in layers.values()):
            return []
        changed: list[Path] = []
        async with self._lock:
            for halves in await asyncio.to_thread(_with_typing, self.stage.changes(), layers):
                if all(self.stage.get(each.path) is layers[each.path].entry for each in halves):
                    for each in halves:
                        self.stage.put(each)
                        changed.append(each.path)
        return changed

    async def overlay(self) -> dict[Path, FileState | None]:
        """The staged files, and the project's unsaved ones, where they differ from the disk."""

        opened = {buffer.path for buffer in self.buffers if self.folders.holds(buffer.path)}
        layers = await self.read_layers_of(opened | {entry.path for entry in self.stage})
        return await asyncio.to_thread(
            lambda: {path: now.state for path, now in layers.items() if now.differs_from_disk()}
        )

    async def stage_command_write(
        self, path: Path, seen: FileState | None, now: FileState | None
    ) -> None:
        """A command turned `seen` into `now`: stage that, merged with all that has changed since.

        Raises `ToolError` if a part had to be left out. The rest is staged even then.
        """
        if seen == now:
            return
        if seen and not self.stage.get(path) and is_misspelled(path, self.folders.project_of(path)):
            path = self.locate(str(path), follow=False)
        async with self._lock:
            current = await self._read_layers(path)
            now = _with_origin_of_mode(now, seen, current.state)
            amended = await asyncio.to_thread(amend, current, seen, now)
            self.stage.put(amended.entry)
        if amended.left_out:
            raise ToolError(
                "only where they meet a conflict, or an edit that was staged while the command "
                "ran. Those edits stay, and any other changes are staged."
            )

    def is_ignored(self, path: Path, *, folder: bool = False) -> bool:
        if (top := self.folders.project_of(path)) not in path.parents:
            return False
        return Ignores(top, self.stage).ignores(path.relative_to(top).as_posix(), folder=folder)

    def noticed(self, paths: Iterable[Path]) -> None:
        """These changed on the disk. Nothing is cached, so only the revision moves."""
        # Writing the stage out, and the caches that tests leave, change nothing that tools see.
        self._notices += not all(
            is_cache(self.name_of(path)) or self.stage.get(path) or self.stage.inside(path)
            for path in paths
        )

    def layers_reader(self, path: Path) -> Callable[[], FileLayers]:
        """Captures the file's buffer and entry now. The returned function does the slow read."""
        if temporary := self._temporary_with(path):
            return lambda: FileLayers.unstaged(path, temporary.read(path))
        opened, entry = self.buffers.get(path), self.stage.get(path)
        top = self.folders.project_of(path)
        return partial(read_layers, path, opened, entry, self.reloads.of(path), top)

    async def read_layers_of(self, paths: Iterable[Path]) -> dict[Path, FileLayers]:
        """Leaves out the files that cannot be read."""
        readers = {path: self.layers_reader(path) for path in paths}
        layers: dict[Path, FileLayers] = {}

        def read_each() -> None:
            for path, read_file in readers.items():
                with suppress(OSError):
                    layers[path] = read_file()

        await asyncio.to_thread(read_each)
        return layers

    def _reader_for_tools(self, path: Path) -> Callable[[], FileLayers]:
        """Like `layers_reader`, but it finds an ignored file that a command wrote too."""
        read_file = self.layers_reader(path)

        def read() -> FileLayers:
            made = self._command_file(path)
            now = read_layers(made, None, None, self.reloads.of(path)) if made else read_file()
            return replace(now, path=path) if made else now

        return read

    def _command_file(self, path: Path) -> Path | None:
        is_layered = self.stage.get(path) or self.buffers.get(path)
        return self.command_files.file(path) if self.command_files and not is_layered else None

    def _temporary_with(self, path: Path) -> TemporaryFiles | None:
        holds = self.temporary and f"{path}/".startswith(f"{self.temporary.path}/")
        return self.temporary if holds else None

    def _refuse_temporary(self, verb: str, *paths: Path) -> None:
        if any(map(self._temporary_with, paths)):
            raise ToolError(f"Use a command to {verb} files in $TMPDIR.")

    async def _put(self, entry: Change) -> None:
        if (temporary := self._temporary_with(entry.path)) and not self._is_copy:
            with self._as_tool_error(entry.path):
                await asyncio.to_thread(temporary.write, entry.path, entry.new)
            self._notices += entry.new != entry.base
        else:
            self.stage.put(entry)

    def _made_by_command(self, path: Path) -> str:
        return f"{self.name_of(path)} is ignored and a command wrote it, so only one can change it."

    def _kind_on_disk(self, path: Path) -> Literal["file", "folder"] | None:
        return None if is_misspelled(path, self.folders.project_of(path)) else kind_on_disk(path)

    async def _is_folder(self, path: Path) -> bool:
        files = self.command_files
        return await self.kind(path) == "folder" or bool(files and files.has_folder(path))

    async def _read_layers(self, path: Path) -> FileLayers:
        with self._as_tool_error(path):
            return await asyncio.to_thread(self.layers_reader(path))

    async def _put_text(self, path: Path, make: Callable[[FileLayers], FileText]) -> str:
        """Stage what `make` gives."""

        def change_of(read_file: Callable[[], FileLayers]) -> tuple[FileLayers, Change, str]:
            now = read_file()
            text = make(now)
            data = text.encode()
            check_size(len(data), path)
            like = now.state or now.user
            if not like or like.link:
                like = FileState(b"", mode_for_new_files(), default_mode=True)
            amended = amend(now, now.state, replace(like, data=data), aimed=True)
            if amended.left_out:
                raise self._redo_first(now)
            return now, amended.entry, text.plain

        async with self._lock:
            while True:
                with self._as_tool_error(path):
                    now, entry, plain = await asyncio.to_thread(change_of, self.layers_reader(path))
                if self.stage.get(path) is now.entry:  # else it was applied or discarded meanwhile
                    await self._put(entry)
                    return plain

    def _redo_first(self, now: FileLayers) -> ToolError:
        return ToolError(
            f"Conflict: the user has changed {self.name_of(now.path)} where you did, so your "
            f"earlier edit is not in it. Redo that first, on top of their text.{hidden_text(now)}"
        )

    async def _check_can_be_file(self, path: Path) -> None:
        """Refuse a path at which no file can be."""
        if await self.kind(path) == "folder":
            raise ToolError(f"{self.name_of(path)} is a folder. Give the path of a file.")
        for parent in path.parents:
            if parent == self.root:
                break
            if await self.kind(parent) == "file":
                raise ToolError(f"{self.name_of(parent)} is a file, so it cannot hold others.")

    def _moved_again(self, source: FileLayers, destination: FileLayers) -> FileState | None:
        """The user typed in a file that was moved: its new place gets their typing too."""
        old, new = self.name_of(source.path), self.name_of(destination.path)
        if not (source.entry and source.conflict and destination.user is None):
            raise ToolError(f"{new} exists already. Delete it first.")
        merged = merge(source.entry.base, destination.state, source.user, source.path)
        if merged.conflict:
            raise ToolError(
                f"Conflict: the user has changed lines of {old} that you changed in {new}. "
                f"Bring their changes into {new}, and then delete {old}."
            )
        return merged.state

    def _search(self, under: Path) -> Search:
        opened = {buffer.path for buffer in self.buffers}

        def state_of(path: Path) -> FileState | None:
            with suppress(OSError):
                return self._reader_for_tools(path)().state

        top = self.root if under in self.root.parents else self.folders.project_of(under)
        return Search(top, self.stage, opened, state_of, self._may_read, self.command_files)

    def _existing(self, now: FileLayers) -> FileState:
        if now.state:
            return now.state
        if now.path.is_dir():
            self._refuse_temporary("list", now.path)
            raise ToolError(f"{self.name_of(now.path)} is a folder. Glob lists the files in it.")
        raise self._missing(now.path)

    def _missing(self, path: Path) -> ToolError:
        def may_name(other: Path) -> bool:
            return self._may_read(other) and not (
                (entry := self.stage.get(other)) and not entry.new
            )

        if self._command_file(path):
            return ToolError(self._made_by_command(path))
        top = self.folders.project_of(path)
        similar = suggestions(path, Ignores(top, self.stage), may_name)
        names = [self.name_of(top / name) for name in similar]
        hint = f" Did you mean {' or '.join(names)}?" if names else ""
        return ToolError(f"{self.name_of(path)} does not exist.{hint}")

    def _text(self, now: FileLayers) -> FileText:
        state = self._existing(now)
        if state.link:
            raise ToolError(f"{self.name_of(now.path)} has just become a link. Try again.")
        versions = [each.data for each in (now.disk, now.user) if each]
        text = FileText.decode(state.data, now.path, versions)
        if text.binary:
            raise ToolError(f"{self.name_of(now.path)} is binary ({len(state.data):,} bytes).")
        if now.user and now.entry and state.data.isascii() and not text.codec.wide:
            # An edit took out the last character that showed the encoding.
            codec = FileText.decode(now.user.data, now.path, versions).codec
            return text if codec.bom or codec.wide else FileText(text.raw, codec)
        return text

    @contextmanager
    def _as_tool_error(self, path: Path) -> Generator[None]:
        try:
            yield
        except OSError as error:
            raise ToolError(f"{self.name_of(path)}: {error.strerror or error}.") from error
        except UnicodeEncodeError as error:
            character = ascii(error.object[error.start])
            raise ToolError(
                f"{self.name_of(path)}: its encoding cannot hold {character}. "
                "Use an escape or another character."
            ) from error


def _with_origin_of_mode(
    written: FileState | None, seen: FileState | None, current: FileState | None
) -> FileState | None:
    """Marks a file whose mode only the umask chose. A private one may be so on purpose."""
    if written is None or written.link:
        return written
    if seen:
        by_umask = bool(current and current.default_mode) and written.mode == seen.mode
    else:
        by_umask = written.mode == mode_for_new_files() and bool(written.mode & 0o077)
    return replace(written, default_mode=by_umask)


def _with_typing(
    entries: Sequence[Change], layers: Mapping[Path, FileLayers]
) -> list[tuple[Change, Change]]:
    """New entries for both halves of each move whose source the user has changed. This blocks."""
    found: list[tuple[Change, Change]] = []
    for destination, deletion in plain_moves(entries).items():
        old, new = layers.get(deletion.path), layers.get(destination)
        if old and new and old.conflict and not new.user:
            merged = merge(deletion.base, new.state, old.user, destination)
            if not merged.conflict:
                arrival = Change(destination, None, merged.state, old.path)
                found.append((Change(old.path, old.user, None), arrival))
    return found
