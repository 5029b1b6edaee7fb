/** What stands around the transcript: the welcome, approvals, progress, jobs and to-dos. */

import type { Panels } from "../src/messages.ts";
import type { Approval, Job, Todo } from "../src/protocol.ts";
import { reasonIn } from "../src/wording.ts";
import { diffBlock, visible } from "./diff.ts";
import { button, element, icon, iconButton, withCode } from "./dom.ts";
import { post, pressing } from "./host.ts";

const TODO_ICONS = {
  pending: ["circle-large", "To do"],
  in_progress: ["arrow-circle-right", "In progress"],
  completed: ["pass", "Done"],
} as const;

export function welcome({ missing, project }: Pick<Panels, "missing" | "project">): HTMLElement[] {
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

export function approvalCard(approval: Approval): HTMLElement {
  const { request, message, detail, choices, call, diff } = approval;
  const who = /^Attempt \d+/.exec(message)?.[0] ?? "Tandem";
  const instead = Object.assign(element("input", ""), {
    placeholder: "Deny, and say what to do…",
    ariaLabel: "Deny, and say what to do instead",
  });
  instead.addEventListener("keydown", ({ key, isComposing }) => {
    const text = instead.value.trim();
    if (key === "Enter" && !isComposing && text) post({ type: "deny", request, text });
  });
  const answer = (choice: string, index: number) => {
    const text = instead.value.trim();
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
    element("p", "muted", ...withCode(reasonIn(message))),
    element("div", "buttons", ...buttons),
    call !== null && instead,
  );
  return Object.assign(card, { role: "alert" });
}

type Progress = Pick<Panels, "state" | "activity" | "queued" | "resumable" | "hasPlan"> & {
  waiting: boolean;
};

export function progress(now: Progress): HTMLElement[] {
  const { state, activity, queued, resumable, hasPlan, waiting } = now;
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
  if (resumable)
    rows.push(element("div", "buttons", button("secondary", pressing("resume"), "Resume")));
  if (hasPlan) {
    const go = button("primary", pressing("proceed"), "Carry it out");
    rows.push(
      element("div", "buttons plan", go, element("span", "muted", "or say what to change")),
    );
  }
  return rows;
}

export function jobList(jobs: Job[]): HTMLElement[] {
  const rows = jobs.map(({ job, command }) => {
    const acting = (action: "output" | "stop") => () => post({ type: "job", action, job });
    return element(
      "li",
      "",
      icon("loading", "Running"),
      element("span", "name", `Job ${job}`),
      Object.assign(element("span", "title", command), { title: command }),
      iconButton("output", `Show the output of job ${job}`, acting("output")),
      iconButton("stop-circle", `Stop job ${job}`, acting("stop")),
    );
  });
  return rows.length ? [element("ul", "", ...rows)] : [];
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
