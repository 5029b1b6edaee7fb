/** The files to suggest after an `@`. */

import { type CancellationToken, workspace } from "vscode";

const SEARCHED = 200;
const SUGGESTED = 8;
const NOISE = "**/{.git,node_modules,.venv,__pycache__}/**";

export async function filesMatching(query: string, token: CancellationToken): Promise<string[]> {
  const part = query.replace(/[^/]/gu, (character) =>
    /\p{L}/u.test(character)
      ? `[${character.toLowerCase()}${character.toUpperCase()}]`
      : character.replace(/[*?[\]{},!\\]/, "?"),
  );
  const searches = [`**/*${part}*`, `**/*${part}*/**`].map((glob) =>
    workspace.findFiles(glob, NOISE, SEARCHED, token),
  );
  const several = (workspace.workspaceFolders?.length ?? 0) > 1;
  const paths = (await Promise.all(searches)).flatMap((uris) =>
    uris
      .map((uri) => (several ? uri.fsPath : workspace.asRelativePath(uri)))
      .sort((a, b) => a.length - b.length || a.localeCompare(b)),
  );
  return [...new Set(paths)].slice(0, SUGGESTED);
}
