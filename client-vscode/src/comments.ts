/** Comments on the staged side of a diff. The server keeps them, until the next prompt takes them. */

import {
  commands,
  type Comment,
  CommentMode,
  type CommentReply,
  comments,
  type CommentThread,
  CommentThreadCollapsibleState,
  Disposable,
  Range,
} from "vscode";
import type { Chat, Chats } from "./chats.ts";
import type { Server } from "./server.ts";
import { type Sides, uriOf } from "./sides.ts";

export interface Remark extends Comment {
  chat: string;
  /** As the server has queued it. */
  text: string;
}

export class Comments {
  private readonly controller = comments.createCommentController("tandem", "Tandem");
  /** By their place. One that stays is kept, so that it does not flicker or unfold again. */
  private threads = new Map<string, CommentThread>();

  constructor(
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly sides: Sides,
  ) {}

  register(): Disposable {
    this.controller.options = { prompt: "Add a comment", placeHolder: "What should change here?" };
    this.controller.commentingRangeProvider = {
      provideCommentingRanges: (document) => {
        const { uri, lineCount } = document;
        // What follows the last line break is no line to the server.
        const last = lineCount - (document.lineAt(lineCount - 1).text ? 1 : 2);
        return this.sides.at(uri)?.side === "new" && last >= 0 ? [new Range(0, 0, last, 0)] : [];
      },
    };
    return Disposable.from(
      this.controller,
      this.chats.onDidChange(() => this.show(this.chats.current)),
    );
  }

  async add({ thread, text }: CommentReply): Promise<void> {
    const found = this.sides.at(thread.uri);
    if (!found) throw new Error("This file is no longer staged.");
    const line = thread.range?.start.line ?? 0;
    await this.server.command("comment", {
      chat: found.chat.id,
      path: found.file.path,
      line,
      text,
    });
    if (!thread.comments.length) thread.dispose(); // `show` makes the one that stays
  }

  async remove({ chat, text }: Remark): Promise<void> {
    await this.server.command("unqueue", { chat, text });
  }

  async send(): Promise<void> {
    const chat = this.chats.required();
    if (!chat.panels.queued.some(({ path }) => path))
      throw new Error("There is no comment yet. Click the + beside a staged line.");
    await this.server.command("send", { chat: chat.id });
  }

  private show(chat: Chat | undefined): void {
    const wanted = new Map<string, CommentThread>();
    const remarks = new Map<CommentThread, Remark[]>();
    for (const { path, line, text } of chat?.panels.queued ?? []) {
      const file = chat?.files.find((each) => each.path === path);
      if (!chat || !file) continue;
      const uri = uriOf({ chat, file, side: "new" });
      const place = `${line} ${uri.toString()}`;
      let thread = wanted.get(place) ?? this.threads.get(place);
      if (!thread) {
        thread = this.controller.createCommentThread(uri, new Range(line, 0, line, 0), []);
        thread.canReply = false;
        thread.label = "For the next prompt";
        thread.collapsibleState = CommentThreadCollapsibleState.Expanded;
      }
      wanted.set(place, thread);
      const body = text.slice(file.path.length).replace(/^(:\d+)?: /, "");
      const author = { name: "You" };
      const remark = { chat: chat.id, text, body, author, mode: CommentMode.Preview };
      remarks.set(thread, [...(remarks.get(thread) ?? []), remark]);
    }
    for (const [place, thread] of this.threads) if (!wanted.has(place)) thread.dispose();
    const bodies = (all: readonly Comment[]) => JSON.stringify(all.map(({ body }) => body));
    for (const [thread, all] of remarks)
      if (bodies(thread.comments) !== bodies(all)) thread.comments = all;
    if (!this.threads.size !== !wanted.size)
      void commands.executeCommand("setContext", "tandem.hasComments", wanted.size > 0);
    this.threads = wanted;
  }
}
