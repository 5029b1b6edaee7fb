/** The user's shell on a chat's staged edits. */

import { window } from "vscode";
import type { Chats } from "./chats.ts";
import { findProgram } from "./program.ts";
import { setting } from "./settings.ts";

export async function openTerminal(chats: Chats): Promise<void> {
  const chat = chats.required();
  if (!chat.isIdle) throw new Error("A run is going. Open the terminal once it has ended.");
  await chats.fetchStage(chat);
  const terminal = window.createTerminal({
    name: "Staged by Tandem",
    shellPath: await findProgram(setting("path")),
    shellArgs: ["exec", "--chat", chat.id],
    ...(chat.root && { cwd: chat.root }),
    isTransient: true,
  });
  terminal.show();
}
