/** The list that opens when the user types `@`, or starts a message with `/`. */

import type { Suggestion } from "../src/messages.ts";
import { element, icon } from "./dom.ts";
import { post } from "./host.ts";

export class Suggestions {
  readonly node = Object.assign(element("ul", "suggestions"), {
    id: "suggestions",
    role: "listbox",
    ariaLabel: "Suggestions",
  });
  private shown: Suggestion[] = [];
  private chosen = 0;
  /** The list is for an earlier query. A key that accepts is held until the new list comes. */
  private awaited: "no" | "yes" | "Tab" | "Enter" = "no";

  constructor(
    private readonly input: HTMLTextAreaElement,
    private readonly send: () => void,
  ) {
    input.setAttribute("aria-controls", this.node.id);
    this.node.addEventListener("scroll", () => this.countHidden());
    this.node.addEventListener("mousedown", (event) => event.preventDefault()); // the input keeps the focus
    input.addEventListener("blur", () => this.list([]));
    input.addEventListener("input", () => {
      const query = this.query();
      if (query === undefined || document.activeElement !== input) {
        this.list([]);
      } else {
        this.awaited = "yes";
        post({ type: "suggest", query });
      }
    });
  }

  offer(query: string, suggestions: Suggestion[]): void {
    const { awaited } = this;
    if (query !== this.query() || awaited === "no") return;
    this.list(suggestions);
    if (awaited !== "yes" && !this.press(awaited) && awaited === "Enter") this.send();
  }

  /** Returns whether the key was for the list. */
  press(key: string): boolean {
    if (this.awaited !== "no" && (key === "Tab" || key === "Enter")) {
      this.awaited = key;
      return true;
    }
    const suggestion = this.shown[this.chosen];
    if (!suggestion) return false;
    if (key === "ArrowDown" || key === "ArrowUp") {
      const step = key === "ArrowDown" ? 1 : this.shown.length - 1;
      this.list(this.shown, (this.chosen + step) % this.shown.length);
    } else if (key === "Enter" || key === "Tab") {
      this.insert(suggestion);
    } else if (key === "Escape") {
      this.list([]);
    } else {
      return false;
    }
    return true;
  }

  /** With its `@` or `/`. */
  private query(): string | undefined {
    return /^\/[^\s/]*$|(?<=^|\s)@\S*$/.exec(
      this.input.value.slice(0, this.input.selectionStart),
    )?.[0];
  }

  private insert({ text }: Suggestion): void {
    const query = this.query();
    const end = this.input.selectionStart;
    if (query) this.input.setRangeText(`${text} `, end - query.length + 1, end, "end");
    this.input.dispatchEvent(new Event("input"));
  }

  private list(suggestions: Suggestion[], chosen = 0): void {
    if (suggestions !== this.shown) this.awaited = "no";
    this.shown = suggestions;
    this.chosen = chosen;
    const options = suggestions.map((suggestion, index) => {
      const option = element(
        "li",
        "",
        icon(this.query()?.startsWith("/") ? "symbol-event" : "file"),
        element("span", "name", suggestion.name),
        element("span", "title", suggestion.detail),
      );
      option.addEventListener("mousedown", () => this.insert(suggestion));
      return Object.assign(option, {
        id: `suggestion-${index}`,
        role: "option",
        ariaLabel: suggestion.text,
        ariaSelected: String(index === chosen),
      });
    });
    this.node.replaceChildren(...options);
    options[chosen]?.scrollIntoView({ block: "nearest" });
    this.input.setAttribute("aria-activedescendant", options[chosen]?.id ?? "");
    this.countHidden();
  }

  private countHidden(): void {
    const { bottom } = this.node.getBoundingClientRect();
    const below = [...this.node.children].filter((row) => {
      const box = row.getBoundingClientRect();
      return box.bottom + box.height / 2 > bottom; // the count covers the last row
    });
    const isAtEnd = this.node.scrollTop + this.node.clientHeight >= this.node.scrollHeight - 1;
    this.node.dataset.more = isAtEnd || !below.length ? "" : `${below.length} more`;
  }
}
