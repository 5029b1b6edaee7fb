"""What applying needs from an editor."""

from collections.abc import Sequence
from typing import Protocol

from tandem.frozen import Frozen

from ..text.positions import Encoding, TextEdit


class EditFile(Frozen):
    uri: str
    version: int | None
    """None for a file that is not open."""
    edits: list[TextEdit]


class CreateFile(Frozen):
    uri: str


class DeleteFile(Frozen):
    uri: str


class RenameFile(Frozen):
    uri: str
    new_uri: str
    version: int | None
    """Of the open file, for the edits that follow under its new name."""


Operation = EditFile | CreateFile | DeleteFile | RenameFile


class Editor(Protocol):
    @property
    def encoding(self) -> Encoding: ...

    @property
    def operations(self) -> frozenset[str]:
        """The resource operations that it advertises: create, delete, rename."""
        ...

    @property
    def atomic(self) -> bool:
        """Whether it applies several documents in one request properly."""
        ...

    @property
    def reliable(self) -> bool:
        """Whether it has made every edit for which it reports success."""
        ...

    async def apply(self, operations: Sequence[Operation]) -> bool:
        """Whether the editor reports success. False on any error."""
        ...
