/** What each attempt of a run is doing, from the events that have it as their parent. */

import type { AttemptRow } from "./messages.ts";
import type { AttemptResult, Event } from "./protocol.ts";

export function attemptOf({ parent }: Event): number | undefined {
  const number = /^attempt (\d+)$/.exec(parent ?? "")?.[1];
  return number ? Number(number) : undefined;
}

export function activityIn(event: Event): string | undefined {
  switch (event.type) {
    case "step_started":
      return "Thinking";
    case "tool_started":
      return `${event.tool} ${event.title}`;
    case "verify_started":
      return "Verifying";
    case "proof_started":
      return "Proving";
    case "question":
      return "Asking you";
    case "paused":
      return "Paused";
    default:
      return undefined;
  }
}

export function endedRow(result: AttemptResult): AttemptRow {
  return { attempt: result.attempt, model: result.model, activity: "", result };
}

/** The rows in order, with this one in place of its earlier self. */
export function withRow(rows: AttemptRow[], row: AttemptRow): AttemptRow[] {
  const others = rows.filter(({ attempt }) => attempt !== row.attempt);
  return [...others, row].sort((a, b) => a.attempt - b.attempt);
}
