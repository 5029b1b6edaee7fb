/** What passes between the extension and its chat view. */

import type { Approval, Decided, StagedFile, Todo } from "./protocol.ts";

export type RunState = "idle" | "running" | "paused";

export interface ToolItem {
  kind: "tool";
  tool: string;
  title: string;
  status: "running" | "ok" | "failed" | "unknown";
  nested: boolean;
  output?: string;
  ms?: number;
}

export interface NoticeItem {
  kind: "notice";
  level: "info" | "warning" | "error";
  text: string;
}

export interface DecisionItem extends Pick<Decided, "action" | "ok" | "text" | "files"> {
  kind: "decision";
  decision: number | null;
  reversible: boolean;
}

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

export type Item =
  ToolItem | DecisionItem | NoticeItem | { kind: "user" | "reply" | "question"; text: string };

export type FileRow = Pick<
  StagedFile,
  "path" | "source" | "kind" | "added" | "removed" | "conflict"
>;

/** Everything that the view shows but the transcript. */
export interface Panels {
  /** Empty for a new chat. */
  chat: string;
  missing: boolean;
  state: RunState;
  activity: string;
  asking: boolean;
  queued: string[];
  approvals: Approval[];
  todos: Todo[];
  files: FileRow[];
  verified: boolean | null;
  resumable: boolean;
  unsaved: string[];
  spending: string;
  mode: string;
  model: string;
}

export type ToView =
  | { type: "update"; reset: boolean; items: [index: number, item: Item][]; panels: Panels }
  | { type: "files"; query: string; paths: string[] }
  | { type: "links"; names: string[] }
  | { type: "unsent"; text: string }
  | { type: "focus" };

/** The commands that the view may run. */
export const BUTTONS = [
  "pause",
  "resume",
  "stop",
  "apply",
  "discard",
  "applyOthers",
  "review",
  "saveAll",
  "pickMode",
  "pickModel",
  "setKey",
  "setUp",
] as const;

export type FromView =
  | { type: "ready" }
  | { type: "send"; text: string }
  | { type: "button"; name: (typeof BUTTONS)[number] }
  | { type: "approve"; request: string; choice: string }
  | { type: "file"; action: "open" | "apply" | "discard"; path: string }
  | { type: "deny"; request: string; text: string }
  | { type: "resolve"; path: string; choice: Resolution }
  | ({ type: "takeBack" } & Pick<DecisionItem, "action" | "decision">)
  | { type: "focused"; focused: boolean }
  | { type: "copy"; text: string }
  | { type: "checkLinks"; names: string[] }
  | { type: "openLink"; name: string; line?: number }
  | { type: "findFiles"; query: string };
