"""The editor as chats use it: to change its documents, and for its settings and its own tools."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import field
from functools import partial
from pathlib import Path
from typing import Any, cast

from lsprotocol import types
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pygls.exceptions import JsonRpcException

from tandem.app.engine import Engine
from tandem.config.settings import SettingsSource
from tandem.errors import ConfigError
from tandem.frozen import Frozen
from tandem.workspace.apply.plan import CreateFile, DeleteFile, EditFile, Operation, RenameFile
from tandem.workspace.text.positions import Encoding, TextEdit, minimal_edits
from tandem_tools.contract import Json, Result, ToolError
from tandem_tools.external import ExternalTool

from ..client import Client
from ..code_actions import PinnedActions
from ..documents import Document, Documents

_DocumentChange = types.TextDocumentEdit | types.CreateFile | types.DeleteFile | types.RenameFile
_CONFIRMATION_SECONDS = 120
"""Some editors ask their user before they apply an edit."""
_SYNC_SECONDS = 2
_EXTRAS = ("events", "keep_running", "own_ui", "state", "tools")


class WorkspaceEdits:
    """Implements `workspace.editor.port.Editor`."""

    reliable = False

    def __init__(self, client: Client, documents: Documents) -> None:
        self._client, self._documents = client, documents

    @property
    def encoding(self) -> Encoding:
        return self._documents.encoding

    @property
    def operations(self) -> frozenset[str]:
        kinds = self._client.capability("workspace.workspaceEdit.resourceOperations")
        return frozenset(kinds or ())

    @property
    def atomic(self) -> bool:
        handling = self._client.capability("workspace.workspaceEdit.failureHandling")
        return handling in ("transactional", "textOnlyTransactional", "undo")

    async def apply(self, operations: Sequence[Operation]) -> bool:
        if self.operations or self._client.capability("workspace.workspaceEdit.documentChanges"):
            changes = [change for each in operations for change in _changes(each)]
            edit = types.WorkspaceEdit(document_changes=changes)
        else:
            files = (each for each in operations if isinstance(each, EditFile))
            edit = types.WorkspaceEdit({each.uri: list(map(_edit, each.edits)) for each in files})
        params = types.ApplyWorkspaceEditParams(edit, label="Tandem")
        match await self._client.attempt(types.WORKSPACE_APPLY_EDIT, params, _CONFIRMATION_SECONDS):
            case {"applied": True}:
                return True
            case _:
                return False

    async def rewrite(self, document: Document, text: str) -> None:
        edits = minimal_edits(document.text, text, self.encoding)
        await self.apply([EditFile(document.uri, document.version, edits)])


def _changes(operation: Operation) -> list[_DocumentChange]:
    match operation:
        case CreateFile(uri):
            return [types.CreateFile(uri)]
        case DeleteFile(uri, version):
            return [*_version_check(uri, version), types.DeleteFile(uri)]
        case RenameFile(uri, new_uri, version):
            return [*_version_check(uri, version), types.RenameFile(uri, new_uri)]
        case EditFile(uri, version, edits):
            document = types.OptionalVersionedTextDocumentIdentifier(uri, version)
            return [types.TextDocumentEdit(document, list(map(_edit, edits)))]


def _version_check(uri: str, version: int | None) -> list[_DocumentChange]:
    """A rename or a deletion carries no version, so an empty edit makes the editor check it."""
    return [] if version is None else _changes(EditFile(uri, version, []))


def _edit(edit: TextEdit) -> types.TextEdit:
    start = types.Position(edit.start.line, edit.start.character)
    end = types.Position(edit.end.line, edit.end.character)
    return types.TextEdit(types.Range(start, end), edit.text)


class EditorServices(Frozen):
    engine: Engine
    client: Client
    documents: Documents
    pinned: PinnedActions
    edits: WorkspaceEdits
    warned: set[str] = field(default_factory=set[str])
    """A warning that every run would repeat is shown once."""


async def rewrite(document: Document, text: str, services: EditorServices) -> None:
    """Ask the editor to set `text`, and wait for its `didChange`, which some editors delay.

    The editor may have skipped the edit, so check `document.text` afterwards.
    """
    if document.text == text:
        return
    documents = services.documents
    version, typed_at = document.version, documents.typed_at
    await services.edits.rewrite(document, text)
    await settled(
        lambda: document.version != version or documents.get(document.uri) is not document,
        _SYNC_SECONDS,
    )
    if document.text == text:
        documents.typed_at = typed_at  # that change was not the user's typing


async def settled(condition: Callable[[], object], seconds: float) -> None:
    """Wait until `condition` holds, but no longer than `seconds`."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.01)


class _Declared(BaseModel, defer_build=True):
    name: str
    description: str = ""
    input_schema: Json = Field(default={}, alias="inputSchema")


async def settings_of(client: Client, root: Path) -> list[SettingsSource]:
    options = {key: value for key, value in client.options.items() if key not in _EXTRAS}
    section: object = await client.settings(root) or {}
    if not isinstance(section, dict):
        raise ConfigError("the editor's `tandem` settings: should be an object")
    # A file from outside the workspace is a project of its own.
    workspace = client.folders()
    others = [str(each) for each in workspace if each != root] if root in workspace else []
    return [
        SettingsSource("the editor's workspace", {"folders": others}),
        SettingsSource("the editor's initialization options", _set_only(options)),
        SettingsSource("the editor's `tandem` settings", _set_only(cast(Json, section))),
    ]


def tools_of(client: Client) -> list[ExternalTool]:
    if not (declared := client.options.get("tools")):
        return []
    try:
        tools = TypeAdapter(list[_Declared]).validate_python(declared)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, ["tools", *problem["loc"]]))
        raise ConfigError(f"the editor's initialization options: {key}: {problem['msg']}") from None
    return [
        ExternalTool(
            each.name, each.description, each.input_schema, partial(_call, client, each.name)
        )
        for each in tools
    ]


async def _call(client: Client, name: str, arguments: Json) -> Result:
    try:
        answer = await client.request("tandem/callTool", {"name": name, "arguments": arguments})
    except JsonRpcException as error:
        raise ToolError(f"The editor could not run {name}: {error.message}") from error
    match answer:
        case {"text": str(text)}:
            return Result(text)
        case _:
            raise ToolError(f"The editor gave no text for {name}.")


def _set_only(values: Json) -> dict[str, Any]:
    """Editors send null for a setting that is not set."""
    return {key: value for key, value in values.items() if value is not None}
