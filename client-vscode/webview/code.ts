/** Blocks of code in the model's text: highlighted, with a button that copies them. */

import hljs from "highlight.js/lib/common";
import { element, icon, iconButton } from "./dom.ts";
import { post } from "./host.ts";

/** A reply is drawn again with each piece that arrives, so longer blocks stay plain. */
const LONGEST_HIGHLIGHTED = 20_000;
const COPIED_MS = 1500;

/** Escaped HTML, or nothing if the block is to stay plain. */
export function highlight(code: string, language: string): string {
  if (code.length > LONGEST_HIGHLIGHTED || !hljs.getLanguage(language)) return "";
  return hljs.highlight(code, { language }).value;
}

export function addCopyButton(block: HTMLElement): void {
  const copy = iconButton("copy", "Copy", () => {
    post({ type: "copy", text: block.textContent.replace(/\n$/, "") });
    copy.replaceChildren(icon("check"));
    setTimeout(() => copy.replaceChildren(icon("copy")), COPIED_MS);
  });
  const frame = element("div", "code", copy);
  block.replaceWith(frame);
  frame.prepend(block);
}
