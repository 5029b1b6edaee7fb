"""What skills, commands and agents share: one Markdown file each, and a name that is unique."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from .files import Reader, Unusable
from .findings import Finding, short_name
from .front_matter import Document, parse


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def path(self) -> Path: ...

    @property
    def remarks(self) -> tuple[str, ...]:
        """What of the file is not in force."""
        ...


T = TypeVar("T", bound=Named)


class NotOne(Unusable):
    """The file is something else, such as a README among the agents."""


class NamedFiles(Generic[T]):
    """The first file to take a name keeps it."""

    def __init__(self, kind: str, root: Path) -> None:
        self._kind, self._root = kind, root
        self.by_name: dict[str, T] = {}
        self.findings: list[Finding] = []

    def add(
        self,
        folder: Path,
        files: Iterable[Path],
        reader: Reader,
        make: Callable[[Path, Document], T],
    ) -> None:
        try:
            for file in files:
                try:
                    self._keep(make(file, parse(reader.text(file))))
                except Unusable as error:
                    status = "unused" if isinstance(error, NotOne) else "problem"
                    self.findings.append(Finding(status, file, f"not loaded: {error}"))
        except Unusable as error:
            self.findings.append(Finding("problem", folder, f"not loaded in full: {error}"))

    def _keep(self, item: T) -> None:
        first = self.by_name.setdefault(item.name, item)
        if first is item:
            self.findings.append(Finding("used", item.path, f"{self._kind} {item.name}"))
            self.findings += [Finding("unused", item.path, remark) for remark in item.remarks]
        elif first.path.resolve() != item.path.resolve():
            why = f"hidden by {short_name(first.path, self._root)}, which has the same name"
            self.findings.append(Finding("unused", item.path, why))


def ignored_fields(document: Document, known: Iterable[str]) -> tuple[str, ...]:
    others = document.others(known)
    return (f"front matter that Tandem does not act on: {', '.join(others)}",) if others else ()
