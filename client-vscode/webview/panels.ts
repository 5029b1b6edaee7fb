/** What stands around the transcript: the welcome, approvals, progress, jobs and to-dos. */

import type { OtherChat, Surroundings } from "../src/messages.ts";
import type { ApprovalRequested, Panels, Queued, Todo } from "../src/protocol.ts";
import {
  button,
  diffBlock,
  element,
  icon,
  iconButton,
  thumbnail,
  visible,
  withCode,
} from "./dom.ts";
import { post, pressing, savedDraft, saveDraft, taking } from "./host.ts";

const TODO_ICONS = {
  pending: ["circle-large", "To do"],
  in_progress: ["arrow-circle-right", "In progress"],
  completed: ["pass", "Done"],
} as const;

export function welcome({
  missing,
  project,
}: Pick<Surroundings, "missing" | "project">): HTMLElement[] {
  if (missing) {
    return [
      icon("plug"),
      element("h1", "", "Tandem is not installed"),
      element("p", "", "This extension needs the tandem program, and found none that works."),
      button("primary", pressing("setUp"), "How to Install"),
    ];
  }
  return [
    icon("comment-discussion"),
    element("h1", "", "Work in tandem"),
    element("p", "", "Describe a change, or ask about the code. Edits are staged for your review."),
    ...(project ? [element("p", "project", `Project: ${project}`)] : []),
    element(
      "p",
      "",
      button("link", pressing("setKey"), "Set API key"),
      " · ",
      button("link", pressing("setUp"), "Get started"),
    ),
  ];
}

export function approvalCard(approval: ApprovalRequested): HTMLElement {
  const { request, message, detail, choices, call, diff, reason, of_attempt } = approval;
  const who = of_attempt ? `Attempt ${of_attempt}` : "Tandem";
  const instead = Object.assign(element("input", ""), {
    placeholder: "Deny, and say what to do…",
    ariaLabel: "Deny, and say what to do instead",
    value: savedDraft(request),
  });
  instead.addEventListener("input", () => saveDraft(request, instead.value));
  instead.addEventListener("keydown", ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing && instead.value.trim()) answer("", 0);
  });
  const answer = (choice: string, index: number) => {
    const text = instead.value.trim();
    saveDraft(request, "");
    post(
      index === 0 && text ? { type: "deny", request, text } : { type: "approve", request, choice },
    );
  };
  const buttons = choices.map((choice, index) =>
    button(index === 1 ? "primary" : "secondary", () => answer(choice, index), choice),
  );
  const card = element(
    "div",
    "card approval",
    element("h2", "", icon("shield"), `${who} needs your approval`),
    element("pre", "", visible(detail)),
    !!diff && diffBlock(diff),
    element("p", "muted", ...withCode(reason || message)),
    element("div", "buttons", ...buttons),
    call !== null && instead,
  );
  return Object.assign(card, { role: "alert" });
}

type Progress = Pick<Panels, "state" | "activity" | "queued" | "offers"> & {
  waiting: boolean;
  /** The run failed before any model had answered, which is most often for want of a key. */
  unanswered: boolean;
};

export function progress(now: Progress): HTMLElement[] {
  const { state, activity, queued, offers, waiting, unanswered } = now;
  const rows = queued.map((each) => queuedRow(each, state));
  if (state === "paused") {
    rows.push(element("div", "notice", icon("debug-pause"), "Paused"));
  } else if (state === "pausing" || (state === "running" && !waiting)) {
    const doing = state === "pausing" ? "Pausing after this step" : activity;
    rows.push(element("div", "notice", icon("loading"), element("span", "", `${doing}…`)));
  }
  for (const offer of offers) {
    if (offer.command === "resume") {
      const key = unanswered && button("link", pressing("setKey"), "Set API key");
      rows.push(element("div", "buttons", button("secondary", taking(offer), offer.label), key));
    } else if (offer.command === "proceed") {
      const go = button("primary", taking(offer), offer.label);
      const hint = element("span", "muted", "or say what to change");
      rows.push(element("div", "buttons plan", go, hint));
    }
  }
  return rows;
}

function queuedRow({ text, images, held }: Queued, state: Panels["state"]): HTMLElement {
  const takeBack = button("link", () => post({ type: "unqueue", text }), "Take back");
  const when = held
    ? "Runs after this run"
    : `Goes in ${state === "idle" ? "with the next run" : "at the next step"}`;
  return element(
    "div",
    "user queued",
    element("div", "images", ...images.map(thumbnail)),
    text,
    element("small", "", `${when} · `, takeBack),
  );
}

/** What a `/command` has answered. It is no part of the chat, and goes with the next message. */
export function commandAnswer(text: string): HTMLElement[] {
  return text
    ? [Object.assign(element("pre", "answer", text), { role: "status", tabIndex: 0 })]
    : [];
}

export function otherChats(others: OtherChat[]): HTMLElement[] {
  const rows = others.map(({ chat, title, doing }) => {
    const face = [
      icon("comment-discussion"),
      element("span", "title", title),
      element("span", "name", doing),
    ];
    const open = button("flat file", () => post({ type: "openChat", chat }), ...face);
    return element("li", "", Object.assign(open, { title: `Open the chat: ${title}` }));
  });
  return rows.length ? [element("ul", "", ...rows)] : [];
}

export function jobList({ jobs, previews }: Pick<Panels, "jobs" | "previews">): HTMLElement[] {
  const rows = jobs.flatMap(({ job, command }) => {
    const acting = (action: "output" | "stop") => () => post({ type: "job", action, job });
    const row = element(
      "li",
      "",
      icon("loading", "Running"),
      element("span", "name", `Job ${job}`),
      Object.assign(element("span", "title", command), { title: command }),
      iconButton("output", `Show the output of job ${job}`, acting("output")),
      iconButton("stop-circle", `Stop job ${job}`, acting("stop")),
    );
    return [row, ...previews.filter((each) => each.job === job).map(({ url }) => previewRow(url))];
  });
  return rows.length ? [element("ul", "", ...rows)] : [];
}

function previewRow(url: string): HTMLElement {
  const opening = (beside: boolean) => () => post({ type: "preview", url, beside });
  return element(
    "li",
    "",
    icon("globe"),
    element("span", "title", button("link", opening(false), url)),
    iconButton("open-preview", `Open ${url} beside the code`, opening(true)),
  );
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
