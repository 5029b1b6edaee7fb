/** Patches and commands, shown as the text that they are. */

import { element } from "./dom.ts";

const DIFF_STYLES: [start: string, style: string][] = [
  ["diff ", "path"],
  ["@@", "muted"],
  ["+", "hljs-addition"],
  ["-", "hljs-deletion"],
];

export function diffBlock(diff: string): HTMLElement {
  const rows: HTMLElement[] = [];
  let inHeader = false;
  for (const line of diff.replace(/\r?\n$/, "").split(/\r?\n/)) {
    inHeader = line.startsWith("diff --git ") || (inHeader && !line.startsWith("@@"));
    // The header's first line names the file already.
    if (inHeader && /^(index|---|\+\+\+) /.test(line)) continue;
    const style = DIFF_STYLES.find(([start]) => line.startsWith(start))?.[1] ?? "";
    rows.push(element("span", style, `${visible(line)}\n`));
  }
  return Object.assign(element("pre", "diff", ...rows), { tabIndex: 0, ariaLabel: "Diff" });
}

/** Characters that show nothing, or reorder the rest, are spelled out. */
export function visible(text: string): string {
  return text.replace(
    /(?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16) ?? ""}}`,
  );
}
