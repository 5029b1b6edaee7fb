/** Names in the chat: those to suggest after an `@` or a `/`, and those in a reply that are links. */

import { realpath, stat } from "node:fs/promises";
import { resolve, sep } from "node:path";
import { type CancellationToken, commands, Range, Uri, workspace } from "vscode";
import type { Chat } from "./chats.ts";
import type { Diffs } from "./diffs.ts";
import type { Suggestion } from "./messages.ts";
import { projectOf } from "./next.ts";
import { editorSpelling, nameForModel } from "./paths.ts";
import type { SlashCommand, StagedFile } from "./protocol.ts";
import type { Server } from "./server.ts";
import { joined, split } from "./wording.ts";

const SEARCHED = 200;
const SUGGESTED = 50;
const NOISE = "**/{.git,node_modules,.venv,__pycache__}/**";

export function commandsMatching(query: string, commands: SlashCommand[]): Suggestion[] {
  const place = ({ name }: SlashCommand) => name.toLowerCase().indexOf(query.toLowerCase());
  return commands
    .filter((command) => place(command) >= 0)
    .sort((a, b) => place(a) - place(b))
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
  const added = staged
    .filter(({ kind }) => kind === "created" || kind === "moved")
    .map(({ uri }) => nameForModel(Uri.parse(uri)))
    .filter((name) => name.toLowerCase().includes(query.toLowerCase()));
  const paths = (await Promise.all(searches)).flatMap((uris) =>
    uris.map(nameForModel).sort((a, b) => a.length - b.length || a.localeCompare(b)),
  );
  return [...new Set([...added, ...paths])].slice(0, SUGGESTED).map((path) => {
    const [detail, name] = split(path);
    return { text: /\s/.test(path) ? JSON.stringify(path) : path, name, detail };
  });
}

/** Those of the names that may be links: staged files, and files in the workspace. */
export async function namesOfFiles(server: Server, chat: Chat, names: string[]): Promise<string[]> {
  const [spell, project] = await Promise.all([editorSpelling(), chatsProject(server, chat)]);
  const found = await Promise.all(
    names.map(spell).map(async (name) => staged(chat, name) ?? (await inWorkspace(name, project))),
  );
  return names.filter((_, index) => found[index]);
}

/** A staged file opens as its diff, since the model's line numbers are those of the staged text. */
export async function openLink(
  server: Server,
  diffs: Diffs,
  chat: Chat,
  name: string,
  line = 1,
): Promise<void> {
  const top = Math.max(line - 1, 0);
  const path = (await editorSpelling())(name);
  const file = staged(chat, path);
  if (file) return diffs.open(chat, file, top);
  const uri = await inWorkspace(path, await chatsProject(server, chat));
  if (!uri) throw new Error(`${name} is not a file in this workspace.`);
  await commands.executeCommand("vscode.open", uri, { selection: new Range(top, 0, top, 0) });
}

function staged(chat: Chat, name: string): StagedFile | undefined {
  const plain = name.replace(/^\.\//, "");
  return chat.files.find(({ path, uri }) => plain === path || plain === Uri.parse(uri).fsPath);
}

/** The model's names are relative to the chat's project, which need not be the first folder. */
async function chatsProject(server: Server, { id }: Chat): Promise<string | undefined> {
  if (!id) return undefined;
  // A broken setting is reported when a run starts.
  return server.request("settings", { chat: id }).then(projectOf, () => undefined);
}

async function inWorkspace(name: string, project: string | undefined): Promise<Uri | undefined> {
  for (const { uri } of workspace.workspaceFolders ?? []) {
    const path = resolve(project ?? uri.fsPath, name);
    // Checked before the disk is touched too: on Windows, looking at a path can contact a server.
    if (!path.startsWith(uri.fsPath + sep)) continue;
    try {
      const inside = (await realpath(path)).startsWith((await realpath(uri.fsPath)) + sep);
      if (inside && (await stat(path)).isFile()) return Uri.file(path);
    } catch {
      continue; // it is not in this folder
    }
  }
  return undefined;
}
