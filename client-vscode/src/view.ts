/** The extension's side of the chat view: it sends what has changed, and acts on what is clicked. */

import {
  CancellationTokenSource,
  commands,
  env,
  EventEmitter,
  Uri,
  type Webview,
  type WebviewView,
  type WebviewViewProvider,
} from "vscode";
import { Chat } from "./chat.ts";
import type { Chats } from "./chats.ts";
import type { Diffs } from "./diffs.ts";
import { attempt } from "./failures.ts";
import { namesOfFiles, openLink } from "./links.ts";
import { filesMatching } from "./mentions.ts";
import { BUTTONS, type FromView, type Panels, type ToView } from "./messages.ts";
import type { NextRun } from "./next.ts";
import type { Review } from "./review.ts";
import type { Runs } from "./runs.ts";
import type { Server } from "./server.ts";
import type { Unsaved } from "./unsaved.ts";
import { spending } from "./wording.ts";

export const VIEW = "tandem.chat";
const FRAME_MS = 40;

export class ChatView implements WebviewViewProvider {
  private readonly visibilityChanges = new EventEmitter<void>();
  readonly onDidChangeVisibility = this.visibilityChanges.event;
  private view: WebviewView | undefined;
  private focused = false;
  private drawn: Chat | undefined;
  private frame: NodeJS.Timeout | undefined;
  private search: CancellationTokenSource | undefined;

  constructor(
    private readonly dist: Uri,
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly runs: Runs,
    private readonly review: Review,
    private readonly diffs: Diffs,
    private readonly next: NextRun,
    private readonly unsaved: Unsaved,
  ) {
    chats.onDidChange(() => (this.frame ??= setTimeout(() => this.draw(), FRAME_MS)));
  }

  resolveWebviewView(view: WebviewView): void {
    this.view = view;
    view.webview.options = { enableScripts: true, localResourceRoots: [this.dist] };
    view.webview.html = page(view.webview, this.dist);
    view.webview.onDidReceiveMessage((message: FromView) => attempt(() => this.receive(message)));
    view.onDidChangeVisibility(() => this.visibilityChanges.fire());
    view.onDidDispose(() => {
      this.view = undefined;
      this.visibilityChanges.fire();
    });
  }

  shows(chat: Chat): boolean {
    return this.view?.visible === true && this.chats.current === chat;
  }

  /** Brings the view into sight, and leaves the keyboard where it is. */
  async reveal(): Promise<void> {
    await commands.executeCommand(`${VIEW}.focus`, { preserveFocus: true });
  }

  async focus(): Promise<void> {
    await commands.executeCommand(`${VIEW}.focus`);
    this.post({ type: "focus" });
  }

  /** When a picker closes, VS Code gives the keyboard to the editor, even if the view had it. */
  async keepingFocus(pick: () => unknown): Promise<void> {
    const { focused } = this;
    try {
      await pick();
    } finally {
      if (focused) await this.focus();
    }
  }

  private draw({ afresh } = { afresh: false }): void {
    this.frame = undefined;
    const chat = this.chats.current;
    const reset = afresh || chat !== this.drawn;
    const changes = chat?.takeChanges() ?? [];
    const items = reset ? [...(chat?.items.entries() ?? [])] : changes;
    this.drawn = chat;
    this.post({ type: "update", reset, items, panels: this.panels(chat ?? new Chat("")) });
  }

  private panels(chat: Chat): Panels {
    const { state, activity, queued, todos, verified, resumable } = chat;
    return {
      ...{ state, activity, queued, todos, verified, resumable },
      chat: chat.id,
      unsaved: this.unsaved.names,
      missing: this.server.state === "missing",
      asking: state !== "idle" && chat.questions.size > 0,
      approvals: [...chat.approvals.values()],
      files: chat.files.map(({ path, source, kind, added, removed, conflict }) => {
        return { path, source, kind, added, removed, conflict };
      }),
      spending: spending(chat),
      mode: this.next.settings?.mode ?? "",
      model: this.next.settings?.model ?? "",
    };
  }

  private async receive(message: FromView): Promise<void> {
    switch (message.type) {
      case "ready":
        this.draw({ afresh: true });
        break;
      case "send":
        if (!(await attempt(() => this.runs.send(message.text)))) {
          this.post({ type: "unsent", text: message.text });
        }
        break;
      case "button":
        if (BUTTONS.includes(message.name))
          await commands.executeCommand(`tandem.ui.${message.name}`);
        break;
      case "focused":
        this.focused = message.focused;
        break;
      case "approve":
        await this.server.command("approve", { request: message.request, choice: message.choice });
        break;
      case "file":
        await (message.action === "open"
          ? this.review.open(message.path)
          : this.review.decide(message.action, [message.path]));
        break;
      case "deny":
        await this.server.command("deny", { request: message.request, text: message.text });
        break;
      case "resolve":
        await this.review.resolve({ ...message, chat: this.chats.required().id });
        break;
      case "takeBack":
        await this.review.takeBack(this.chats.required().id, message);
        break;
      case "copy":
        await env.clipboard.writeText(message.text);
        break;
      case "checkLinks":
        this.post({
          type: "links",
          names: await namesOfFiles(this.chats.current ?? new Chat(""), message.names),
        });
        break;
      case "openLink":
        await openLink(this.diffs, this.chats.required(), message.name, message.line);
        break;
      case "findFiles":
        await this.suggest(message.query);
    }
  }

  private async suggest(query: string): Promise<void> {
    this.search?.cancel();
    const { token } = (this.search = new CancellationTokenSource());
    const paths = await filesMatching(query, this.chats.current?.files ?? [], token);
    if (!token.isCancellationRequested) this.post({ type: "files", query, paths });
  }

  private post(message: ToView): void {
    void this.view?.webview.postMessage(message);
  }
}

function page(webview: Webview, dist: Uri): string {
  const address = (name: string) => webview.asWebviewUri(Uri.joinPath(dist, name)).toString();
  const nonce = crypto.randomUUID();
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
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
