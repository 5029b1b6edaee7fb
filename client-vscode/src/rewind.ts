/** Going back to an earlier moment of the chat, which the server makes a new chat of. */

import { window } from "vscode";
import type { Chat } from "./chat.ts";
import type { Chats } from "./chats.ts";
import type { Item } from "./messages.ts";
import type { Moment } from "./protocol.ts";
import type { Server } from "./server.ts";
import type { ChatView } from "./view.ts";
import { momentName, withoutIcons } from "./wording.ts";

/** Without a moment, the user picks one. A prompt that is taken back becomes the draft. */
export async function rewind(
  server: Server,
  chats: Chats,
  view: ChatView,
  given?: Moment,
): Promise<void> {
  const old = chats.required();
  const moment = given ?? (await view.keepingFocus(() => pickMoment(old)));
  if (!moment) return;
  const rewound = await server.command("rewind", { chat: old.id, ...moment });
  (await chats.open(rewound.chat)).note("info", rewound.text);
  chats.changed();
  const prompt = old.items.all.find((item) => item.moment?.run === moment.run);
  if (prompt?.kind === "user" && moment.step === undefined) {
    const { text, images = [] } = prompt;
    view.post({ type: "draft", chat: rewound.chat, text, images });
  }
  await view.focus();
}

async function pickMoment(chat: Chat): Promise<Moment | undefined> {
  const items = chat.items.all.toReversed().flatMap((item) => {
    const { moment } = item;
    return moment
      ? [{ label: `To ${momentName(moment)}`, description: wordsOf(item), moment }]
      : [];
  });
  const placeHolder = "Rewind to where? This makes a new chat, and leaves your files alone";
  return (await window.showQuickPick(items, { placeHolder, matchOnDescription: true }))?.moment;
}

function wordsOf(item: Item): string {
  const words = item.kind === "tool" ? `${item.tool} ${item.title}` : "text" in item && item.text;
  return words ? withoutIcons(words.slice(0, 200)) : "";
}
