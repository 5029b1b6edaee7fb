/** The chat view. It keeps nothing but the draft: the extension sends it what to show. */

import type { ToView } from "../src/messages.ts";
import type { Approval } from "../src/protocol.ts";
import { Composer } from "./composer.ts";
import { element, region } from "./dom.ts";
import { post } from "./host.ts";
import { approvalCard, progress, stage, todoList, welcome } from "./panels.ts";
import { Transcript } from "./transcript.ts";

/** Within this many pixels of the end, the view follows what comes. */
const NEAR_END = 40;

const transcript = new Transcript();
const composer = new Composer();
const greeting = region(element("div", "welcome"), welcome);
const approvals = region(element("div", "stack"), (all: Approval[]) => all.map(approvalCard));
const status = region(element("div", "stack"), progress);
const todos = region(element("section", "card todos"), todoList);
const staged = region(element("section", "card stage"), stage);
const spent = region(element("div", "spending"), (text: string) => [text]);
const scroller = element("main", "", greeting.node, transcript.node, approvals.node, status.node);
document.body.append(
  scroller,
  element("footer", "", todos.node, staged.node, composer.node, spent.node),
);

function update({ reset, items, panels }: Extract<ToView, { type: "update" }>): void {
  const following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END;
  const { state, activity, queued, resumable, undoable, verified } = panels;
  const newlyWaiting = panels.approvals.length > approvals.node.childElementCount;
  const waiting = panels.asking || panels.approvals.length > 0;
  const focused = document.activeElement;

  if (reset) transcript.clear();
  for (const [index, item] of items) transcript.put(index, item);
  transcript.node.ariaBusy = String(state === "running" && !waiting);
  greeting.node.hidden = !transcript.empty;
  greeting.show({ missing: panels.missing });
  approvals.show(panels.approvals);
  status.show({ state, activity, queued, resumable, undoable, waiting });
  todos.show(panels.todos);
  staged.show({ files: state === "idle" ? panels.files : [], verified });
  spent.show(panels.spending);
  composer.show(panels);

  const focusLost = !focused?.isConnected && document.activeElement === document.body;
  if (focusLost && document.hasFocus()) composer.focus();
  const spoke = items.some(([, item]) => item.kind === "user");
  if (following || reset || spoke || newlyWaiting) scroller.scrollTop = scroller.scrollHeight;
}

window.addEventListener("message", ({ data: message }: MessageEvent<ToView>) => {
  switch (message.type) {
    case "update":
      update(message);
      break;
    case "files":
      composer.mentions.offer(message.query, message.paths);
      break;
    case "unsent":
      composer.restore(message.text);
      break;
    case "focus":
      composer.focus();
  }
});
window.addEventListener("focus", () => {
  if (document.activeElement === document.body) composer.focus();
});
if (document.hasFocus()) composer.focus();
post({ type: "ready" });
