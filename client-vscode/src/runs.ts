/** Starting a run, and talking to one. */

import { type Memento, type TextEditor, window } from "vscode";
import type { Chats } from "./chats.ts";
import { inTurn } from "./in-turn.ts";
import type { Focus } from "./protocol.ts";
import type { Server } from "./server.ts";
import { setting } from "./settings.ts";
import { problemsIn } from "./tools.ts";
import type { ChatView } from "./view.ts";

const MOST_PROBLEMS = 50;
const MODE_BEFORE_PLAN = "modeBeforePlan";

export class Runs {
  private readonly inTurn = inTurn();

  constructor(
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly view: ChatView,
    private readonly memory: Memento,
  ) {}

  /** From the chat's input box: the server answers, steers or starts a run with it. */
  send(text: string, images: string[] = []): Promise<void> {
    // In turn, so that a quick second message steers the run that the first one starts.
    return this.inTurn(() => this.deliver(text, images));
  }

  private async deliver(text: string, images: string[]): Promise<void> {
    // The server would take no text to mean the draft on the chat's Markdown page.
    if (!text) throw new Error("An image needs some words with it. Say what Tandem should do.");
    const chat = this.chats.current?.id;
    const from = this.chats.current?.items.all.length ?? 0;
    const sent = await this.server.command("send", { text, images, chat, new: !chat, ...focus() });
    if (images.length) this.chats.track(sent.chat).attach(text, images, from);
    if (chat) this.chats.changed();
    else this.chats.show(this.chats.track(sent.chat));
  }

  /** Before plan mode replaces it. */
  async rememberMode(): Promise<void> {
    const mode = setting("mode");
    if (mode !== "plan") await this.memory.update(MODE_BEFORE_PLAN, mode);
  }

  /** First goes back to the mode from before, so that a user who wants to be asked still is. */
  async carryOutPlan(): Promise<void> {
    const chat = this.chats.required();
    if (chat.hasPlan && setting("mode") === "plan") {
      await this.server.changeSetting("mode", this.memory.get<string>(MODE_BEFORE_PLAN));
      await this.memory.update(MODE_BEFORE_PLAN, undefined);
    }
    await this.server.command("proceed", { chat: chat.id });
  }

  /** From a command. The server decides whether the chat that is shown goes on. */
  async start(command: "run" | "ask", prompt: string, where: Focus): Promise<void> {
    const current = this.chats.current?.id;
    await this.server.command(command, { prompt, current, new: !current, ...where });
  }

  async prompt(command: "run" | "ask", question: string, given?: unknown): Promise<void> {
    const where = focus();
    await this.server.start();
    const prompt =
      typeof given === "string" ? given : await this.view.keepingFocus(() => input(question));
    if (prompt) await this.start(command, prompt, where);
  }

  async editSelection(given?: unknown): Promise<void> {
    if (activeEditor()?.selection.isEmpty !== false) throw new Error("Select some code first.");
    await this.prompt("run", "How should the selection change?", given);
  }

  async fixProblems(): Promise<void> {
    const editor = activeEditor();
    if (!editor) throw new Error("Open a file first.");
    const problems = problemsIn(editor.document.uri).slice(0, MOST_PROBLEMS);
    if (!problems.length) throw new Error("This file has no errors or warnings.");
    const prompt = ["Fix these problems, which the editor reports:", ...problems].join("\n");
    await this.start("run", prompt, focus());
  }

  async steer(): Promise<void> {
    if (this.chats.required().state === "idle") throw new Error("No run is going.");
    const text = await this.view.keepingFocus(() => input("What should Tandem know?"));
    if (text) await this.send(text);
  }

  async control(command: "pause" | "resume" | "cancel"): Promise<void> {
    const chat = this.chats.required();
    await this.server.command(command, { chat: chat.id });
    if (command === "pause") chat.activity = "Pausing after this step";
    this.chats.changed();
  }
}

async function input(question: string): Promise<string | undefined> {
  const text = await window.showInputBox({
    title: "Tandem",
    placeHolder: question,
    ignoreFocusOut: true,
  });
  return text?.trim();
}

function activeEditor(): TextEditor | undefined {
  const editor = window.activeTextEditor;
  return ["file", "untitled"].includes(editor?.document.uri.scheme ?? "") ? editor : undefined;
}

function focus(): Focus {
  const editor = activeEditor();
  if (!editor) return {};
  const { start, end } = editor.selection;
  return {
    uri: editor.document.uri.toString(),
    range: {
      start: { line: start.line, character: start.character },
      end: { line: end.line, character: end.character },
    },
  };
}
