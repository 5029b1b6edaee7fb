/** Building elements. A string child is always text. */

type Child = Node | string | false | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

/** The server's own messages are plain text, with commands and settings between backticks. */
export function withCode(text: string): (HTMLElement | string)[] {
  return text
    .split(/`([^`\n]+)`/)
    .map((part, index) => (index % 2 ? element("code", "", part) : part));
}

/** A codicon. Without a label it is decoration, which screen readers pass over. */
export function icon(name: string, label?: string): HTMLElement {
  const spin = name === "loading" ? " codicon-modifier-spin" : "";
  const made = element("span", `codicon codicon-${name}${spin}`);
  return Object.assign(
    made,
    label ? { role: "img", ariaLabel: label, title: label } : { ariaHidden: "true" },
  );
}

export function button(
  className: string,
  action: () => void,
  ...children: Child[]
): HTMLButtonElement {
  const made = element("button", className, ...children);
  // The second half of a double click could land on the next approval, or the next file.
  made.addEventListener("click", ({ detail: clicks }) => {
    if (clicks < 2) action();
  });
  return made;
}

export function iconButton(name: string, label: string, action: () => void): HTMLButtonElement {
  return Object.assign(button("flat", action, icon(name)), { title: label, ariaLabel: label });
}

/** A part of the page that is drawn again when its data changes. It keeps its scroll and focus. */
export function region<Data>(
  node: HTMLElement,
  draw: (data: Data) => Child[],
): { node: HTMLElement; show: (data: Data) => void } {
  let drawn: string | undefined;
  function show(data: Data): void {
    const key = JSON.stringify([data]);
    if (key === drawn) return;
    drawn = key;
    const scrolled = node.querySelector("ul")?.scrollTop ?? 0;
    const before = [...node.querySelectorAll<HTMLElement>("button, summary")];
    const focused = before.find((each) => each === document.activeElement);
    node.replaceChildren(...element("div", "", ...draw(data)).childNodes);
    node.querySelector("ul")?.scrollTo({ top: scrolled });
    if (focused && document.hasFocus())
      successor(node, focused, before)?.focus({ preventScroll: true });
  }
  return { node, show };
}

/** A list of things that never change. One that stays is left alone, as it may be typed in. */
export function keyedList<Data>(
  node: HTMLElement,
  draw: (data: Data) => HTMLElement,
  keyOf: (data: Data) => string,
): { node: HTMLElement; show: (all: Data[]) => void } {
  let drawn = new Map<string, HTMLElement>();
  function show(all: Data[]): void {
    const wanted = new Map(
      all.map((each) => [keyOf(each), drawn.get(keyOf(each)) ?? node.appendChild(draw(each))]),
    );
    for (const [key, child] of drawn) if (!wanted.has(key)) child.remove();
    drawn = wanted;
  }
  return { node, show };
}

/** The same control, or if its row has gone, the first control of the next row. */
function successor(
  node: HTMLElement,
  focused: HTMLElement,
  before: HTMLElement[],
): HTMLElement | undefined {
  const nameOf = (each: HTMLElement) => each.ariaLabel ?? (each.title || each.textContent);
  const now = new Map(
    [...node.querySelectorAll<HTMLElement>("button, summary")]
      .filter((each) => !each.closest("[inert]"))
      .map((each) => [nameOf(each), each]),
  );
  const rows = before.slice(before.indexOf(focused)).filter((each) => each.matches(".file"));
  return [focused, ...rows].map((each) => now.get(nameOf(each))).find(Boolean);
}

/** Makes `old` look like `next`, keeping the nodes that it can: a selection or a click needs them. */
export function morph(old: ChildNode, next: ChildNode): void {
  if (old instanceof Text && next instanceof Text) {
    if (next.data.startsWith(old.data)) old.appendData(next.data.slice(old.length));
    else old.data = next.data;
  } else if (!(old instanceof HTMLElement && next instanceof HTMLElement && isAlike(old, next))) {
    old.replaceWith(next);
  } else if (!(old instanceof HTMLButtonElement)) {
    old.ontoggle = next.ontoggle;
    const [olds, nexts] = [[...old.childNodes], [...next.childNodes]];
    for (const gone of olds.slice(nexts.length)) gone.remove();
    nexts.forEach((child, index) => {
      const former = olds[index];
      if (former) morph(former, child);
      else old.append(child);
    });
  }
}

function isAlike(old: HTMLElement, next: HTMLElement): boolean {
  // The name of a file may have become a link meanwhile.
  if (old.dataset.file !== undefined) return old.dataset.file === next.dataset.file;
  return old.cloneNode().isEqualNode(next.cloneNode());
}

export function thumbnail(source: string, index: number): HTMLElement {
  return Object.assign(element("img", "thumbnail"), { src: source, alt: `Image ${index + 1}` });
}

// Patches and commands are shown as the text that they are.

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
