"""The subset of LSP's types that this client uses, and a rename's edits as checked splices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, RootModel

from tandem.frozen import Frozen
from tandem.workspace.buffers import path_of
from tandem.workspace.text.file_text import FileText
from tandem.workspace.text.lines import with_lf
from tandem.workspace.text.positions import Encoding, Mapper, Position
from tandem_tools.contract import Json, Splice, ToolError

DISK_CHANGES = {"created": 1, "changed": 2, "deleted": 3}

CAPABILITIES: Json = {
    "general": {"positionEncodings": ["utf-32", "utf-16"]},
    "workspace": {"configuration": True, "workspaceFolders": True},
    "window": {"workDoneProgress": True},
    "experimental": {"serverStatusNotification": True},
    "textDocument": {
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {"dynamicRegistration": True},
        "hover": {"contentFormat": ["plaintext", "markdown"]},
        "definition": {},
        "typeDefinition": {},
        "references": {},
        "rename": {},
    },
}

# For most languages, the identifier is the suffix.
_LANGUAGES = {
    "cc": "cpp",
    "cjs": "javascript",
    "cs": "csharp",
    "cts": "typescript",
    "cxx": "cpp",
    "ex": "elixir",
    "h": "c",
    "hh": "cpp",
    "hpp": "cpp",
    "hs": "haskell",
    "js": "javascript",
    "jsx": "javascriptreact",
    "kt": "kotlin",
    "md": "markdown",
    "mjs": "javascript",
    "ml": "ocaml",
    "mts": "typescript",
    "py": "python",
    "pyi": "python",
    "rb": "ruby",
    "rs": "rust",
    "sh": "shellscript",
    "ts": "typescript",
    "tsx": "typescriptreact",
    "yml": "yaml",
}


def language_of(path: Path) -> str:
    suffix = path.suffix.removeprefix(".").lower()
    return _LANGUAGES.get(suffix, suffix)


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Range(_Message):
    start: Position
    end: Position


class Diagnostic(_Message):
    range: Range
    message: str
    severity: int | None = None


class Published(_Message):
    uri: str
    diagnostics: list[Diagnostic]
    version: int | None = None


class Pulled(_Message):
    items: list[Diagnostic] = []


class _TsPlace(_Message):
    line: int
    """Counted from 1."""


class _TsDiagnostic(_Message):
    start: _TsPlace
    text: str
    category: str


class TsReport(_Message):
    """An answer of TypeScript's own server."""

    body: list[_TsDiagnostic]

    def diagnostics(self) -> Iterator[Diagnostic]:
        for each in self.body:
            at = Position(each.start.line - 1, 0)
            severity = {"error": 1, "warning": 2}.get(each.category, 3)
            yield Diagnostic(range=Range(start=at, end=at), message=each.text, severity=severity)


class Location(_Message):
    uri: str = Field(validation_alias=AliasChoices("uri", "targetUri"))
    range: Range = Field(validation_alias=AliasChoices("range", "targetSelectionRange"))


class Locations(RootModel[list[Location] | Location | None], defer_build=True):
    def all(self) -> list[Location]:
        return [self.root] if isinstance(self.root, Location) else self.root or []


class _Markup(_Message):
    value: str


class Hover(_Message):
    contents: str | _Markup | list[str | _Markup] = ""

    def text(self) -> str:
        parts = self.contents if isinstance(self.contents, list) else [self.contents]
        return "\n".join(part if isinstance(part, str) else part.value for part in parts).strip()


class Edit(_Message):
    range: Range
    text: str = Field(alias="newText")


class DocumentChange(_Message):
    """Without a document, it creates, renames or deletes a file."""

    document: dict[str, Any] | None = Field(default=None, alias="textDocument")
    edits: list[Edit] = []


class WorkspaceEdit(_Message):
    changes: dict[str, list[Edit]] | None = None
    document_changes: list[DocumentChange] | None = Field(default=None, alias="documentChanges")


class Rewrite(Frozen):
    """What a rename does to one file."""

    name: str
    before: str
    splices: Sequence[Splice]

    @property
    def after(self) -> str | None:
        """None if the splices overlap, which the edit itself reports."""
        with suppress(ValueError):
            return FileText(self.before).spliced(self.splices).plain
        return None

    def plan(self, text: str) -> Sequence[Splice]:
        if text != self.before:
            raise ToolError(f"Nothing was renamed, since {self.name} changed meanwhile. Try again.")
        return self.splices

    def check(self, old: str, new: str) -> None:
        """Some servers work from the disk, and would overwrite staged or unsaved text."""
        # As a whole first, since a server may send only the letters that differ.
        if (after := self.after) is not None and _only_renames(self.before, after, old, new):
            return
        for splice in self.splices:
            replaced = self.before[splice.start : splice.end]
            if "\n" in replaced:
                fits = _only_renames(replaced, splice.text, old, new)
            elif replaced:  # It may write a little more, such as `{old: new}` for `{old}`.
                fits = old in replaced
            else:
                fits = old in self.before[max(splice.start - len(old), 0) : splice.end + len(old)]
            if not fits:
                raise ToolError(
                    f"Nothing was renamed: the server's edit to {self.name} would change more than"
                    " the name, as it has not seen that file's latest text. Use Edit."
                )


def _only_renames(before: str, after: str, old: str, new: str) -> bool:
    longer, shorter = sorted((old, new), key=len, reverse=True)
    before, after = (text.replace(longer, "\0").replace(shorter, "\0") for text in (before, after))
    return before == after


def edits_by_file(answer: WorkspaceEdit) -> dict[Path, list[Edit]]:
    by_uri = list((answer.changes or {}).items())
    if answer.document_changes is not None:
        by_uri = [
            ((edit.document or {}).get("uri", ""), edit.edits) for edit in answer.document_changes
        ]
    edits: dict[Path, list[Edit]] = defaultdict(list)
    for uri, some in by_uri:
        path = path_of(uri)
        if path is None:
            raise ToolError("Nothing was renamed, since that would move files. Use Move and Edit.")
        edits[path] += some
    return {path: edits[path] for path in sorted(edits) if edits[path]}


def splices_of(edits: Sequence[Edit], text: str, encoding: Encoding) -> list[Splice]:
    offset = Mapper(text, encoding).offset
    splices = (
        Splice(
            offset(edit.range.start), offset(edit.range.end), with_lf(edit.text).lstrip("\ufeff")
        )
        for edit in edits
    )
    return list(dict.fromkeys(splices))  # A file that is reached through a link may come twice.
