/** The extension's side of the chat view: it sends the page what has changed. */

import {
  commands,
  EventEmitter,
  Uri,
  type Webview,
  type WebviewView,
  type WebviewViewProvider,
  workspace,
} from "vscode";
import { Chat, type Chats } from "./chats.ts";
import type { Action, FromView, Item, OtherChat, Surroundings, ToView } from "./messages.ts";
import type { NextRun } from "./next.ts";
import type { Server } from "./server.ts";
import { counted, joined } from "./wording.ts";

export const VIEW = "tandem.chat";
const FRAME_MS = 40;

export class ChatView implements WebviewViewProvider {
  private readonly visibilityChanges = new EventEmitter<void>();
  private readonly actions = new EventEmitter<Action>();
  readonly onAction = this.actions.event;
  readonly onDidChangeVisibility = this.visibilityChanges.event;
  /** It has been asked to come into sight, and has yet to. */
  isOpening = false;
  private view: WebviewView | undefined;
  /** What waits for the page to load. Undefined once it has. */
  private held: ToView[] | undefined = [];
  private focused = false;
  private drawn = { id: "", items: [] as Item[] };
  private frame: NodeJS.Timeout | undefined;

  constructor(
    private readonly dist: Uri,
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly next: NextRun,
  ) {
    chats.onDidChange(() => (this.frame ??= setTimeout(() => this.draw(), FRAME_MS)));
  }

  resolveWebviewView(view: WebviewView): void {
    this.view = view;
    view.webview.options = { enableScripts: true, localResourceRoots: [this.dist] };
    view.webview.html = page(view.webview, this.dist);
    view.webview.onDidReceiveMessage((message: FromView) => this.receive(message));
    view.onDidChangeVisibility(() => this.visibilityChanges.fire());
    view.onDidDispose(() => {
      this.view = undefined;
      this.held = [];
      this.visibilityChanges.fire();
    });
  }

  shows(chat: Chat): boolean {
    return this.view?.visible === true && this.chats.current === chat;
  }

  /** Brings the view into sight, and leaves the keyboard where it is. */
  async reveal(): Promise<void> {
    this.isOpening = true;
    try {
      await commands.executeCommand(`${VIEW}.focus`, { preserveFocus: true });
    } finally {
      this.isOpening = false;
      this.visibilityChanges.fire();
    }
  }

  /** `request` is the approval that waits, if there is one. */
  async focus(on: "input" | "request" = "input"): Promise<void> {
    await commands.executeCommand(`${VIEW}.focus`);
    this.draw();
    this.post({ type: "focus", on });
  }

  post(message: ToView): void {
    if (!this.held) void this.view?.webview.postMessage(message);
    else if (message.type !== "update") this.held.push(message); // a new page is drawn afresh
  }

  /** When a picker closes, VS Code gives the keyboard to the editor, even if the view had it. */
  async keepingFocus<Picked>(pick: () => Thenable<Picked>): Promise<Picked> {
    const { focused } = this;
    try {
      return await pick();
    } finally {
      if (focused) await this.focus();
    }
  }

  /** An item that has changed is a new object, so only those are sent. */
  private draw({ afresh } = { afresh: false }): void {
    clearTimeout(this.frame);
    this.frame = undefined;
    const chat = this.chats.current ?? new Chat("");
    const { id, items } = this.drawn;
    const reset = afresh || chat.id !== id || chat.items.length < items.length;
    const changed = [...chat.items.entries()].filter(([at, item]) => reset || item !== items[at]);
    this.drawn = { id: chat.id, items: [...chat.items] };
    const around = this.surroundings(chat);
    this.post({ type: "update", reset, items: changed, panels: chat.panels, around });
  }

  private surroundings({ files, ignored }: Chat): Surroundings {
    return {
      missing: this.server.state === "missing",
      project: this.next.project,
      next: this.next.settings,
      files: files.map(({ path, source, kind, added, removed, conflict, old_form, new_form }) => {
        return { path, source, kind, added, removed, conflict, old_form, new_form };
      }),
      ignored,
      unsaved: this.chats.unsaved.map(({ uri }) => workspace.asRelativePath(uri)),
      others: this.chats.othersAtWork.map(described),
    };
  }

  private receive(message: FromView): void {
    if (message.type === "ready") this.loaded();
    else if (message.type === "focused") this.focused = message.focused;
    else this.actions.fire(message);
  }

  private loaded(): void {
    const { held = [] } = this;
    this.held = undefined;
    this.draw({ afresh: true });
    for (const message of held) this.post(message);
  }
}

function described({ id, title, panels, isIdle, needsUser }: Chat): OtherChat {
  const run = needsUser ? "needs you" : !isIdle && panels.state;
  const jobs = panels.jobs.length > 0 && counted(panels.jobs.length, "job");
  return { chat: id, title, doing: joined(run, jobs) };
}

function page(webview: Webview, dist: Uri): string {
  const address = (name: string) => webview.asWebviewUri(Uri.joinPath(dist, name)).toString();
  const nonce = crypto.randomUUID();
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    "img-src data:", // for pasted images
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8">
        <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
        <title>Tandem</title>
        <link rel="stylesheet" href="${address("style.css")}">
      </head>
      <body><script nonce="${nonce}" src="${address("main.js")}"></script></body>
    </html>`;
}
