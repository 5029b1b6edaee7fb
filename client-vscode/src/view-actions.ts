/** Does what the user asks for in the chat view. */

import { CancellationTokenSource, commands, env, Uri, ViewColumn } from "vscode";
import { attempt } from "./alerts.ts";
import { Chat, type Chats } from "./chats.ts";
import type { Diffs } from "./diffs.ts";
import { showJobOutput } from "./job-output.ts";
import { type Action, BUTTONS } from "./messages.ts";
import { commandsMatching, filesMatching, namesOfFiles, openLink } from "./names.ts";
import type { NextRun } from "./next.ts";
import type { Review } from "./review.ts";
import type { Runs } from "./runs.ts";
import type { Server } from "./server.ts";
import type { ChatView } from "./view.ts";

export class ViewActions {
  private search: CancellationTokenSource | undefined;

  constructor(
    private readonly view: ChatView,
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly runs: Runs,
    private readonly review: Review,
    private readonly diffs: Diffs,
    private readonly next: NextRun,
  ) {}

  watch(): void {
    this.view.onAction((message) => void attempt(() => this.act(message)));
  }

  private get chat(): string {
    return this.chats.required().id;
  }

  private async act(message: Action): Promise<unknown> {
    const { server, chats, review, view } = this;
    switch (message.type) {
      case "send":
        return this.runs.sendDraft(message.text, message.images);
      case "button":
        return (
          BUTTONS.includes(message.name) && commands.executeCommand(`tandem.ui.${message.name}`)
        );
      case "approve":
        return server.command("approve", {
          chat: this.chat,
          request: message.request,
          choice: message.choice,
        });
      case "deny":
        return server.command("deny", {
          chat: this.chat,
          request: message.request,
          text: message.text,
        });
      case "answer":
        return server.command("answer", {
          chat: this.chat,
          question: message.question,
          text: message.text,
        });
      case "file":
        return message.action === "open"
          ? review.open(message.path)
          : review.decide(message.action, [message.path]);
      case "undoFile":
        return server.command("undo", { chat: this.chat, paths: [message.path] });
      case "resolve":
        return review.resolve({ ...message, chat: this.chat });
      case "offer":
        return review.take(message.offer);
      case "openChat":
        return chats.open(message.chat);
      case "unqueue":
        return this.runs.unqueue(message.text);
      case "rewind":
        return this.runs.rewind(message.moment);
      case "job":
        return message.action === "stop"
          ? server.command("stop", { chat: this.chat, job: message.job })
          : showJobOutput(this.chat, message.job);
      case "preview":
        return this.preview(message.url, message.beside);
      case "copy":
        return env.clipboard.writeText(message.text);
      case "checkLinks": {
        const names = await namesOfFiles(server, chats.current ?? new Chat(""), message.names);
        view.post({ type: "links", names });
        return;
      }
      case "openLink":
        return openLink(server, this.diffs, chats.required(), message.name, message.line);
      case "suggest":
        return this.suggest(message.query);
    }
  }

  private async preview(url: string, beside: boolean): Promise<unknown> {
    if (!this.chats.required().panels.previews.some((each) => each.url === url)) return;
    if (!beside) return env.openExternal(Uri.parse(url));
    // In a remote window, this forwards the port.
    const reachable = await env.asExternalUri(Uri.parse(url));
    const place = { viewColumn: ViewColumn.Beside };
    return commands.executeCommand("simpleBrowser.api.open", reachable, place);
  }

  private async suggest(query: string): Promise<void> {
    this.search?.cancel();
    const { token } = (this.search = new CancellationTokenSource());
    const typed = query.slice(1);
    // A failure here would be shown for every key. It is reported when the message is sent.
    const listed = () =>
      this.server.request("commands", { ...this.next.where, builtin: true }).catch(() => []);
    const suggestions = query.startsWith("/")
      ? commandsMatching(typed, await listed())
      : await filesMatching(typed, this.chats.current?.files ?? [], token);
    if (!token.isCancellationRequested) this.view.post({ type: "suggestions", query, suggestions });
  }
}
