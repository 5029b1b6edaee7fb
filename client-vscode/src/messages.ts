/** What passes between the extension and its chat view. */

import type { Approval, StagedFile, Todo } from "./protocol.ts";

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

export type Item = ToolItem | NoticeItem | { kind: "user" | "reply" | "question"; text: string };

export type FileRow = Pick<
  StagedFile,
  "path" | "source" | "kind" | "added" | "removed" | "conflict"
>;

/** Everything that the view shows but the transcript. */
export interface Panels {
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
  undoable: boolean;
  spending: string;
  mode: string;
  model: string;
}

export type ToView =
  | { type: "update"; reset: boolean; items: [index: number, item: Item][]; panels: Panels }
  | { type: "files"; query: string; paths: string[] }
  | { type: "unsent"; text: string }
  | { type: "focus" };

/** The commands that the view may run. */
export const BUTTONS = [
  "pause",
  "resume",
  "stop",
  "apply",
  "discard",
  "undo",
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
  | { type: "findFiles"; query: string };
