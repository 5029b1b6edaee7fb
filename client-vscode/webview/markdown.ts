/** The model's Markdown. HTML in it stays text, and images do not load. */

import MarkdownIt from "markdown-it";
import { addCopyButton, highlight } from "./code.ts";
import { element } from "./dom.ts";
import { markFileNames } from "./links.ts";

const parser = new MarkdownIt({ html: false, highlight }).disable("image");
// A link goes to the web, or is a path with at most a line number after it.
parser.validateLink = (address) => /^(https?:\/\/|[^:]*(:[\d:-]+)?$)/i.test(address);

export function markdown(text: string): HTMLElement {
  const made = element("div", "markdown");
  made.innerHTML = parser.render(text);
  markFileNames(made);
  made.querySelectorAll("pre").forEach(addCopyButton);
  return made;
}
