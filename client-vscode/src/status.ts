/** The status bar item, and the context keys that menus depend on. */

import { commands, Disposable, StatusBarAlignment, ThemeColor, window } from "vscode";
import type { Chat } from "./chat.ts";
import type { Chats } from "./chats.ts";
import type { Server } from "./server.ts";
import { counted, dollars, joined, spending } from "./wording.ts";

const ON_CLICK = { missing: "setUp", stopped: "restart", running: "chat" };

export function showStatus(server: Server, chats: Chats): Disposable {
  const item = window.createStatusBarItem("status", StatusBarAlignment.Right);
  item.name = "Tandem";
  const context = new Map<string, boolean>();

  function setContext(key: string, value: boolean): void {
    if (context.get(key) !== value) void commands.executeCommand("setContext", key, value);
    context.set(key, value);
  }

  function update(): void {
    const chat = chats.current;
    const waiting = chats.all.some((each) => each.needsUser);
    const [icon, state] = waiting ? ["bell", "needs you"] : describe(server, chat);
    item.text = joined(`$(${icon}) Tandem${state && `: ${state}`}`, dollars(chat?.cost ?? null));
    item.tooltip = joined("Tandem", chat?.model, chat && spending(chat));
    item.command = `tandem.ui.${waiting ? "waiting" : ON_CLICK[server.state]}`;
    item.backgroundColor = waiting ? new ThemeColor("statusBarItem.warningBackground") : undefined;
    setContext("tandem.running", !!chat && chat.state !== "idle");
    setContext("tandem.resumable", !!chat?.resumable);
    setContext("tandem.staged", !!chat?.files.length);
  }

  update();
  item.show();
  return Disposable.from(item, chats.onDidChange(update));
}

function describe(server: Server, chat: Chat | undefined): [icon: string, state: string] {
  if (server.state === "missing") return ["warning", "not installed"];
  if (server.state === "stopped") return ["circle-slash", "off"];
  if (chat?.state === "running") return ["play", "running"];
  if (chat?.state === "paused") return ["debug-pause", "paused"];
  if (chat?.files.length) return ["diff", `${counted(chat.files.length, "file")} staged`];
  return ["comment-discussion", chat?.unfinished ? "stopped" : ""];
}
