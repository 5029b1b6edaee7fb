/** The files to suggest after an `@`. */

import { type CancellationToken, Uri, workspace } from "vscode";
import type { StagedFile } from "./protocol.ts";

const SEARCHED = 200;
const SUGGESTED = 8;
const NOISE = "**/{.git,node_modules,.venv,__pycache__}/**";

export async function filesMatching(
  query: string,
  staged: StagedFile[],
  token: CancellationToken,
): Promise<string[]> {
  const part = query.replace(/[^/]/gu, (character) =>
    /\p{L}/u.test(character)
      ? `[${character.toLowerCase()}${character.toUpperCase()}]`
      : character.replace(/[*?[\]{},!\\]/, "?"),
  );
  const searches = [`**/*${part}*`, `**/*${part}*/**`].map((glob) =>
    workspace.findFiles(glob, NOISE, SEARCHED, token),
  );
  const several = (workspace.workspaceFolders?.length ?? 0) > 1;
  const nameOf = (uri: Uri) => (several ? uri.fsPath : workspace.asRelativePath(uri));
  const added = staged
    .filter(({ kind }) => kind === "created" || kind === "moved")
    .map(({ uri }) => nameOf(Uri.parse(uri)))
    .filter((name) => name.toLowerCase().includes(query.toLowerCase()));
  const paths = (await Promise.all(searches)).flatMap((uris) =>
    uris.map(nameOf).sort((a, b) => a.length - b.length || a.localeCompare(b)),
  );
  return [...new Set([...added, ...paths])].slice(0, SUGGESTED);
}
