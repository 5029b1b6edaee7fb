"""Finding files and lines in the view."""

import asyncio
import re
import threading
from collections.abc import Callable, Collection, Iterator
from itertools import islice, product
from pathlib import Path
from typing import TypeVar

from tandem_tools.contract import GrepOptions, Match, ToolError
from tandem_tools.notebook import as_shown, is_notebook

from ..disk.files import FileState
from ..file_layers import CommandFiles
from ..paths import as_it_looks
from ..stage import Change, Stage
from ..text.file_text import FileText
from ..text.lines import with_lf
from .gitignore import IGNORE_FILE, Ignores
from .globs import compile_glob
from .grep import Matcher, check_pattern, ripgrep_candidates

T = TypeVar("T")

_LEADING_FOLDERS = re.compile(r"(?:[^/*?\[{\\]+/)*")
_GLOB_IN_LIST = re.compile(r"(?:\{[^{}]*\}|[^\s,])+")

_MOST_BRACKETED_NAMES = 6


class Search:
    """One search. Its work is done in a thread, which stops when the search is cancelled."""

    def __init__(
        self,
        root: Path,
        stage: Stage,
        opened: Collection[Path],
        state_of: Callable[[Path], FileState | None],
        may_read: Callable[[Path], bool],
        command_files: CommandFiles | None,
    ) -> None:
        """`opened` are the paths of the editor's buffers."""
        self._root = root
        self._stage = stage
        self._opened = opened
        self._state_of = state_of
        self._may_read = may_read
        self._command_files = command_files
        self._cancelled = threading.Event()

    async def glob(
        self, pattern: str, folder: Path, limit: int | None, ignored: bool
    ) -> list[Path]:
        pattern = self._relative(pattern, folder)
        if pattern.startswith(("/", "~/")) or ".." in pattern.split("/"):
            raise ToolError(f"The pattern leads out of {folder}. Give another folder as path.")
        layered = {*self._opened, *(change.path for change in self._stage.inside(folder))}
        found = self._files(folder, pattern, layered, lists=False, ignored=ignored)
        exists = (path for path in found if path not in layered or self._state_of(path))
        return await self._collect(filter(self._may_read, exists), limit)

    async def grep_text(
        self, pattern: str, path: Path, text: str, limit: int, options: GrepOptions
    ) -> list[Match]:
        def matches() -> Iterator[Match]:
            yield from Matcher(pattern, options, self._cancelled).matches(
                path, as_shown(path, text)
            )

        check_pattern(pattern)
        return await self._collect(matches(), limit)

    async def grep_folder(
        self, pattern: str, folder: Path, glob: str | None, limit: int, options: GrepOptions
    ) -> list[Match]:
        check_pattern(pattern)
        glob = glob and self._relative(glob, folder)
        of_type = NameFilter(options.names) if options.names else None
        staged, listed = self._stage.inside(folder), None
        if not any(change.path.name == IGNORE_FILE for change in self._stage):
            listed = await ripgrep_candidates(pattern, folder, glob, multiline=options.multiline)

        def matches() -> Iterator[Match]:
            matcher = Matcher(pattern, options, self._cancelled)
            layered = [*self._opened, *(c.path for c in staged if _may_add_match(c, matcher))]
            for path in self._files(folder, glob, layered, lists=True, listed=listed):
                if self._cancelled.is_set():
                    return
                if (of_type is None or of_type.matches(path.name)) and self._may_read(path):
                    yield from matcher.matches(path, self._searchable(path))

        return await self._collect(matches(), limit)

    async def _collect(self, found: Iterator[T], limit: int | None) -> list[T]:
        try:
            return await asyncio.to_thread(list, islice(found, limit))
        finally:
            self._cancelled.set()

    def _relative(self, glob: str, folder: Path) -> str:
        for top in (folder, self._root):
            if glob.startswith(f"{top.as_posix()}/"):
                return f".{glob.removeprefix(top.as_posix())}"
        return glob

    def _files(
        self,
        folder: Path,
        glob: str | None,
        layered: Collection[Path],
        *,
        lists: bool,
        ignored: bool = False,
        listed: list[str] | None = None,
    ) -> Iterator[Path]:
        """The files that `glob` selects by their name in `folder`, or by that in the project.

        With `lists`, it may be several globs, with spaces or commas between them. `listed` are
        names in `folder` that save walking it. `layered` count as well as the files on disk.
        """
        wanted, unwanted = _filters(glob or "", lists=lists)
        is_one = glob and not unwanted and not (lists and re.search(r"[\s,]", glob))
        leading = _LEADING_FOLDERS.match(glob.removeprefix("./")) if glob and is_one else None
        start = self._named_folder(folder, leading[0] if leading else "")
        usual, inside = self._scope(start, ignored)
        named = _literal_folders(glob or "", lists=lists) - set(start.relative_to(folder).parts)
        ignores = Ignores(usual.top, self._stage, off=ignored, named=named) if named else usual
        top, here, root, within = map(_as_prefix, (usual.top, folder, self._root, start))
        walked = self._walk(ignores, inside)
        if listed is not None and self._scope(folder, ignored)[0].top == usual.top:
            names = {here + name for name in listed}
            names.update(top + name for name in (walked if named else ()) if usual.hides(name))
        else:
            names = {top + name for name in walked}
        shows_ignored = ignored or named or usual.top != self._root
        made = self._command_files.files_in(start) if self._command_files and shows_ignored else ()
        found = False
        for name in sorted(names.union(path.as_posix() for path in (*made, *layered))):
            spellings = {name.removeprefix(here), name.removeprefix(root).lstrip("/")}
            if (
                name.startswith(within)
                and (wanted is None or any(map(wanted.matches, spellings)))
                and not (unwanted and any(map(unwanted.matches, spellings)))
                and not ignores.hides(name.removeprefix(top))
            ):
                found = True
                yield Path(name)
        if wanted and wanted.fault and not found:
            raise wanted.fault

    def _named_folder(self, folder: Path, leading: str) -> Path:
        """The deepest folder on the disk that a glob starts with, as nothing else can match."""
        for name in leading.split("/")[:-1]:
            inner = folder / name
            if name in (".", "..") or as_it_looks(name) != name or inner.is_symlink():
                break
            is_made = self._command_files and self._command_files.has_folder(inner)
            if not (is_made or inner.is_dir()) or (
                folder != self._root and (self._root / name).is_dir()
            ):
                break
            folder = inner
        return folder

    def _scope(self, folder: Path, ignored: bool) -> tuple[Ignores, str]:
        """A folder's ignore rules and its relative name. The folder itself is never ignored."""
        if self._root in folder.parents:
            ignores = Ignores(self._root, self._stage, off=ignored)
            name = folder.relative_to(self._root).as_posix()
            if not (ignores.excludes(name, folder=True) or ignores.hides(name, folder=True)):
                return ignores, name
        return Ignores(folder, self._stage, off=ignored), ""

    def _walk(self, ignores: Ignores, start: str) -> Iterator[str]:
        ahead = [start]
        while ahead and not self._cancelled.is_set():
            for name, entry in ignores.children(ahead.pop()):
                if entry.is_dir(follow_symlinks=False):
                    ahead.append(name)
                elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
                    yield name

    def _searchable(self, path: Path) -> str:
        state = self._state_of(path)
        if state is None or state.link:
            return ""
        text = FileText.decode(state.data, path)
        # As for rg, UTF-16 counts as text only with its mark.
        binary = "\0" in text.raw or (text.codec.wide and not text.codec.bom)
        return "" if binary else as_shown(path, text.plain)


def _may_add_match(change: Change, matcher: Matcher) -> bool:
    """Whether the file may have a match in the view even if it has none on disk.

    Each line of a merged file comes from the stage or from the user, so the disk need not be
    read. Only plain ASCII is judged here: it reads the same in whatever encoding the merge has.
    """
    if change.new is None:
        return False
    data = change.new.data
    is_plain = data.isascii() and b"\0" not in data and not is_notebook(change.path)
    return not is_plain or matcher.may_match_a_line(with_lf(data.decode()))


def _as_prefix(folder: Path) -> str:
    return f"{folder.as_posix().rstrip('/')}/"


def _literal_folders(glob: str, *, lists: bool) -> set[str]:
    """The folders that a glob spells out, such as `dist` in `packages/*/dist/*.js`."""
    globs = _GLOB_IN_LIST.findall(glob) if lists else [glob]
    parts = (part for each in globs if not each.startswith("!") for part in each.split("/")[:-1])
    return {part for part in parts if part.strip(".") and not re.search(r"[*?\[{}\\]", part)}


class NameFilter:
    """A glob as a model means it, where git would read it more narrowly.

    `[id]` also matches a name that is really `[id]`, and a name matches as it looks.
    """

    def __init__(self, *globs: str) -> None:
        self._patterns: list[re.Pattern[str]] = []
        self.fault: ToolError | None = None
        """Why the first glob is not valid as git reads it, to be raised if nothing is found."""
        for number, glob in enumerate(r for each in globs for r in _readings(each)):
            try:
                self._patterns.append(compile_glob(glob))
            except ValueError as error:
                if number == 0:
                    self.fault = ToolError(f"The glob is not valid: {error}.")
        if self.fault and not self._patterns:
            raise self.fault

    def matches(self, name: str) -> bool:
        if any(pattern.fullmatch(name) for pattern in self._patterns):
            return True
        looks = as_it_looks(name)
        return looks != name and any(pattern.fullmatch(looks) for pattern in self._patterns)


def _filters(glob: str, *, lists: bool) -> tuple[NameFilter | None, NameFilter | None]:
    """What a name must match, and what it must not."""
    globs = [glob] if glob else []
    if lists and len(several := _GLOB_IN_LIST.findall(glob)) > 1:
        globs = several if "!" in glob else [glob, *several]
    wanted = [each for each in globs if not each.startswith("!")]
    unwanted = [each[1:] for each in globs if each.startswith("!")]
    # To leave out a folder is to leave out what is in it.
    unwanted += [f"{'' if '/' in e else '**/'}{e}/**" for e in unwanted if not e.endswith("/")]
    return NameFilter(*wanted) if wanted else None, NameFilter(*unwanted) if unwanted else None


def _readings(glob: str) -> list[str]:
    names = [(name, re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", name)) for name in glob.split("/")]
    if sum(name != literal for name, literal in names) <= _MOST_BRACKETED_NAMES:
        spellings = product(*(dict.fromkeys(pair) for pair in names))
    else:
        spellings = zip(*names, strict=True)
    readings = ["/".join(spelling) for spelling in spellings]
    return list(dict.fromkeys([*readings, *map(as_it_looks, readings)]))
