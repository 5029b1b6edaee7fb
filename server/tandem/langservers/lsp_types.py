"""The subset of LSP's types that this client uses."""

from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, RootModel

from tandem.workspace.text.positions import Position
from tandem_tools.contract import Json

DiskChange = Literal["created", "changed", "deleted"]
DISK_CHANGES = {"created": 1, "changed": 2, "deleted": 3}

CAPABILITIES: Json = {
    "general": {"positionEncodings": ["utf-32", "utf-16"]},
    "workspace": {"configuration": True, "workspaceFolders": True},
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
    "cxx": "cpp",
    "ex": "elixir",
    "h": "c",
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
