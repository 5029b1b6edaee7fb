/** The staged files, and the files that are applied but unsaved. */

import { type FileRow, type Panels, RESOLUTIONS } from "../src/messages.ts";
import { areUnsaved, counted, split } from "../src/wording.ts";
import { button, element, icon, iconButton, region } from "./dom.ts";
import { post, pressing } from "./host.ts";

const KINDS = {
  created: "diff-added",
  modified: "diff-modified",
  deleted: "diff-removed",
  moved: "diff-renamed",
};

type Staged = Pick<Panels, "files" | "verified">;
type Row = FileRow & { settled?: boolean };

export class Stage {
  private readonly card = region(element("section", "card stage"), card);
  readonly node = this.card.node;
  private staged: Staged = { files: [], verified: null };
  /** The rows as they were at a click. They stay while the pointer does, so none slides under it. */
  private held: FileRow[] = [];

  constructor() {
    this.node.addEventListener("pointerdown", () => {
      if (!this.held.length) this.held = this.staged.files;
    });
    this.node.addEventListener("pointerleave", () => {
      this.held = [];
      this.show(this.staged);
    });
  }

  show(staged: Staged): void {
    this.staged = staged;
    const now = new Map(staged.files.map((file) => [file.path, file]));
    const held = new Set(this.held.map(({ path }) => path));
    if (!now.size || staged.files.some(({ path }) => !held.has(path))) this.held = [];
    const rows = this.held.map((row) => now.get(row.path) ?? { ...row, settled: true });
    this.card.show({ ...staged, rows: rows.length ? rows : staged.files });
  }
}

export function unsavedFiles(names: string[]): HTMLElement[] {
  if (!names.length) return [];
  const words = element("span", "title", areUnsaved(names.length));
  return [
    icon("warning"),
    Object.assign(words, { title: names.join("\n") }),
    button("secondary", pressing("saveAll"), "Save All"),
  ];
}

function card({ files, rows, verified }: Staged & { rows: Row[] }): HTMLElement[] {
  if (!files.length) return [];
  const [style, name, words] =
    verified === null
      ? ["muted", "circle-large", "Not verified"]
      : verified
        ? ["passed", "pass", "Verified"]
        : ["failed", "error", "Failed verification"];
  const clean = files.filter((file) => !file.conflict).length;
  return [
    element(
      "header",
      "",
      element("h2", "", `${counted(files.length, "file")} staged`),
      element("span", `verdict ${style}`, icon(name), words),
    ),
    element("ul", "", ...rows.toSorted((a, b) => +b.conflict - +a.conflict).flatMap(fileRows)),
    element(
      "div",
      "buttons",
      clean === files.length
        ? button("primary", pressing("apply"), "Apply All")
        : clean > 0 &&
            button("primary", pressing("applyOthers"), `Apply ${counted(clean, "Other")}`),
      button("secondary", pressing("discard"), "Discard All"),
      files.length > 1 && iconButton("diff-multiple", "Review All", pressing("review")),
    ),
  ];
}

function fileRows({ path, source, kind, added, removed, conflict, settled }: Row): HTMLElement[] {
  const acting = (action: "open" | "apply" | "discard") => () =>
    post({ type: "file", action, path });
  const [folder, name] = split(path);
  const from =
    source === null ? "" : `${split(source)[0] === folder ? split(source)[1] : source} → `;
  const open = button(
    "flat file",
    acting("open"),
    conflict ? icon("warning", "Conflicts with your changes") : icon(KINDS[kind], kind),
    element("span", "name", from + name),
    element("span", "title", folder),
    added > 0 && element("span", "added", `+${added}`),
    removed > 0 && element("span", "removed", `−${removed}`),
  );
  const row = element(
    "li",
    settled ? "settled" : "",
    Object.assign(open, {
      title: `Open the diff of ${source === null ? "" : `${source} → `}${path}`,
    }),
    !conflict && iconButton("check", `Apply ${path}`, acting("apply")),
    iconButton("trash", `Discard ${path}`, acting("discard")),
  );
  const rows = conflict ? [row, resolutions(path)] : [row];
  return rows.map((each) => Object.assign(each, { inert: !!settled }));
}

function resolutions(path: string): HTMLElement {
  const buttons = RESOLUTIONS.map(({ choice, label, detail }) =>
    Object.assign(
      button("link", () => post({ type: "resolve", path, choice }), label),
      { title: detail, ariaLabel: `${label}: ${path}` },
    ),
  );
  return element("li", "resolutions", ...buttons);
}
