/** A run's attempts, side by side. */

import type { AttemptRow, AttemptsItem } from "../src/messages.ts";
import { capitalized, counted } from "../src/wording.ts";
import { button, element, icon } from "./dom.ts";
import { post } from "./host.ts";
import { proofCaveat, verdictLabel } from "./verdict.ts";

export function attemptCards(item: AttemptsItem): HTMLElement {
  return element("div", "attempts", ...item.rows.map((row, place) => card(row, place, item)));
}

function card(row: AttemptRow, place: number, { ranked, shown }: AttemptsItem): HTMLElement {
  const { attempt, model, activity, result } = row;
  const name = `Attempt ${attempt}`;
  const isShown = ranked && result?.chat === shown;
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
  const { chat, reason, changed } = result;
  const isJudged = changed.length > 0 && (reason === "done" || reason === "unverified");
  const review = button("secondary", () => post({ type: "attempt", chat }), "Review");
  const files = element(
    "span",
    "muted",
    changed.length ? counted(changed.length, "file") : "No change",
  );
  const parts = [
    isJudged ? verdictLabel(result) : capitalized(reason.replace("_", " ")),
    proofCaveat(result),
    Object.assign(files, { title: changed.join("\n") }),
    isShown && element("span", "muted last", "Shown here"),
    ranked && !isShown && Object.assign(review, { ariaLabel: `Review attempt ${attempt}` }),
  ];
  made.append(...parts.filter((part) => part !== false));
  return made;
}
