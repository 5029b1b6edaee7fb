/** The model's Markdown. HTML in it stays text, images do not load, and links only go to the web. */

import MarkdownIt from "markdown-it";
import { element } from "./dom.ts";

const parser = new MarkdownIt({ html: false }).disable("image");
parser.validateLink = (address) => /^https?:\/\//i.test(address);

export function markdown(text: string): HTMLElement {
  const made = element("div", "markdown");
  made.innerHTML = parser.render(text);
  for (const link of made.querySelectorAll("a")) link.title = link.href;
  return made;
}
