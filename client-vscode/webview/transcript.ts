/** The chat's items: messages, tool calls, notices, decisions and attempts. */

import type { Item } from "../src/messages.ts";
import type {
  AttemptRow,
  AttemptsItem,
  DecisionItem,
  EndingItem,
  JobItem,
  Moment,
  NoticeItem,
  QuestionItem,
  ToolItem,
} from "../src/protocol.ts";
import { capitalized, counted, momentName } from "../src/wording.ts";
import { button, diffBlock, element, icon, iconButton, morph, thumbnail, withCode } from "./dom.ts";
import { post, taking } from "./host.ts";
import { markdown } from "./markdown.ts";
import { proofCaveat, verdictLabel } from "./stage.ts";

const STATUSES = {
  running: ["loading", "Running"],
  ok: ["check", "Succeeded"],
  failed: ["close", "Failed"],
  denied: ["shield", "Denied"],
  unknown: ["circle-slash", "Did not finish"],
} as const;

export class Transcript {
  readonly node = Object.assign(element("div", "transcript"), { role: "log", ariaLabel: "Chat" });
  endsInError = false;
  private rows: HTMLElement[] = [];

  get length(): number {
    return this.rows.length;
  }

  clear(): void {
    this.rows = [];
    this.endsInError = false;
    this.node.replaceChildren();
  }

  put(index: number, item: Item): void {
    const old = this.rows[index];
    const content = contentOf(item);
    const row = element(
      "div",
      `row ${item.kind}-row`,
      content,
      !!item.moment && rewindButton(item.moment),
    );
    row.hidden = isHidden(item);
    if (!old) {
      this.endsInError = item.kind === "ending" && item.reason === "error";
      this.node.append((this.rows[index] = row));
      return;
    }
    content.toggleAttribute("open", !!old.firstElementChild?.hasAttribute("open"));
    if ((item.kind === "reply" || item.kind === "reasoning") && old.className === row.className) {
      if (content.hasAttribute("open")) content.append(markdown(item.text));
      old.hidden = row.hidden;
      morph(old, row);
      return;
    }
    const focused = old.contains(document.activeElement);
    old.replaceWith((this.rows[index] = row));
    if (focused) row.querySelector("summary")?.focus();
  }
}

function isHidden(item: Item): boolean {
  if (item.kind === "tool") return item.attempt !== null; // the attempt's card says what it does
  if (item.kind === "ending") return item.reason === "done" && !item.disk_diff;
  return (item.kind === "reply" || item.kind === "reasoning") && !item.text;
}

function contentOf(item: Item): HTMLElement {
  switch (item.kind) {
    case "user":
      return element(
        "div",
        "user",
        element("div", "images", ...item.images.map(thumbnail)),
        item.text,
      );
    case "reply":
      return element("div", "reply", markdown(item.text));
    case "reasoning":
      return reasoningRow(item.text);
    case "summary":
      return foldedRow("fold", "Summary", item.title, item.text);
    case "ending":
      return endingRow(item);
    case "job":
      return jobRow(item);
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
  return foldedRow("lightbulb", "Reasoning", gist ?? "", text);
}

function foldedRow(symbol: string, name: string, title: string, text: string): HTMLElement {
  const summary = element(
    "summary",
    "",
    icon(symbol),
    element("span", "name", name),
    element("span", "title", title),
    icon("chevron-right"),
  );
  const made = element("details", "reasoning", summary);
  // It is drawn again with each piece, so its Markdown is parsed only while it is unfolded.
  made.ontoggle = ({ currentTarget }) => {
    const shown = currentTarget as HTMLDetailsElement;
    if (shown.open && shown.childElementCount < 2) shown.append(markdown(text));
  };
  return made;
}

function diskDiffRow(diff: string): HTMLElement {
  const name = element("span", "name", "Already on the disk");
  const summary = element("summary", "", icon("diff"), name, icon("chevron-right"));
  return Object.assign(element("details", "tool on-disk", summary, diffBlock(diff)), {
    open: true,
  });
}

function questionCard({ question, text, options, open }: QuestionItem): HTMLElement {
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
    ...(open ? choices : []),
  );
}

function noticeRow({ level, text }: Pick<NoticeItem, "level" | "text">): HTMLElement {
  return element("div", `notice ${level}`, icon(level), element("div", "", ...withCode(text)));
}

function jobRow({ job, command, text, ok }: JobItem): HTMLElement {
  const level = ok ? "info" : "warning";
  const output = button("link", () => post({ type: "job", action: "output", job }), "Output");
  const words = element("div", "", `${text}: `, element("code", "", command), " ", output);
  return element("div", `notice ${level}`, icon(level), words);
}

function endingRow({ reason, level, text, facts, disk_diff }: EndingItem): HTMLElement {
  return element(
    "div",
    "stack",
    reason !== "done" && noticeRow({ level, text: text || capitalized(facts) }),
    !!disk_diff && diskDiffRow(disk_diff),
  );
}

function decisionRow(item: DecisionItem): HTMLElement {
  const { action, text, files, take_back: offer, since, way_on: wayOn } = item;
  const ok = item.ok && !since;
  const label = `${offer?.label ?? ""} the edits to ${files.join(", ")}`;
  const wayBack = offer && button("link way-back", taking(offer), offer.label);
  const name = ok
    ? { apply: "check", discard: "trash", undo: "discard", restore: "history" }[action]
    : "warning";
  const words = element(
    "div",
    "",
    element("span", "", ...withCode(`${text} ${since}`.trim())),
    " ",
    !!wayBack && Object.assign(wayBack, { title: label, ariaLabel: label }),
    !!wayBack && !!wayOn && " · ",
    !!wayOn && button("link way-back", taking(wayOn), wayOn.label),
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
    status === "denied" && element("span", "took", "denied"),
    ms !== null && ms >= 1000 && element("span", "took", `${(ms / 1000).toFixed(1)} s`),
    icon("chevron-right"),
  );
  const body = Object.assign(element("pre", "", output || label), { tabIndex: 0 });
  return element("details", `tool ${status}${nested ? " nested" : ""}`, summary, body);
}

function attemptCards(item: AttemptsItem): HTMLElement {
  return element(
    "div",
    "attempts",
    ...item.rows.map((row, place) => attemptCard(row, place, item)),
  );
}

function attemptCard(row: AttemptRow, place: number, { ranked }: AttemptsItem): HTMLElement {
  const { attempt, model, activity, result, applied, review } = row;
  const name = `Attempt ${attempt}`;
  const isShown = ranked && !review;
  const made = element(
    "section",
    `card attempt${isShown ? " shown" : ""}`,
    element("h2", "", name, ranked && place === 0 && element("span", "badge", "best")),
    Object.assign(element("span", "title", model.replace(/.*\//, "")), { title: model }),
  );
  made.ariaLabel = name;
  if (!result) {
    made.append(element("div", "notice", icon("loading"), element("span", "title", activity)));
    return made;
  }
  const { reason, changed } = result;
  const isJudged = changed.length > 0 && (reason === "done" || reason === "unverified");
  const files = element(
    "span",
    "muted",
    changed.length ? counted(changed.length, "file") : "No change",
  );
  const parts = [
    isJudged ? verdictLabel(result) : capitalized(reason.replace("_", " ")),
    proofCaveat(result),
    Object.assign(files, { title: changed.join("\n") }),
    applied && element("span", "verdict passed", icon("check"), "Applied"),
    isShown && element("span", "muted last", "Shown here"),
    !!review &&
      Object.assign(button("secondary", taking(review), review.label), {
        ariaLabel: `Review attempt ${attempt}`,
      }),
  ];
  made.append(...parts.filter((part) => part !== false));
  return made;
}
