/**
 * The server's edits, as one workspace edit. In LSP a new file is created empty and then edited,
 * which would leave it empty on disk until it is saved. VS Code can create it with its text.
 */

import { Range, Uri, workspace, WorkspaceEdit } from "vscode";
import {
  type ApplyWorkspaceEditParams,
  CreateFile,
  DeleteFile,
  RenameFile,
  TextDocumentEdit,
  TextEdit,
} from "vscode-languageclient/node";

export function createsFiles({ edit }: ApplyWorkspaceEditParams): boolean {
  return edit.documentChanges?.some((change) => CreateFile.is(change)) ?? false;
}

export async function applyWithNewFiles({
  edit,
}: ApplyWorkspaceEditParams): Promise<{ applied: boolean }> {
  const changes = edit.documentChanges ?? [];
  const edited = changes.filter((change) => TextDocumentEdit.is(change));
  if (edited.some(isStale)) return { applied: false };
  const editsByUri = new Map(
    edited.map(({ textDocument, edits }) => [
      textDocument.uri,
      edits.filter((each) => TextEdit.is(each)),
    ]),
  );

  const whole = new WorkspaceEdit();
  for (const change of changes) {
    if (CreateFile.is(change)) {
      const text = editsByUri
        .get(change.uri)
        ?.map((each) => each.newText)
        .join("");
      editsByUri.delete(change.uri);
      whole.createFile(Uri.parse(change.uri), { contents: new TextEncoder().encode(text) });
    } else if (RenameFile.is(change)) {
      whole.renameFile(Uri.parse(change.oldUri), Uri.parse(change.newUri));
    } else if (DeleteFile.is(change)) {
      whole.deleteFile(Uri.parse(change.uri));
    } else if (TextDocumentEdit.is(change)) {
      const { uri } = change.textDocument;
      for (const {
        range: { start, end },
        newText,
      } of editsByUri.get(uri) ?? []) {
        whole.replace(
          Uri.parse(uri),
          new Range(start.line, start.character, end.line, end.character),
          newText,
        );
      }
    }
  }
  return { applied: await workspace.applyEdit(whole) };
}

function isStale({ textDocument: { uri, version } }: TextDocumentEdit): boolean {
  const address = Uri.parse(uri).toString();
  const open = workspace.textDocuments.find((document) => document.uri.toString() === address);
  return version !== null && open !== undefined && open.version !== version;
}
