/** Starting a run, talking to one, and going back to before one. */

import { type Memento, type TextEditor, window } from "vscode";
import type { Chats } from "./chats.ts";
import { pickMoment } from "./pickers.ts";
import type { Moment, RunArgs } from "./protocol.ts";
import type { Server } from "./server.ts";
import { setting } from "./settings.ts";
import { problemsIn } from "./tools.ts";
import type { ChatView } from "./view.ts";

const MOST_PROBLEMS = 50;
const MODE_BEFORE_PLAN = "modeBeforePlan";

type Focus = Pick<RunArgs, "uri" | "range">;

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
    const sent = await this.server.command("send", { text, images, chat, new: !chat, ...focus() });
    if (!chat && sent.chat) this.chats.show(this.chats.track(sent.chat));
    else if (chat && sent.chat !== chat) await this.chats.open(sent.chat);
    this.view.post({ type: "commandAnswer", text: sent.text });
  }

  /** The message goes back into the draft. */
  async unqueue(text: string): Promise<void> {
    const { id: chat, panels } = this.chats.required();
    const images = panels.queued.find((each) => each.text === text)?.images ?? [];
    await this.server.command("unqueue", { chat, text });
    this.view.post({ type: "draft", chat, text, images });
  }

  /** Before plan mode replaces it. */
  async rememberMode(): Promise<void> {
    const mode = setting("mode");
    if (mode !== "plan") await this.memory.update(MODE_BEFORE_PLAN, mode);
  }

  /** Back to the mode from before, so that a user who wants to be asked still is. */
  async leavePlanMode(): Promise<void> {
    if (setting("mode") !== "plan") return;
    const before = this.memory.get<string>(MODE_BEFORE_PLAN);
    // No plan can be carried out in `read`, so the server asks before each change instead.
    await this.server.changeSetting("mode", before === "read" ? "ask" : before);
    await this.memory.update(MODE_BEFORE_PLAN, undefined);
  }

  /** From a command. The server decides whether the chat that is shown goes on. */
  async start(command: "run" | "ask", prompt: string, where: Focus): Promise<void> {
    const current = this.chats.current?.id;
    const started = await this.server.command(command, {
      prompt,
      current,
      new: !current,
      ...where,
    });
    await this.show(started.chat as string);
  }

  async review(): Promise<void> {
    // Without staged edits, the server chooses the chat.
    const { current } = this.chats;
    const chat = current?.panels.staged.length ? current.id : undefined;
    await this.show(((await this.server.command("review", { chat })) as { chat: string }).chat);
  }

  async show(chat: string): Promise<void> {
    const revealed = this.view.reveal();
    this.chats.show(this.chats.track(chat));
    await revealed;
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
    if (this.chats.required().isIdle) throw new Error("No run is going.");
    const text = await this.view.keepingFocus(() => input("What should Tandem know?"));
    if (text) await this.send(text);
  }

  async control(command: "pause" | "resume" | "cancel" | "proceed"): Promise<void> {
    const { id: chat, isIdle } = this.chats.required();
    await this.server.command(command, { chat });
    if (isIdle && command !== "cancel") await this.view.reveal(); // a run has started
  }

  /** Without a moment, the user picks one. A prompt that is taken back becomes the draft. */
  async rewind(given?: Moment): Promise<void> {
    const old = this.chats.required();
    const moment = given ?? (await this.view.keepingFocus(() => pickMoment(old.items)));
    if (!moment) return;
    const { chat } = await this.server.command("rewind", { chat: old.id, ...moment });
    await this.chats.open(chat);
    const prompt = old.items.find((item) => item.moment?.run === moment.run);
    if (prompt?.kind === "user" && moment.step === null) {
      this.view.post({ type: "draft", chat, text: prompt.text, images: prompt.images });
    }
    await this.view.focus();
  }
}

/** Does each piece of work once the one before it has ended, however that ended. */
export function inTurn(): <Result>(work: () => Promise<Result>) => Promise<Result> {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const done = last.then(work);
    last = Promise.allSettled([done]);
    return done;
  };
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
