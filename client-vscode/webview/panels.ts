/** What stands around the transcript: the welcome, approvals, to-dos and the staged files. */

import type { FileRow, Panels } from "../src/messages.ts";
import type { Approval, Todo } from "../src/protocol.ts";
import { button, element, icon, iconButton } from "./dom.ts";
import { post, pressing } from "./host.ts";

const BECAUSE = " — asked because ";
const TODO_ICONS = {
  pending: ["circle-large", "To do"],
  in_progress: ["arrow-circle-right", "In progress"],
  completed: ["pass", "Done"],
} as const;

export function welcome({ missing }: { missing: boolean }): HTMLElement[] {
  if (missing) {
    return [
      icon("plug"),
      element("h1", "", "Tandem is not installed"),
      element("p", "", "This extension needs the tandem program, and could not find it."),
      button("primary", pressing("setUp"), "How to Install"),
    ];
  }
  return [
    icon("comment-discussion"),
    element("h1", "", "Work in tandem"),
    element("p", "", "Describe a change, or ask about the code. Edits are staged for your review."),
    element(
      "p",
      "",
      button("link", pressing("setKey"), "Set API key"),
      " · ",
      button("link", pressing("setUp"), "Get started"),
    ),
  ];
}

export function approvalCard({ request, message, detail, choices }: Approval): HTMLElement {
  // The message of a call's approval repeats the detail, before its reason.
  const cut = message.lastIndexOf(BECAUSE);
  const reason = cut < 0 ? message : `Asked because ${message.slice(cut + BECAUSE.length)}.`;
  const buttons = choices.map((choice, index) =>
    button(
      index === 1 ? "primary" : "secondary",
      () => post({ type: "approve", request, choice }),
      choice,
    ),
  );
  const card = element(
    "div",
    "card approval",
    element("h2", "", icon("shield"), "Tandem needs your approval"),
    element("pre", "", visible(detail)),
    element("p", "muted", reason),
    element("div", "buttons", ...buttons),
  );
  return Object.assign(card, { role: "alert" });
}

/** Characters that show nothing, or reorder the rest, are spelled out. */
function visible(text: string): string {
  return text.replace(
    /(?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16) ?? ""}}`,
  );
}

type Progress = Pick<Panels, "state" | "activity" | "queued" | "resumable" | "undoable"> & {
  waiting: boolean;
};

export function progress({
  state,
  activity,
  queued,
  resumable,
  undoable,
  waiting,
}: Progress): HTMLElement[] {
  const rows = queued.map((text) =>
    element(
      "div",
      "user queued",
      text,
      element(
        "small",
        "",
        `Goes in ${state === "idle" ? "with the next run" : "at the next step"}`,
      ),
    ),
  );
  if (state === "paused") rows.push(element("div", "notice", icon("debug-pause"), "Paused"));
  if (state === "running" && !waiting) {
    rows.push(element("div", "notice", icon("loading"), element("span", "", `${activity}…`)));
  }
  const offers = [
    resumable && button("secondary", pressing("resume"), "Resume"),
    undoable && button("secondary", pressing("undo"), "Undo"),
  ];
  return offers.some(Boolean) ? [...rows, element("div", "buttons", ...offers)] : rows;
}

export function todoList(todos: Todo[]): HTMLElement[] {
  if (!todos.length) return [];
  const done = todos.filter((todo) => todo.status === "completed").length;
  const rows = todos.map(({ content, status }) => {
    const [name, label] = TODO_ICONS[status];
    return element("li", status, icon(name, label), element("span", "", content));
  });
  const count = element("span", "muted", `${done} of ${todos.length}`);
  const summary = element("summary", "", icon("chevron-right"), element("h2", "", "To do"), count);
  return [
    Object.assign(element("details", "", summary, element("ul", "", ...rows)), {
      open: done < todos.length,
    }),
  ];
}

export function stage({ files, verified }: Pick<Panels, "files" | "verified">): HTMLElement[] {
  if (!files.length) return [];
  const [style, name, words] =
    verified === null
      ? ["muted", "circle-large", "Not verified"]
      : verified
        ? ["passed", "pass", "Verified"]
        : ["failed", "error", "Failed verification"];
  return [
    element(
      "header",
      "",
      element("h2", "", `${files.length} ${files.length === 1 ? "file" : "files"} staged`),
      element("span", `verdict ${style}`, icon(name), words),
    ),
    element("ul", "", ...files.map(fileRow)),
    element(
      "div",
      "buttons",
      button("primary", pressing("apply"), "Apply All"),
      button("secondary", pressing("discard"), "Discard All"),
    ),
  ];
}

function fileRow({ path, source, kind, added, removed, conflict }: FileRow): HTMLElement {
  const acting = (action: "open" | "apply" | "discard") => () =>
    post({ type: "file", action, path });
  const slash = path.lastIndexOf("/");
  const open = button(
    "flat file",
    acting("open"),
    conflict
      ? icon("warning", "Conflicts with your changes")
      : icon(
          {
            created: "diff-added",
            modified: "diff-modified",
            deleted: "diff-removed",
            moved: "diff-renamed",
          }[kind],
          kind,
        ),
    element("span", "name", source !== null && `${source} → `, path.slice(slash + 1)),
    element("span", "title", path.slice(0, Math.max(slash, 0))),
    added > 0 && element("span", "added", `+${added}`),
    removed > 0 && element("span", "removed", `−${removed}`),
  );
  return element(
    "li",
    "",
    Object.assign(open, { title: `Open the diff of ${path}` }),
    iconButton("check", `Apply ${path}`, acting("apply")),
    iconButton("discard", `Discard ${path}`, acting("discard")),
  );
}
