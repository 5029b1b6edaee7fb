/** Notifications: failures, and what needs the user while its chat is out of sight. */

import { commands, window } from "vscode";
import type { Chat, ChatChange, Chats } from "./chats.ts";
import { ProgramMissing } from "./program.ts";
import type { ApprovalRequested, DecisionItem, EndingItem } from "./protocol.ts";
import type { Server } from "./server.ts";
import type { ChatView } from "./view.ts";
import { areUnsaved, shortened, withoutLinks } from "./wording.ts";

const OPEN = "Open Chat";
const SHOW_DIFF = "Show Diff";
const SAVE = "Save All";
/** VS Code cuts a longer notification short. */
const LONGEST = 1000;
const LONGEST_NAME = 40;

export class Alerts {
  /** The ids of the approvals that have had their notification. */
  private readonly announced = new Set<string>();

  constructor(
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly view: ChatView,
  ) {}

  watch(): void {
    this.chats.onDidChangeState((change) => void attempt(() => this.announce(change)));
    this.chats.onDidChange(() => this.announceApprovals());
    this.view.onDidChangeVisibility(() => this.announceApprovals());
  }

  private async announce({ chat, before, added, takenBack }: ChatChange): Promise<void> {
    if (this.view.shows(chat)) return;
    const last = added.at(-1);
    if (last?.kind === "question" && !chat.isIdle) {
      await this.offerChat(chat, `Tandem asks: ${last.text}`);
    } else if (!chat.wasShown) {
      return; // its terminal says the rest
    } else if (takenBack) {
      await this.offerChat(chat, `${takenBack.text} ${takenBack.since}`);
    } else if (last?.kind === "decision" && added.length === 1 && chat.isIdle) {
      await this.offerWayBack(chat, last);
    } else if (last?.kind === "ending" && before.state !== "idle" && last.reason !== "cancelled") {
      await this.offerChat(chat, summary(last));
    }
  }

  private announceApprovals(): void {
    if (this.view.isOpening) return;
    for (const chat of this.chats.all.filter((each) => !this.view.shows(each))) {
      for (const approval of chat.panels.approvals) {
        if (!this.announced.has(approval.request)) void attempt(() => this.ask(chat, approval));
        this.announced.add(approval.request);
      }
    }
  }

  private async ask(
    chat: Chat,
    { request, message, detail, choices, diff }: ApprovalRequested,
  ): Promise<void> {
    const text = this.from(chat, message);
    // A notification is one line, so the message spells out a command's line breaks.
    const hasLines = detail.includes("\n") && message.includes("\\n");
    if (text.length > LONGEST || hasLines) {
      const what = hasLines ? "a command of several lines" : "something too long to show here";
      return this.offerChat(chat, `Tandem needs your approval for ${what}.`);
    }
    const picked = await window.showWarningMessage(text, ...choices, ...(diff ? [SHOW_DIFF] : []));
    if (picked === SHOW_DIFF) return this.openChat(chat);
    // No choice is no answer: VS Code also closes a notification by itself, for one that is alike.
    // A notification cannot be withdrawn. The server refuses an answer to a request that is settled.
    if (picked) await this.server.command("approve", { chat: chat.id, request, choice: picked });
  }

  /** A notification's text, which starts with a name that no other chat has. */
  private from(chat: Chat, message: string): string {
    const nameOf = ({ title }: Chat) => shortened(title, LONGEST_NAME);
    const isShared = this.chats.all.some((each) => each !== chat && nameOf(each) === nameOf(chat));
    return withoutLinks(`“${nameOf(chat)}”${isShared ? ` (${chat.id})` : ""} · ${message}`);
  }

  private async offerWayBack(
    chat: Chat,
    { action, ok, text, files, decision }: DecisionItem,
  ): Promise<void> {
    if (!ok || decision === null) return this.offerChat(chat, text);
    const unsaved = chat.panels.unsaved.filter((name) => files.includes(name));
    const offers = [action === "apply" ? "Undo" : "Restore", ...(unsaved.length ? [SAVE] : [])];
    const message = unsaved.length ? `${text} ${areUnsaved(unsaved.length)}.` : text;
    const picked = await window.showInformationMessage(this.from(chat, message), ...offers);
    const wayBack = action === "apply" ? "undo" : "restore";
    if (picked === SAVE) await commands.executeCommand("tandem.ui.saveAll");
    else if (picked) await this.server.command(wayBack, { chat: chat.id, decision });
  }

  private async offerChat(chat: Chat, message: string): Promise<void> {
    if (await window.showInformationMessage(this.from(chat, message), OPEN)) {
      await this.openChat(chat);
    }
  }

  private async openChat(chat: Chat): Promise<void> {
    await this.chats.open(chat.id);
    await this.view.focus();
  }
}

function summary({ reason, text, facts }: EndingItem): string {
  return reason === "done" ? `Tandem: ${facts}` : `Tandem stopped: ${text || facts}`;
}

/** Does the work, and shows its failure. Resolves to whether it succeeded. */
export async function attempt(work: () => unknown): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    void showFailure(error);
    return false;
  }
}

export async function showFailure(error: unknown): Promise<void> {
  const message = withoutLinks(error instanceof Error ? error.message : String(error));
  const offers = error instanceof ProgramMissing ? ["How to Install"] : [];
  if (await window.showErrorMessage(message, ...offers)) {
    await commands.executeCommand("tandem.ui.setUp");
  }
}
