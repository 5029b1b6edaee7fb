/** What passes between the extension and its chat view. */

import type { ChatState, Moment, Offer, Panels, RunSettings, StagedFile } from "./protocol.ts";

export type Item = ChatState["items"][number];

export const RESOLUTIONS = [
  { choice: "mine", label: "Keep Mine", detail: "Discards Tandem's lines where they conflict" },
  {
    choice: "theirs",
    label: "Take Tandem's",
    detail: "Applies the file, replacing your lines there",
  },
  {
    choice: "markers",
    label: "Merge by Hand",
    detail: "Puts both sides in the file, between markers",
  },
  { choice: "redo", label: "Redo", detail: "Has the model make its edit again, on your text" },
] as const;

export type Resolution = (typeof RESOLUTIONS)[number]["choice"];

export interface Suggestion {
  /** What is put in after the `@` or `/`. */
  text: string;
  name: string;
  detail: string;
}

export type FileRow = Pick<
  StagedFile,
  "path" | "source" | "kind" | "added" | "removed" | "conflict" | "old_form" | "new_form"
>;

/** A chat that is not shown, and has a run or a job going. */
export interface OtherChat {
  chat: string;
  title: string;
  doing: string;
}

/** What the view shows beside the chat's state: the stage's files, and facts about the window. */
export interface Surroundings {
  missing: boolean;
  /** Where the next run works, if that is not the window's only folder. */
  project: string | undefined;
  next: RunSettings | undefined;
  files: FileRow[];
  ignored: string[];
  unsaved: string[];
  others: OtherChat[];
}

export interface Update {
  type: "update";
  reset: boolean;
  items: [index: number, item: Item][];
  panels: Panels;
  around: Surroundings;
}

export type ToView =
  | Update
  | { type: "begun"; chat: string }
  | { type: "commandAnswer"; text: string }
  | { type: "suggestions"; query: string; suggestions: Suggestion[] }
  | { type: "links"; names: string[] }
  | { type: "draft"; chat: string; text: string; images: string[] }
  | { type: "focus"; on: "input" | "request" };

/** The commands that the view may run. */
export const BUTTONS = [
  "applyOthers",
  "review",
  "saveAll",
  "pickMode",
  "pickModel",
  "pickReasoning",
  "pickAttempts",
  "setKey",
  "setUp",
] as const;

export type ButtonName = (typeof BUTTONS)[number];

export type FromView = { type: "ready" } | { type: "focused"; focused: boolean } | Action;

export type Action =
  | { type: "send"; text: string; images: string[] }
  | { type: "answer"; question: string; text: string }
  | { type: "job"; action: "output" | "stop"; job: string }
  | { type: "preview"; url: string; beside: boolean }
  | { type: "unqueue"; text: string }
  | { type: "rewind"; moment: Moment }
  | { type: "offer"; offer: Offer }
  | { type: "openChat"; chat: string }
  | { type: "button"; name: ButtonName }
  | { type: "approve"; request: string; choice: string }
  | { type: "file"; action: "open" | "apply" | "discard"; path: string }
  | { type: "undoFile"; path: string }
  | { type: "deny"; request: string; text: string }
  | { type: "resolve"; path: string; choice: Resolution }
  | { type: "copy"; text: string }
  | { type: "checkLinks"; names: string[] }
  | { type: "openLink"; name: string; line?: number }
  | { type: "suggest"; query: string };
