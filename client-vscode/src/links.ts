/** What a file's name in the model's text may open: a staged file, or a file in the workspace. */

import { realpath, stat } from "node:fs/promises";
import { resolve, sep } from "node:path";
import { commands, Range, Uri, workspace } from "vscode";
import type { Chat } from "./chat.ts";
import type { Diffs } from "./diffs.ts";
import { projectOf } from "./next.ts";
import { editorSpelling } from "./paths.ts";
import type { StagedFile } from "./protocol.ts";
import type { Server } from "./server.ts";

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
