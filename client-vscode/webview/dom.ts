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

/** A part of the page that is drawn again only when its data changes, so it keeps the focus. */
export function region<Data>(
  node: HTMLElement,
  draw: (data: Data) => Child[],
): { node: HTMLElement; show: (data: Data) => void } {
  let drawn: string | undefined;
  function show(data: Data): void {
    const key = JSON.stringify(data);
    if (key === drawn) return;
    drawn = key;
    node.replaceChildren(...element("div", "", ...draw(data)).childNodes);
  }
  return { node, show };
}
