import type { Hunk } from "./protocol.ts";

/** The hunk that holds a line of the old or the new text. An empty side counts as one line. */
export function hunkAt(hunks: Hunk[], side: "old" | "new", line: number): Hunk | undefined {
  let growth = 0;
  for (const hunk of hunks) {
    const start = side === "new" ? hunk.line : hunk.line - growth;
    if (start <= line && line < start + Math.max(lineCount(hunk[side]), 1)) return hunk;
    growth += lineCount(hunk.new) - lineCount(hunk.old);
  }
  return undefined;
}

function lineCount(text: string): number {
  return text ? text.replace(/\n$/, "").split("\n").length : 0;
}
