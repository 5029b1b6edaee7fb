/** The chat view. It keeps nothing but the draft: the extension sends it what to show. */

import type { ToView } from "../src/messages.ts";
import type { Approval } from "../src/protocol.ts";
import { keepChordsOutOfText } from "./chords.ts";
import { Composer } from "./composer.ts";
import { element, region } from "./dom.ts";
import { post } from "./host.ts";
import { FileLinks } from "./links.ts";
import { approvalCard, jobList, progress, todoList, welcome } from "./panels.ts";
import { Stage, unsavedFiles } from "./stage.ts";
import { Transcript } from "./transcript.ts";

/** Within this many pixels of the end, the view follows what comes. */
const NEAR_END = 40;

const transcript = new Transcript();
const composer = new Composer();
const greeting = region(element("div", "welcome"), welcome);
const approvals = region(element("div", "stack"), (all: Approval[]) => all.map(approvalCard));
const status = region(element("div", "stack"), progress);
const todos = region(element("section", "card todos"), todoList);
const jobs = region(element("section", "card jobs"), jobList);
const unsaved = region(element("section", "card unsaved"), unsavedFiles);
const staged = new Stage();
const links = new FileLinks(transcript.node);
const spent = region(element("div", "spending"), (text: string) => [text]);
const scroller = element("main", "", greeting.node, transcript.node, approvals.node, status.node);
document.body.append(
  scroller,
  element(
    "footer",
    "",
    element("div", "panels", todos.node, jobs.node, unsaved.node, staged.node),
    composer.node,
    spent.node,
  ),
);

const isNearEnd = () =>
  scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END;
let wasNearEnd = true;
scroller.addEventListener("scroll", () => (wasNearEnd = isNearEnd()));
new ResizeObserver(() => {
  if (wasNearEnd) scroller.scrollTop = scroller.scrollHeight;
}).observe(scroller);

let linksSituation = "";

function update({ reset, items, panels }: Extract<ToView, { type: "update" }>): void {
  const following = isNearEnd();
  const { state, activity, queued, resumable, hasPlan, verdict, ignored, unstaged } = panels;
  const newlyWaiting = panels.approvals.length > approvals.node.childElementCount;
  const waiting = panels.asking || panels.approvals.length > 0;
  const focused = document.activeElement;

  const shown = transcript.length;
  if (reset) transcript.clear();
  for (const [index, item] of items) transcript.put(index, item);
  transcript.node.ariaBusy = String(state === "running" && !waiting);
  transcript.node.classList.toggle("idle", state === "idle");
  const situation = [panels.chat, state, ...panels.files.map(({ path }) => path)].join();
  if (situation !== linksSituation) links.forget();
  linksSituation = situation;
  links.update();
  greeting.node.hidden = transcript.length > 0;
  greeting.show({ missing: panels.missing, project: panels.project });
  approvals.show(panels.approvals);
  status.show({ state, activity, queued, resumable, hasPlan, waiting });
  todos.show(panels.todos);
  jobs.show(panels.jobs);
  staged.node.hidden = state !== "idle";
  staged.show({ files: state === "idle" ? panels.files : [], verdict, ignored, unstaged });
  unsaved.show(panels.unsaved);
  spent.show(panels.spending);
  composer.show(panels);

  const focusLost = !focused?.isConnected && document.activeElement === document.body;
  if (focusLost && document.hasFocus()) composer.focus();
  const spoke = items.some(
    ([index, item]) => index >= shown && (item.kind === "user" || item.kind === "decision"),
  );
  if (following || reset || spoke || newlyWaiting) scroller.scrollTop = scroller.scrollHeight;
}

window.addEventListener("message", ({ data: message }: MessageEvent<ToView>) => {
  switch (message.type) {
    case "update":
      update(message);
      break;
    case "suggestions":
      composer.suggestions.offer(message.query, message.suggestions);
      break;
    case "links":
      links.update(message.names);
      break;
    case "draft":
      composer.restore(message.chat, message.text, message.images);
      break;
    case "focus":
      composer.focus();
      // The first button is the one that denies.
      if (message.on === "request") approvals.node.querySelector("button")?.focus();
  }
});
window.addEventListener("blur", () => post({ type: "focused", focused: false }));
window.addEventListener("focus", () => {
  post({ type: "focused", focused: true });
  if (document.activeElement === document.body) composer.focus();
});
if (document.hasFocus()) composer.focus();
keepChordsOutOfText();
post({ type: "focused", focused: document.hasFocus() });
post({ type: "ready" });
