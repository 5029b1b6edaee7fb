/** What a file's name in the model's text may open: a staged file, or a file in the workspace. */

import { realpath, stat } from "node:fs/promises";
import { resolve, sep } from "node:path";
import { commands, Range, Uri, workspace } from "vscode";
import type { Chat } from "./chat.ts";
import type { Diffs } from "./diffs.ts";
import { editorSpelling } from "./paths.ts";
import type { StagedFile } from "./protocol.ts";

export async function namesOfFiles(chat: Chat, names: string[]): Promise<string[]> {
  const spell = await editorSpelling();
  const found = await Promise.all(
    names.map(spell).map(async (name) => staged(chat, name) ?? (await inWorkspace(name))),
  );
  return names.filter((_, index) => found[index]);
}

/** A staged file opens as its diff, since the model's line numbers are those of the staged text. */
export async function openLink(diffs: Diffs, chat: Chat, name: string, line = 1): Promise<void> {
  const top = Math.max(line - 1, 0);
  const path = (await editorSpelling())(name);
  const file = staged(chat, path);
  if (file) return diffs.open(chat, file, top);
  const uri = await inWorkspace(path);
  if (!uri) throw new Error(`${name} is not a file in this workspace.`);
  await commands.executeCommand("vscode.open", uri, { selection: new Range(top, 0, top, 0) });
}

function staged(chat: Chat, name: string): StagedFile | undefined {
  const plain = name.replace(/^\.\//, "");
  return chat.files.find(({ path, uri }) => plain === path || plain === Uri.parse(uri).fsPath);
}

async function inWorkspace(name: string): Promise<Uri | undefined> {
  for (const { uri } of workspace.workspaceFolders ?? []) {
    const path = resolve(uri.fsPath, name);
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
