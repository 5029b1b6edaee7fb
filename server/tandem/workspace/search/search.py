"""Finding files and lines in the view."""

import asyncio
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

from tandem_tools.contract import Match, ToolError

from ..disk.files import FileState
from ..stage import Stage
from ..text.file_text import FileText
from . import ripgrep
from .gitignore import IGNORE_FILE, Ignores
from .globs import compile_glob
from .regex_limits import check_size

T = TypeVar("T")

_SECONDS_A_MATCH = 2.0
_PREFILTER_CHARACTERS = 200_000
"""A text up to this size is first searched whole, which rules out most files in one call."""
_LEADING_FOLDERS = re.compile(r"(?:[^/*?\[{\\]+/)*")
# These can match a line by itself and yet fail, or crawl, on the text around it.
_NEEDS_LONE_LINE = re.compile(r"\(\?(?![i:])|\[\^|\\[AZzDW]|[*+?}]\+")


class Search:
    """One search. Its work is done in a thread, which stops when the search is cancelled."""

    def __init__(
        self,
        root: Path,
        stage: Stage,
        layered: Collection[Path],
        state_of: Callable[[Path], FileState | None],
        may_read: Callable[[Path], bool],
    ) -> None:
        """`layered` are the staged or open paths, whose text may differ from the disk."""
        self._root = root
        self._stage = stage
        self._layered = layered
        self._state_of = state_of
        self._may_read = may_read
        self._cancelled = threading.Event()

    async def glob(self, pattern: str, limit: int | None) -> list[Path]:
        pattern = re.sub(f"^{re.escape(self._root.as_posix())}/", "./", pattern)
        if pattern.startswith(("/", "~/")) or ".." in pattern.split("/"):
            raise ToolError(f"Glob looks only inside the project, {self._root}.")
        wanted = _glob(pattern)
        leading = _LEADING_FOLDERS.match(pattern.removeprefix("./"))
        start = leading[0] if leading else ""

        def find() -> Iterator[Path]:
            ignores = Ignores(self._root, self._stage)
            names = {*self._walk(ignores, "", toward=start), *self._layered_in(ignores)}
            for name in sorted(filter(wanted.fullmatch, names)):
                path = self._root / name
                exists = path not in self._layered or self._state_of(path)
                if exists and self._may_read(path):
                    yield path

        return await self._collect(find(), limit)

    async def grep_file(self, pattern: str, path: Path, limit: int) -> list[Match]:
        """A file named in the call has been authorized already, so it is not filtered."""
        _check(pattern)
        return await self._collect(self._matches(pattern, [path], lambda _: True), limit)

    async def grep_folder(
        self, pattern: str, folder: Path, glob: str | None, limit: int
    ) -> list[Match]:
        _check(pattern)
        wanted = _glob(glob.removeprefix("!")) if glob else None
        unwanted = bool(glob and glob.startswith("!"))
        rules_staged = any(change.path.name == IGNORE_FILE for change in self._stage)
        listed = None if rules_staged else await ripgrep.candidates(pattern, folder, glob)

        def paths() -> Iterator[Path]:
            ignores, start = self._scope(folder)
            prefix = start and f"{start}/"
            found = self._walk(ignores, start) if listed is None else (prefix + n for n in listed)
            for name in sorted({*found, *self._layered_in(ignores)}):
                if not name.startswith(prefix) or ignores.hides(name):
                    continue
                spellings = (name, name.removeprefix(prefix))
                if wanted is None or any(map(wanted.fullmatch, spellings)) != unwanted:
                    yield ignores.top / name

        return await self._collect(self._matches(pattern, paths(), self._may_read), limit)

    async def _collect(self, found: Iterator[T], limit: int | None) -> list[T]:
        try:
            return await asyncio.to_thread(list, islice(found, limit))
        finally:
            self._cancelled.set()

    def _scope(self, folder: Path) -> tuple[Ignores, str]:
        """A folder's ignore rules and its relative name. The folder itself is never ignored."""
        if self._root in folder.parents:
            ignores = Ignores(self._root, self._stage)
            name = folder.relative_to(self._root).as_posix()
            if not ignores.ignores(name, folder=True):
                return ignores, name
        return Ignores(folder, self._stage), ""

    def _walk(self, ignores: Ignores, start: str, toward: str = "") -> Iterator[str]:
        ahead = [start]
        while ahead and not self._cancelled.is_set():
            for name, entry in ignores.children(ahead.pop()):
                if entry.is_dir(follow_symlinks=False):
                    if name.startswith(toward) or toward.startswith(f"{name}/"):
                        ahead.append(name)
                elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
                    yield name

    def _layered_in(self, ignores: Ignores) -> Iterator[str]:
        for path in self._layered:
            if ignores.top in path.parents:
                name = path.relative_to(ignores.top).as_posix()
                if not ignores.hides(name):
                    yield name

    def _matches(
        self, pattern: str, paths: Iterable[Path], may_read: Callable[[Path], bool]
    ) -> Iterator[Match]:
        import regex  # unlike `re`, it can time out, and lets other threads run meanwhile

        try:
            # Not cached, or many large patterns would add up.
            search = regex.compile(pattern, regex.MULTILINE, cache_pattern=False).search
        except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
            raise ToolError(f"The pattern is not a valid regular expression: {error}") from None
        prefilters = not _NEEDS_LONE_LINE.search(pattern)

        def found_in(text: str) -> "regex.Match[str] | None":
            return search(text, timeout=_SECONDS_A_MATCH, concurrent=True)

        for path in paths:
            if self._cancelled.is_set():
                return
            text = self._searchable(path) if may_read(path) else ""
            try:
                if text and (not prefilters or len(text) > _PREFILTER_CHARACTERS or found_in(text)):
                    for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
                        if not self._cancelled.is_set() and (found := found_in(line)):
                            yield Match(path, number, line, found.start())
            except (TimeoutError, MemoryError):
                raise ToolError(
                    "The pattern takes too long to match. Simplify it: avoid nested repeats."
                ) from None

    def _searchable(self, path: Path) -> str:
        state = self._state_of(path)
        if state is None or state.link:
            return ""
        text = FileText.decode(state.data, path)
        # As for rg, UTF-16 counts as text only with its mark.
        binary = "\0" in text.raw or (text.codec.wide and not text.codec.bom)
        return "" if binary else text.plain


def _check(pattern: str) -> None:
    try:
        check_size(pattern)
    except ValueError as error:
        raise ToolError(str(error)) from None


def _glob(pattern: str) -> re.Pattern[str]:
    try:
        return compile_glob(pattern)
    except ValueError as error:
        raise ToolError(f"The glob is not valid: {error}.") from None
