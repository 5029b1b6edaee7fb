"""Changes in the editor, through `workspace/applyEdit`."""

from collections.abc import Sequence

from lsprotocol import types

from tandem.workspace.apply.plan import CreateFile, DeleteFile, EditFile, Operation, RenameFile
from tandem.workspace.text.positions import Encoding, TextEdit, minimal_edits

from ..client import Client
from ..documents import Document, Documents

_DocumentChange = types.TextDocumentEdit | types.CreateFile | types.DeleteFile | types.RenameFile
_CONFIRMATION_SECONDS = 120
"""Some editors ask their user before they apply an edit."""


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
        case DeleteFile(uri):
            return [types.DeleteFile(uri)]
        case RenameFile(uri, new_uri, version):
            # A rename carries no version, so an empty edit makes the editor check it.
            check = [] if version is None else _changes(EditFile(uri, version, []))
            return [*check, types.RenameFile(uri, new_uri)]
        case EditFile(uri, version, edits):
            document = types.OptionalVersionedTextDocumentIdentifier(uri, version)
            return [types.TextDocumentEdit(document, list(map(_edit, edits)))]


def _edit(edit: TextEdit) -> types.TextEdit:
    start = types.Position(edit.start.line, edit.start.character)
    end = types.Position(edit.end.line, edit.end.character)
    return types.TextEdit(types.Range(start, end), edit.text)
