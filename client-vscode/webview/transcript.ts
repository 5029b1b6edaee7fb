/** The chat's messages, tool calls and notices. */

import type { DecisionItem, Item, NoticeItem, QuestionItem, ToolItem } from "../src/messages.ts";
import type { Moment } from "../src/protocol.ts";
import { momentName } from "../src/wording.ts";
import { attemptCards } from "./attempts.ts";
import { diffBlock } from "./diff.ts";
import { button, element, icon, iconButton, withCode } from "./dom.ts";
import { post, pressing } from "./host.ts";
import { thumbnail } from "./images.ts";
import { markdown } from "./markdown.ts";

const STATUSES = {
  running: ["loading", "Running"],
  ok: ["check", "Succeeded"],
  failed: ["close", "Failed"],
  unknown: ["circle-slash", "Did not finish"],
} as const;

export class Transcript {
  readonly node = Object.assign(element("div", "transcript"), { role: "log", ariaLabel: "Chat" });
  private rows: HTMLElement[] = [];

  get length(): number {
    return this.rows.length;
  }

  clear(): void {
    this.rows = [];
    this.node.replaceChildren();
  }

  put(index: number, item: Item): void {
    const old = this.rows[index];
    const content = contentOf(item);
    const row = element(
      "div",
      `row ${item.kind}-row`,
      content,
      item.moment && rewindButton(item.moment),
    );
    row.hidden = (item.kind === "reply" || item.kind === "reasoning") && !item.text;
    this.rows[index] = row;
    if (!old) {
      this.node.append(row);
      return;
    }
    const focused = old.contains(document.activeElement);
    content.toggleAttribute("open", !!old.firstElementChild?.hasAttribute("open"));
    old.replaceWith(row);
    if (focused) row.querySelector("summary")?.focus();
  }
}

function contentOf(item: Item): HTMLElement {
  switch (item.kind) {
    case "user":
      return element(
        "div",
        "user",
        element("div", "images", ...(item.images ?? []).map(thumbnail)),
        item.text,
      );
    case "reply":
      return element("div", "reply", markdown(item.text));
    case "reasoning":
      return reasoningRow(item.text);
    case "diskDiff":
      return diskDiffRow(item.text);
    case "question":
      return questionCard(item);
    case "attempts":
      return attemptCards(item);
    case "notice":
      return noticeRow(item);
    case "decision":
      return decisionRow(item);
    case "tool":
      return toolRow(item);
  }
}

/** Tab passes over these, since the keyboard has the Rewind command. */
function rewindButton(moment: Moment): HTMLElement {
  const label = `Rewind to ${momentName(moment)}`;
  const made = iconButton("debug-step-back", label, () => post({ type: "rewind", moment }));
  made.classList.add("rewind");
  return Object.assign(made, { tabIndex: -1 });
}

function reasoningRow(text: string): HTMLElement {
  const gist = text.trimStart().slice(0, 120).split("\n")[0]?.replaceAll("**", "");
  const summary = element(
    "summary",
    "",
    icon("lightbulb"),
    element("span", "name", "Reasoning"),
    element("span", "title", gist),
    icon("chevron-right"),
  );
  const made = element("details", "reasoning", summary);
  // It is drawn again with each piece, so its Markdown is parsed only while it is unfolded.
  made.addEventListener("toggle", () => made.append(markdown(text)), { once: true });
  return made;
}

function diskDiffRow(diff: string): HTMLElement {
  const name = element("span", "name", "Already on the disk");
  const summary = element("summary", "", icon("diff"), name, icon("chevron-right"));
  return Object.assign(element("details", "tool on-disk", summary, diffBlock(diff)), {
    open: true,
  });
}

function questionCard({ question, text, options }: QuestionItem): HTMLElement {
  const choices = options.map((option, index) =>
    button(
      "secondary",
      () => post({ type: "answer", question, text: option }),
      element("span", "muted", `${index + 1}`),
      " ",
      option,
    ),
  );
  return element(
    "div",
    "card question",
    element("h2", "", icon("question"), "Tandem asks"),
    markdown(text),
    ...choices,
  );
}

function noticeRow({ level, text, job }: NoticeItem): HTMLElement {
  const keyless = level === "error" && /\bkey\b|API_KEY/i.test(text);
  const remedy = keyless && element("p", "", button("link", pressing("setKey"), "Set API key"));
  const output =
    job && button("link", () => post({ type: "job", action: "output", job }), "Output");
  return element(
    "div",
    `notice ${level}`,
    icon(level),
    element("div", "", ...withCode(text), " ", remedy, output),
  );
}

function decisionRow({ action, ok, text, files, decision, reversible }: DecisionItem): HTMLElement {
  const verb = action === "apply" ? "Undo" : "Restore";
  const label = `${verb} the edits to ${files.join(", ")}`;
  const wayBack = button("link way-back", () => post({ type: "takeBack", action, decision }), verb);
  Object.assign(wayBack, { title: label, ariaLabel: label });
  const name = ok
    ? { apply: "check", discard: "trash", undo: "discard", restore: "history" }[action]
    : "warning";
  const words = element(
    "div",
    "",
    element("span", "", ...withCode(text)),
    " ",
    reversible && wayBack,
  );
  return element("div", `notice decision${ok ? "" : " warning"}`, icon(name), words);
}

function toolRow({ tool, title, status, nested, output, ms }: ToolItem): HTMLElement {
  const [name, label] = STATUSES[status];
  const summary = element(
    "summary",
    "",
    icon(name, label),
    element("span", "name", tool),
    element("span", "title", title),
    ms !== undefined && ms >= 1000 && element("span", "took", `${(ms / 1000).toFixed(1)} s`),
    icon("chevron-right"),
  );
  const body = Object.assign(element("pre", "", output ?? label), { tabIndex: 0 });
  return element("details", `tool ${status}${nested ? " nested" : ""}`, summary, body);
}
