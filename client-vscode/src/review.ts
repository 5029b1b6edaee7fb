/** Looking at staged edits, and taking, dropping or taking back some or all of them. */

import { Uri, window } from "vscode";
import type { Chats } from "./chats.ts";
import type { Diffs, Side } from "./diffs.ts";
import { hunkAt } from "./hunks.ts";
import type { Decision, StagedFile } from "./protocol.ts";
import type { Server } from "./server.ts";
import { counted } from "./wording.ts";

type Verb = "apply" | "discard";

export class Review {
  constructor(
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly diffs: Diffs,
  ) {}

  /** Opens a file's diff. Without a path, the user chooses if there are several. */
  async open(path?: string): Promise<void> {
    const chat = this.chats.required();
    await this.chats.fetchStage(chat); // the user may have typed since
    const files = chat.files.filter((file) => path === undefined || file.path === path);
    if (!files.length) throw new Error("Nothing is staged.");
    const file = files.length === 1 ? files[0] : await pickFile(files);
    if (file) await this.diffs.open(chat, file);
  }

  async decide(verb: Verb | "undo", decision: Decision): Promise<void> {
    const { ok, text } = await this.server.command(verb, decision);
    if (!ok) throw new Error(text);
  }

  async decideAll(verb: Verb | "undo"): Promise<void> {
    const chat = this.chats.required();
    if (verb === "discard" && chat.files.length > 1) {
      const question = `Discard Tandem's edits to ${counted(chat.files.length, "file")}?`;
      const options = { modal: true, detail: "They cannot be brought back." };
      if (!(await window.showWarningMessage(question, options, "Discard"))) return;
    }
    await this.decide(verb, { chat: chat.id });
  }

  async decideFile(verb: Verb, uri?: Uri): Promise<void> {
    const { chat, file } = this.shown(uri);
    await this.decide(verb, { chat: chat.id, paths: [file.path] });
  }

  /** A lens gives its hunk. A menu gives the document, and means the hunk at the cursor. */
  async decideHunk(verb: Verb, given?: Decision | Uri): Promise<void> {
    if (given && !(given instanceof Uri)) return this.decide(verb, given);
    const { chat, file, side } = this.shown();
    const hunk = hunkAt(file.hunks, side, window.activeTextEditor?.selection.active.line ?? -1);
    if (!hunk) throw new Error("Put the cursor on a changed line first.");
    return this.decide(verb, { chat: chat.id, paths: [file.path], hunk: hunk.id });
  }

  private shown(uri = window.activeTextEditor?.document.uri): Side {
    const side = uri && this.diffs.sideAt(uri);
    if (!side) throw new Error("Open the diff of a staged file first.");
    return side;
  }
}

async function pickFile(files: StagedFile[]): Promise<StagedFile | undefined> {
  const items = files.map((file) => ({
    label: file.path,
    description: `+${file.added} −${file.removed}`,
    file,
  }));
  return (await window.showQuickPick(items, { placeHolder: "Open a staged file's diff" }))?.file;
}
