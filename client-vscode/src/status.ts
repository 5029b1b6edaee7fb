/** The status bar item, and the context keys that menus depend on. */

import { commands, Disposable, StatusBarAlignment, ThemeColor, window } from "vscode";
import type { Chat, Chats } from "./chats.ts";
import type { Server } from "./server.ts";
import { counted, dollars, joined } from "./wording.ts";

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
    const runs = chats.othersAtWork.filter((each) => !each.isIdle && !each.needsUser).length;
    const jobs = chats.all.flatMap(({ panels }) => panels.jobs).length;
    item.text = joined(
      `$(${icon}) Tandem${state && `: ${state}`}`,
      runs > 0 && counted(runs, "other run"),
      jobs > 0 && counted(jobs, "job"),
      dollars(chat?.panels.usage.cost ?? null),
    );
    item.tooltip = joined("Tandem", chat?.panels.model, chat?.panels.spending);
    item.command = `tandem.ui.${waiting ? "waiting" : ON_CLICK[server.state]}`;
    item.backgroundColor = waiting ? new ThemeColor("statusBarItem.warningBackground") : undefined;
    setContext("tandem.running", !!chat && !chat.isIdle);
    setContext(
      "tandem.resumable",
      !!chat?.panels.offers.some(({ command }) => command === "resume"),
    );
    setContext("tandem.staged", !!chat?.files.length);
  }

  update();
  item.show();
  return Disposable.from(item, chats.onDidChange(update));
}

function describe(server: Server, chat: Chat | undefined): [icon: string, state: string] {
  if (server.state === "missing") return ["warning", "not installed"];
  if (server.state === "stopped") return ["circle-slash", "off"];
  const state = chat?.panels.state ?? "idle";
  if (state !== "idle") return [state === "running" ? "play" : "debug-pause", state];
  if (chat?.files.length) return ["diff", `${counted(chat.files.length, "file")} staged`];
  return ["comment-discussion", chat?.panels.unfinished ? "stopped" : ""];
}
