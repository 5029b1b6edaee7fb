/** What to suggest in the input box: files after an `@`, and commands after a `/`. */

import { type CancellationToken, Uri, workspace } from "vscode";
import type { Suggestion } from "./messages.ts";
import type { SlashCommand, StagedFile } from "./protocol.ts";
import { joined, split } from "./wording.ts";

const SEARCHED = 200;
const SUGGESTED = 8;
const NOISE = "**/{.git,node_modules,.venv,__pycache__}/**";

export function commandsMatching(query: string, commands: SlashCommand[]): Suggestion[] {
  const place = ({ name }: SlashCommand) => name.toLowerCase().indexOf(query.toLowerCase());
  return commands
    .filter((command) => place(command) >= 0)
    .sort((a, b) => place(a) - place(b))
    .slice(0, SUGGESTED)
    .map(({ name, description, hint }) => ({
      text: name,
      name,
      detail: joined(hint, description),
    }));
}

export async function filesMatching(
  query: string,
  staged: StagedFile[],
  token: CancellationToken,
): Promise<Suggestion[]> {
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
  return [...new Set([...added, ...paths])].slice(0, SUGGESTED).map((path) => {
    const [detail, name] = split(path);
    return { text: /\s/.test(path) ? JSON.stringify(path) : path, name, detail };
  });
}
