/** The chat view. It keeps nothing but the draft: the extension sends it what to show. */

import type { ToView, Update } from "../src/messages.ts";
import { spending } from "../src/wording.ts";
import { Composer, keepChordsOutOfText } from "./composer.ts";
import { element, keyedList, region } from "./dom.ts";
import { post } from "./host.ts";
import { FileLinks } from "./markdown.ts";
import {
  approvalCard,
  commandAnswer,
  jobList,
  otherChats,
  progress,
  todoList,
  welcome,
} from "./panels.ts";
import { Stage, unsavedFiles } from "./stage.ts";
import { Transcript } from "./transcript.ts";

/** Within this many pixels of the end, the view follows what comes. */
const NEAR_END = 40;

const transcript = new Transcript();
const composer = new Composer();
const greeting = region(element("div", "welcome"), welcome);
const approvals = keyedList(element("div", "stack"), approvalCard, ({ request }) => request);
const status = region(element("div", "stack"), progress);
const todos = region(element("section", "card todos"), todoList);
const jobs = region(element("section", "card jobs"), jobList);
const others = region(element("section", "card others"), otherChats);
const answer = region(element("div", "stack"), commandAnswer);
const unsaved = region(element("section", "card unsaved"), unsavedFiles);
const staged = new Stage();
const links = new FileLinks(transcript.node);
const spent = region(element("div", "spending"), (text: string) => [text]);
const scroller = element(
  "main",
  "",
  greeting.node,
  transcript.node,
  answer.node,
  approvals.node,
  status.node,
);
document.body.append(
  scroller,
  element(
    "footer",
    "",
    element("div", "panels", others.node, todos.node, jobs.node, unsaved.node, staged.node),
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

/** While a button of the mouse is down, nothing may move under it. */
let isHeld = false;
scroller.addEventListener("pointerdown", () => (isHeld = true));
window.addEventListener("pointerup", () => (isHeld = false));
window.addEventListener("pointermove", ({ buttons }) => (isHeld &&= buttons > 0));

let linksSituation = "";

function update({ reset, items, panels, around }: Update): void {
  const following = isNearEnd() && !isHeld;
  const { state, activity, queued, offers, verdict, unstaged } = panels;
  const { files, ignored, missing, project } = around;
  const newlyWaiting = panels.approvals.length > approvals.node.childElementCount;
  const waiting = panels.questions.length + panels.approvals.length > 0;
  const focused = document.activeElement;

  const shown = transcript.length;
  if (reset) {
    transcript.clear();
    answer.show("");
  }
  for (const [index, item] of items) transcript.put(index, item);
  transcript.node.ariaBusy = String(state === "running" && !waiting);
  transcript.node.classList.toggle("idle", state === "idle");
  const situation = [panels.chat, state, ...files.map(({ path }) => path)].join();
  if (situation !== linksSituation) links.forget();
  linksSituation = situation;
  links.update();
  greeting.node.hidden = transcript.length > 0;
  greeting.show({ missing, project });
  approvals.show(panels.approvals);
  const unanswered = transcript.endsInError && !panels.model_calls;
  status.show({ state, activity, queued, offers, waiting, unanswered });
  others.show(around.others);
  todos.show(panels.todos);
  jobs.show({ jobs: panels.jobs, previews: panels.previews });
  staged.node.hidden = state !== "idle";
  staged.show({ files: state === "idle" ? files : [], verdict, ignored, unstaged, offers });
  unsaved.show(around.unsaved);
  spent.show(spending(panels.usage));
  composer.show(panels, around);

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
    case "commandAnswer":
      answer.show(message.text);
      scroller.scrollTop = scroller.scrollHeight;
      break;
    case "links":
      links.update(message.names);
      break;
    case "begun":
      composer.begin(message.chat);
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
