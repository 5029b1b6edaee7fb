/** The model's Markdown. HTML in it stays text, and images do not load. */

import hljs from "highlight.js/lib/common";
import MarkdownIt from "markdown-it";
import { element, icon, iconButton } from "./dom.ts";
import { post } from "./host.ts";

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

// Blocks of code

/** A reply is drawn again with each piece that arrives, so longer blocks stay plain. */
const LONGEST_HIGHLIGHTED = 20_000;
const COPIED_MS = 1500;

/** Escaped HTML, or nothing if the block is to stay plain. */
function highlight(code: string, language: string): string {
  if (code.length > LONGEST_HIGHLIGHTED || !hljs.getLanguage(language)) return "";
  return hljs.highlight(code, { language }).value;
}

function addCopyButton(block: HTMLElement): void {
  const copy = iconButton("copy", "Copy", () => {
    post({ type: "copy", text: block.textContent.replace(/\n$/, "") });
    copy.replaceChildren(icon("check"));
    setTimeout(() => copy.replaceChildren(icon("copy")), COPIED_MS);
  });
  const frame = element("div", "code", copy);
  block.replaceWith(frame);
  frame.prepend(block);
}

// Names of files. One becomes a link once the extension has found the file.

/** `cart.py`, `cart.py:3`, `cart.py:3-9` or `cart.py#L3`. */
const REFERENCE = /^(.+?)(?:(?::|#L)(\d+)(?:[-:]L?\d+)?)?$/;
/** These scripts have no spaces, so a Latin letter after them starts a new word. */
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]`;
const IN_NAME = String.raw`(?!${UNSPACED}[A-Za-z])[\p{L}\p{M}\p{N}_./@+-]`;
const IN_PROSE = new RegExp(
  String.raw`((?<!${IN_NAME})(?:${IN_NAME}){1,200}(?::|#L)\d+(?:-L?\d+)?)`,
  "u",
);

function markFileNames(root: HTMLElement): void {
  for (const link of root.querySelectorAll("a")) {
    const address = link.getAttribute("href") ?? "";
    if (/^https?:/i.test(address)) link.title = address;
    else link.replaceWith(candidate(decoded(address), ...link.childNodes));
  }
  for (const code of root.querySelectorAll(":not(pre) > code")) {
    const text = code.textContent;
    if (/^\S*[./:#]\S+$/.test(text) && !code.closest("a, [data-file]")) {
      code.replaceWith(candidate(text, code.cloneNode(true)));
    }
  }
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const texts: Text[] = [];
  while (walker.nextNode()) texts.push(walker.currentNode as Text);
  for (const text of texts) {
    if (text.parentElement?.closest("a, code, [data-file]")) continue;
    const parts = text.data.split(IN_PROSE);
    text.replaceWith(...parts.map((part, index) => (index % 2 ? candidate(part, part) : part)));
  }
}

export class FileLinks {
  private readonly asked = new Set<string>();
  private readonly files = new Set<string>();

  constructor(private readonly root: HTMLElement) {}

  /** For when files may have come or gone. */
  forget(): void {
    this.asked.clear();
    this.files.clear();
  }

  update(found: string[] = []): void {
    for (const name of found) this.files.add(name);
    const names: string[] = [];
    for (const span of this.root.querySelectorAll<HTMLElement>("span[data-file]")) {
      const [, name = "", line] = REFERENCE.exec(span.dataset.file ?? "") ?? [];
      if (this.files.has(name)) span.replaceWith(link(span, name, line));
      else if (!this.asked.has(name)) names.push(name);
      this.asked.add(name);
    }
    if (names.length) post({ type: "checkLinks", names });
  }
}

function candidate(reference: string, ...children: (Node | string)[]): HTMLElement {
  const span = element("span", "", ...children);
  span.dataset.file = reference;
  return span;
}

/** It has no `href`, so VS Code itself never follows it. */
function link(span: HTMLElement, name: string, line: string | undefined): HTMLElement {
  const open = () => post({ type: "openLink", name, line: line ? Number(line) : undefined });
  const made = element("a", "", ...span.childNodes);
  made.dataset.file = span.dataset.file;
  return Object.assign(made, {
    role: "link",
    tabIndex: 0,
    title: `Open ${name}`,
    onclick: open,
    onkeydown: ({ key }: KeyboardEvent) => {
      if (key === "Enter") open();
    },
  });
}

function decoded(address: string): string {
  try {
    return decodeURIComponent(address);
  } catch {
    return address;
  }
}
