/** Starting a run, talking to one, and going back to before one. */

import { type Memento, type TextEditor, window } from "vscode";
import { attempt } from "./alerts.ts";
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

/** A chat's messages go in turn, so that a quick second one steers the run that the first starts. */
interface Outbox {
  /** Empty until a message has begun the chat. */
  chat: string;
  inTurn: ReturnType<typeof inTurn>;
}

export class Runs {
  private readonly outboxes = new Map<string, Outbox>();
  /** What was typed for each question and then refused, to be offered again. */
  private readonly refused = new Map<string, string>();

  constructor(
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly view: ChatView,
    private readonly memory: Memento,
  ) {}

  /** From the chat's input box. A message that is refused goes back into its chat's draft. */
  async sendDraft(text: string, images: string[]): Promise<void> {
    const outbox = this.outbox();
    if (!(await attempt(() => this.send(outbox, text, images)))) {
      this.view.post({ type: "draft", chat: outbox.chat, text, images });
    }
  }

  /** That of the chat that is shown. */
  private outbox(): Outbox {
    const chat = this.chats.current?.id ?? "";
    const outbox = this.outboxes.get(chat) ?? { chat, inTurn: inTurn() };
    this.outboxes.set(chat, outbox);
    return outbox;
  }

  /** The server answers, steers or starts a run with it. */
  private async send(outbox: Outbox, text: string, images: string[] = []): Promise<void> {
    // The server would take no text to mean the draft on the chat's Markdown page.
    if (!text) throw new Error("An image needs some words with it. Say what Tandem should do.");
    const editor = activeEditor();
    // The server would quote all of an untitled buffer, which may be a mere scratch pad.
    const where = editor?.document.isUntitled && editor.selection.isEmpty ? {} : focus();
    await outbox.inTurn(async () => {
      const { chat } = outbox;
      const to = chat ? { chat } : { new: true };
      const sent = await this.server.command("send", { text, images, ...to, ...where });
      if (!chat && sent.chat) {
        outbox.chat = sent.chat;
        this.outboxes.set(sent.chat, outbox).delete("");
        this.chats.track(sent.chat).wasShown = true;
      }
      if ((this.chats.current?.id ?? "") !== chat) return; // the user has gone to another chat
      if (!chat && sent.chat) {
        this.view.post({ type: "begun", chat: sent.chat });
        this.chats.show(this.chats.track(sent.chat));
      } else if (sent.chat !== chat) {
        await this.chats.open(sent.chat);
      }
      this.view.post({ type: "commandAnswer", text: sent.text });
    });
  }

  /** The message goes back into the draft. */
  async unqueue(text: string): Promise<void> {
    const { id: chat, panels } = this.chats.required();
    const images = panels.queued.find((each) => each.text === text)?.images ?? [];
    await this.server.command("unqueue", { chat, text });
    this.view.post({ type: "draft", chat, text, images });
  }

  /** Whenever it may have changed, since plan mode can replace it in Settings too. */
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
  }

  /** From a command. The server decides whether the chat that is shown goes on. */
  async start(command: "run" | "ask", prompt: string, where: Focus): Promise<void> {
    const fields = { prompt, ...this.server.fromShownChat, ...where };
    await this.show((await this.server.command(command, fields)).chat as string);
  }

  /** As a message, since `tandem.review` would choose a chat and a project of its own. */
  async review(): Promise<void> {
    await Promise.all([this.view.reveal(), this.send(this.outbox(), "/code-review")]);
  }

  async show(chat: string): Promise<void> {
    const revealed = this.view.reveal();
    this.chats.show(this.chats.track(chat));
    await revealed;
  }

  async prompt(command: "run" | "ask", question: string, given?: unknown): Promise<void> {
    const where = focus();
    await this.server.start();
    const start = (prompt: string) => this.start(command, prompt, where);
    if (typeof given !== "string") await this.askFor(question, start);
    else if (given) await start(given);
  }

  /** A refused text is not made a draft: sent from there, an Ask could change files. */
  private async askFor(question: string, use: (text: string) => Promise<void>): Promise<void> {
    const text = await this.view.keepingFocus(() => input(question, this.refused.get(question)));
    if (!text) return;
    this.refused.delete(question);
    await use(text).catch((error: unknown) => {
      this.refused.set(question, text);
      throw error;
    });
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
    const outbox = this.outbox();
    await this.askFor("What should Tandem know?", (text) => this.send(outbox, text));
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

async function input(question: string, value = ""): Promise<string | undefined> {
  const text = await window.showInputBox({
    title: "Tandem",
    placeHolder: question,
    value,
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
