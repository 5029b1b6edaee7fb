/** The list of files that opens when the user types `@`. */

import { split } from "../src/wording.ts";
import { element, icon } from "./dom.ts";
import { post } from "./host.ts";

export class Mentions {
  readonly node = Object.assign(element("ul", "mentions"), {
    id: "mentions",
    role: "listbox",
    ariaLabel: "Files",
  });
  private paths: string[] = [];
  private chosen = 0;
  /** The list is for an earlier query. If `accepted`, the best match is put in when it comes. */
  private awaited: "no" | "yes" | "accepted" = "no";

  constructor(private readonly input: HTMLTextAreaElement) {
    input.setAttribute("aria-controls", this.node.id);
    input.addEventListener("blur", () => this.list([]));
    input.addEventListener("input", () => {
      const query = this.query();
      if (query === undefined || document.activeElement !== input) {
        this.list([]);
      } else {
        this.awaited = "yes";
        post({ type: "findFiles", query });
      }
    });
  }

  offer(query: string, paths: string[]): void {
    if (query !== this.query() || this.awaited === "no") return;
    if (this.awaited === "accepted" && paths[0]) this.insert(paths[0]);
    else this.list(paths);
  }

  /** Returns whether the key was for the list. */
  press(key: string): boolean {
    if (this.awaited !== "no" && (key === "Tab" || key === "Enter")) {
      this.awaited = "accepted";
      return true;
    }
    const path = this.paths[this.chosen];
    if (path === undefined) return false;
    if (key === "ArrowDown" || key === "ArrowUp") {
      const step = key === "ArrowDown" ? 1 : this.paths.length - 1;
      this.list(this.paths, (this.chosen + step) % this.paths.length);
    } else if (key === "Enter" || key === "Tab") {
      this.insert(path);
    } else if (key === "Escape") {
      this.list([]);
    } else {
      return false;
    }
    return true;
  }

  private query(): string | undefined {
    return /(?:^|\s)@(\S*)$/.exec(this.input.value.slice(0, this.input.selectionStart))?.[1];
  }

  private insert(path: string): void {
    const query = this.query();
    const end = this.input.selectionStart;
    if (query !== undefined) {
      const text = /\s/.test(path) ? JSON.stringify(path) : path;
      this.input.setRangeText(`${text} `, end - query.length, end, "end");
    }
    this.input.dispatchEvent(new Event("input"));
  }

  private list(paths: string[], chosen = 0): void {
    if (paths !== this.paths) this.awaited = "no";
    this.paths = paths;
    this.chosen = chosen;
    const options = paths.map((path, index) => {
      const [folder, name] = split(path);
      const option = element(
        "li",
        "",
        icon("file"),
        element("span", "name", name),
        element("span", "title", folder),
      );
      option.addEventListener("mousedown", (event) => {
        event.preventDefault(); // the input keeps the focus
        this.insert(path);
      });
      return Object.assign(option, {
        id: `mention-${index}`,
        role: "option",
        ariaLabel: path,
        ariaSelected: String(index === chosen),
      });
    });
    this.node.replaceChildren(...options);
    this.input.setAttribute("aria-activedescendant", options[chosen]?.id ?? "");
  }
}
