"""The project as tools see it: the disk, under the editor's buffers, under the stage."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol


@dataclass(frozen=True)
class Splice:
    """Replaces `plain[start:end]` with `text`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Match:
    path: Path
    line: int
    """Counted from 1."""
    text: str
    column: int = 0
    """Where in `text` the match starts."""
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    count: int = 1
    """With `per_file`, the number of matches in the file."""


@dataclass(frozen=True)
class GrepOptions:
    before: int = 0
    after: int = 0
    """Lines of context."""
    multiline: bool = False
    """A match may span lines, and its `text` then has them all."""
    per_file: bool = False
    """Only the first match in each file is returned."""
    names: str | None = None
    """A glob that each file's own name must match too."""


class View(Protocol):
    """Text is plain here: decoded, no BOM, and `\\n` for every line end.

    Changes go to the stage. Failures are `ToolError`s that name the file and the cause.
    """

    @property
    def root(self) -> Path: ...

    @property
    def revision(self) -> int:
        """Grows whenever the view is known to have changed."""
        ...

    def locate(self, name: str, *, follow: bool = True, alike: bool = False) -> Path:
        """Where a path leads, with links resolved; without `follow`, all but a final link.

        With `alike`, a name that does not exist stands for the one that looks the same.
        """
        ...

    def locate_destination(self, name: str, source: Path) -> Path:
        """Where a move to `name` puts `source`. It may differ from `source` only in its case."""
        ...

    def name_of(self, path: Path) -> str:
        """A path relative to the project, or absolute if it is in none of the view's folders."""
        ...

    async def kind(self, path: Path) -> Literal["file", "folder"] | None: ...

    async def read(self, path: Path) -> str: ...

    async def guessed_encoding(self, path: Path) -> str | None:
        """The encoding that `read` takes the file to have, if that is only a guess."""
        ...

    async def read_bytes(self, path: Path) -> bytes: ...

    async def edit(self, path: Path, plan: Callable[[str], Sequence[Splice]]) -> str:
        """Make the splices that `plan` finds in the current text, and return the new text.

        `plan` runs in another thread, and may be asked again if the file changes under it.
        """
        ...

    async def write(self, path: Path, text: str, *, overwrite: bool = True) -> None: ...

    async def delete(self, path: Path) -> None: ...

    async def move(self, source: Path, destination: Path) -> None: ...

    def all_or_nothing(self, paths: Collection[Path]) -> AbstractContextManager[None]:
        """If the block raises, what it staged for `paths` is taken back."""
        ...

    async def grep(
        self,
        pattern: str,
        under: Path | None,
        glob: str | None,
        limit: int,
        options: GrepOptions = ...,
    ) -> list[Match]:
        """Matching lines, but none from ignored files or files that are kept from the model.

        Without `under`, all of the view's folders are searched.
        """
        ...

    async def glob(
        self,
        pattern: str,
        limit: int | None = None,
        *,
        under: Path | None = None,
        ignored: bool = False,
    ) -> list[Path]:
        """The files in `under`, by default in all folders. With `ignored`, those too."""
        ...
