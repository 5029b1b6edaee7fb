/** The server resolves links, and writes a drive's letter in upper case. VS Code does neither. */

import { realpath } from "node:fs/promises";
import { isAbsolute, join, relative, sep } from "node:path";
import { type Uri, workspace } from "vscode";

/** Gives an absolute path in the workspace as VS Code spells it, and any other path as it is. */
export async function editorSpelling(): Promise<(path: string) => string> {
  const folders = await Promise.all(
    (workspace.workspaceFolders ?? []).map(async ({ uri: { fsPath } }) => ({
      opened: fsPath,
      real: await realpath(fsPath).catch(() => fsPath), // it may have been deleted
    })),
  );
  return (path) => {
    for (const { opened, real } of isAbsolute(path) ? folders : []) {
      const name = relative(real, path);
      if (name.split(sep)[0] !== ".." && !isAbsolute(name)) return join(opened, name);
    }
    return path;
  };
}

/** A file's name for the model. With several folders, a relative one could be in any of them. */
export function nameForModel(uri: Uri): string {
  return (workspace.workspaceFolders?.length ?? 0) > 1 ? uri.fsPath : workspace.asRelativePath(uri);
}
