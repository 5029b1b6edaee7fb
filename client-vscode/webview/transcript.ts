/** The chat's messages, tool calls and notices. */

import type { DecisionItem, Item, NoticeItem, ToolItem } from "../src/messages.ts";
import { button, element, icon } from "./dom.ts";
import { post, pressing } from "./host.ts";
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
    const row = (this.rows[index] = rowFor(item));
    if (!old) {
      this.node.append(row);
      return;
    }
    const focused = old.contains(document.activeElement);
    row.toggleAttribute("open", old.hasAttribute("open"));
    old.replaceWith(row);
    if (focused) row.querySelector("summary")?.focus();
  }
}

function rowFor(item: Item): HTMLElement {
  switch (item.kind) {
    case "user":
      return element("div", "user", item.text);
    case "reply":
      return Object.assign(element("div", "reply", markdown(item.text)), { hidden: !item.text });
    case "question":
      return element(
        "div",
        "card question",
        element("h2", "", icon("question"), "Tandem asks"),
        markdown(item.text),
      );
    case "notice":
      return noticeRow(item);
    case "decision":
      return decisionRow(item);
    case "tool":
      return toolRow(item);
  }
}

function noticeRow({ level, text }: NoticeItem): HTMLElement {
  const keyless = level === "error" && /\bkey\b|API_KEY/i.test(text);
  const remedy = keyless && element("p", "", button("link", pressing("setKey"), "Set API key"));
  return element("div", `notice ${level}`, icon(level), element("div", "", text, remedy));
}

function decisionRow({ action, ok, text, files, decision, reversible }: DecisionItem): HTMLElement {
  const verb = action === "apply" ? "Undo" : "Restore";
  const label = `${verb} the edits to ${files.join(", ")}`;
  const wayBack = button("link way-back", () => post({ type: "takeBack", action, decision }), verb);
  Object.assign(wayBack, { title: label, ariaLabel: label });
  const name = ok
    ? { apply: "check", discard: "trash", undo: "discard", restore: "history" }[action]
    : "warning";
  const words = element("div", "", element("span", "", text), " ", reversible && wayBack);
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
