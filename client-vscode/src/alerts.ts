/** Notifications, for what needs the user while its chat is out of sight. */

import { commands, window } from "vscode";
import type { Chat } from "./chat.ts";
import type { Chats } from "./chats.ts";
import { attempt } from "./failures.ts";
import type { Approval, ChatEvent, Decided, Ending } from "./protocol.ts";
import type { Review } from "./review.ts";
import type { Server } from "./server.ts";
import type { ChatView } from "./view.ts";
import { areUnsaved, counted, withoutLinks } from "./wording.ts";

const OPEN = "Open Chat";
const SHOW_DIFF = "Show Diff";
const SAVE = "Save All";
/** VS Code cuts a longer notification short. */
const LONGEST = 1000;

export class Alerts {
  private readonly announced = new WeakSet<Approval>();
  private revealing = false;

  constructor(
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly view: ChatView,
    private readonly review: Review,
  ) {}

  watch(): void {
    this.server.onEvent((event) => void attempt(() => this.hear(event)));
    this.chats.onDidChange(() => this.announceApprovals());
    this.view.onDidChangeVisibility(() => this.announceApprovals());
  }

  private async hear(event: ChatEvent): Promise<void> {
    const chat = this.chats.get(event.chat);
    if (!chat || this.view.shows(chat)) return;
    if (event.type === "question") {
      await this.offerChat(chat, `Tandem asks: ${event.text}`);
    } else if (event.type === "decision" && chat.state === "idle") {
      await this.offerWayBack(chat, event);
    } else if (event.type === "run_started" && !event.parent) {
      this.revealing = true;
      await this.view.reveal().finally(() => (this.revealing = false));
      this.announceApprovals();
    } else if (event.type === "run_ended" && !event.parent && event.reason !== "cancelled") {
      await this.offerChat(chat, summary(event));
    }
  }

  private announceApprovals(): void {
    if (this.revealing) return;
    for (const chat of this.chats.all.filter((each) => !this.view.shows(each))) {
      for (const approval of chat.approvals.values()) {
        if (!this.announced.has(approval)) void attempt(() => this.ask(chat, approval));
        this.announced.add(approval);
      }
    }
  }

  private async ask(chat: Chat, { request, message, choices, diff }: Approval): Promise<void> {
    const text = withoutLinks(message);
    if (text.length > LONGEST) {
      return this.offerChat(
        chat,
        "Tandem needs your approval for something too long to show here.",
      );
    }
    const picked = await window.showWarningMessage(text, ...choices, ...(diff ? [SHOW_DIFF] : []));
    if (picked === SHOW_DIFF) return this.openChat(chat);
    // Dismissing it denies, unless the user has gone to the chat to decide there.
    const dismissed = chat.approvals.has(request) && !this.view.shows(chat);
    const choice = picked ?? (dismissed ? choices[0] : undefined);
    // A notification cannot be withdrawn. The server refuses an answer to a request that is settled.
    if (choice) await this.server.command("approve", { request, choice });
  }

  private async offerWayBack(
    chat: Chat,
    { action, ok, text, unsaved, decision = null }: Decided,
  ): Promise<void> {
    if (!ok || decision === null) return this.offerChat(chat, text);
    const offers = [action === "apply" ? "Undo" : "Restore", ...(unsaved.length ? [SAVE] : [])];
    const message = unsaved.length ? `${text} ${areUnsaved(unsaved.length)}.` : text;
    const picked = await window.showInformationMessage(withoutLinks(message), ...offers);
    if (picked === SAVE) await commands.executeCommand("tandem.ui.saveAll");
    else if (picked) await this.review.takeBack(chat.id, { action, decision });
  }

  private async offerChat(chat: Chat, message: string): Promise<void> {
    if (await window.showInformationMessage(withoutLinks(message), OPEN)) {
      await this.openChat(chat);
    }
  }

  private async openChat(chat: Chat): Promise<void> {
    this.chats.show(this.chats.get(chat.id));
    await this.view.focus();
  }
}

function summary({ reason, changed, applied, text }: Ending): string {
  if (reason !== "done") return `Tandem stopped: ${text}`;
  if (!changed.length) return "Tandem has answered.";
  return `Tandem ${applied ? "applied" : "staged"} edits to ${counted(changed.length, "file")}.`;
}
