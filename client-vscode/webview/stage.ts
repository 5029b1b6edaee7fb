/** The staged files and their verdict, and the files that are applied but unsaved. */

import { type FileRow, RESOLUTIONS, type Surroundings } from "../src/messages.ts";
import type { Panels, Verdict } from "../src/protocol.ts";
import {
  areUnsaved,
  capitalized,
  counted,
  formChange,
  joined,
  namesOf,
  split,
} from "../src/wording.ts";
import { button, element, icon, iconButton, region } from "./dom.ts";
import { post, pressing, taking } from "./host.ts";

const KINDS = {
  created: "diff-added",
  modified: "diff-modified",
  deleted: "diff-removed",
  moved: "diff-renamed",
};

type Staged = Pick<Panels, "verdict" | "unstaged" | "offers"> &
  Pick<Surroundings, "files" | "ignored">;
type Judged = Omit<Verdict, "text" | "checked"> & { checked?: string | null };
type Row = FileRow & { settled?: boolean };

export class Stage {
  private readonly card = region(element("section", "card stage"), card);
  readonly node = this.card.node;
  private staged: Staged | undefined;
  /** The rows as they were at a click. They stay while the pointer does, so none slides under it. */
  private held: FileRow[] = [];

  constructor() {
    this.node.addEventListener("pointerdown", () => {
      if (!this.held.length) this.held = this.staged?.files ?? [];
    });
    this.node.addEventListener("pointerleave", () => {
      this.held = [];
      if (this.staged) this.show(this.staged);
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

function card(staged: Staged & { rows: Row[] }): (HTMLElement | false)[] {
  const { files, rows, verdict, offers } = staged;
  if (!files.length) return notStaged(staged);
  const offered = (name: string, style: string, label?: string) => {
    const offer = offers.find(({ command }) => command === name);
    return !!offer && button(style, taking(offer), label ?? offer.label);
  };
  const withPackages = offers.find((offer) => offer.arguments.packages);
  const verify = offered("verify", "link");
  const clean = files.filter((file) => !file.conflict).length;
  return [
    element(
      "header",
      "",
      element("h2", "", `${counted(files.length, "file")} staged`),
      verdictLabel(verdict),
    ),
    proofCaveat(verdict),
    !!verdict.checked && element("p", "caveat", element("code", "", verdict.checked)),
    // Above the rows: it comes with a decision, and below it would push another under the pointer.
    !!verify && element("p", "caveat", verify),
    element("ul", "", ...rows.toSorted((a, b) => +b.conflict - +a.conflict).flatMap(fileRows)),
    ...notStaged(staged),
    element(
      "div",
      "buttons",
      offered("swap", "primary") ||
        (clean === files.length
          ? offered("apply", "primary", "Apply All")
          : clean > 0 &&
            button("primary", pressing("applyOthers"), `Apply ${counted(clean, "Other")}`)),
      clean === files.length &&
        !!withPackages &&
        button("secondary", taking(withPackages), withPackages.label),
      offered("discard", "secondary", "Discard All"),
      files.length > 1 && iconButton("diff-multiple", "Review All", pressing("review")),
    ),
  ];
}

/** What commands changed that Apply All does not take, and Discard All does not take back. */
function notStaged({ ignored, unstaged }: Staged): HTMLElement[] {
  const row = (path: string, ...buttons: HTMLElement[]) =>
    element("li", "", Object.assign(element("span", "title", path), { title: path }), ...buttons);
  const list = (className: string, words: string, rows: HTMLElement[]) =>
    rows.length
      ? [
          element(
            "div",
            className,
            element("p", "caveat", icon("info"), words),
            element("ul", "", ...rows),
          ),
        ]
      : [];
  const take = (path: string) =>
    iconButton("check", `Apply ${path}`, () => post({ type: "file", action: "apply", path }));
  const undo = (path: string) =>
    iconButton("discard", `Undo ${path}`, () => post({ type: "undoFile", path }));
  return [
    ...list(
      "ignored",
      "Ignored, so not in Apply All",
      ignored.map((path) => row(path, take(path))),
    ),
    ...list(
      "unstaged",
      "Already changed on disk",
      unstaged.map((path) => row(path, undo(path))),
    ),
  ];
}

function fileRows(file: Row): HTMLElement[] {
  const { path, source, kind, added, removed, conflict, settled } = file;
  const acting = (action: "open" | "apply" | "discard") => () =>
    post({ type: "file", action, path });
  const open = button(
    "flat file",
    acting("open"),
    conflict ? icon("warning", "Conflicts with your changes") : icon(KINDS[kind], kind),
    element(kind === "deleted" ? "s" : "span", "name", namesOf(file)),
    element("span", "title", joined(formChange(file), split(path)[0])),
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

export function verdictLabel({ verified, proven, checked }: Judged): HTMLElement {
  const [style, name, words] =
    verified === null
      ? checked
        ? ["passed", "beaker", "Tests passed"]
        : ["muted", "circle-large", "Not verified"]
      : !verified
        ? ["failed", "error", "Failed verification"]
        : proven
          ? ["passed", "verified-filled", "Verified, proven"]
          : ["passed", "pass", "Verified"];
  const title = verified && proven ? "The tests pass, and fail without the change" : "";
  return Object.assign(element("span", `verdict ${style}`, icon(name), words), { title });
}

/** Whatever the proof found beyond "proven", such as that existing tests were changed. */
export function proofCaveat({ verified, proof }: Judged): HTMLElement | false {
  const words = verified && proof !== "proven" ? proof : "";
  return !!words && element("p", "caveat", icon("warning"), `${capitalized(words)}.`);
}
