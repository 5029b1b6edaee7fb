/** What passes between the extension and its chat view. */

import type {
  Approval,
  AttemptResult,
  Decided,
  Job,
  Moment,
  RunSettings,
  StagedFile,
  Todo,
  Verdict,
} from "./protocol.ts";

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
  /** The job whose end this is. */
  job?: string;
}

export interface UserItem {
  kind: "user";
  text: string;
  /** As `data:` URIs. */
  images?: string[];
}

export interface QuestionItem {
  kind: "question";
  question: string;
  text: string;
  /** Empty once the question can no longer be answered. */
  options: string[];
  wait: boolean;
}

export interface AttemptRow {
  attempt: number;
  model: string;
  activity: string;
  result?: AttemptResult;
}

export interface AttemptsItem {
  kind: "attempts";
  /** Best first, once they are ranked. */
  rows: AttemptRow[];
  ranked: boolean;
  /** The id of the chat that shows this item. */
  shown: string;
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

/** A prompt, and the last item of each step, have the moment that they can be rewound to. */
export type Item = { moment?: Moment } & (
  | ToolItem
  | DecisionItem
  | NoticeItem
  | UserItem
  | QuestionItem
  | AttemptsItem
  | { kind: "reply" | "reasoning" | "diskDiff"; text: string }
);

export interface Suggestion {
  /** What is put in after the `@` or `/`. */
  text: string;
  name: string;
  detail: string;
}

export type FileRow = Pick<
  StagedFile,
  "path" | "source" | "kind" | "added" | "removed" | "conflict"
>;

/** Everything that the view shows but the transcript. */
export interface Panels {
  /** Empty for a new chat. */
  chat: string;
  missing: boolean;
  /** Where the next run works, if that is not the window's only folder. */
  project: string | undefined;
  state: RunState;
  activity: string;
  asking: boolean;
  queued: string[];
  approvals: Approval[];
  todos: Todo[];
  files: FileRow[];
  verdict: Verdict;
  ignored: string[];
  unstaged: string[];
  jobs: Job[];
  hasPlan: boolean;
  resumable: boolean;
  unsaved: string[];
  spending: string;
  next: RunSettings | undefined;
}

export type ToView =
  | { type: "update"; reset: boolean; items: [index: number, item: Item][]; panels: Panels }
  | { type: "suggestions"; query: string; suggestions: Suggestion[] }
  | { type: "links"; names: string[] }
  | { type: "draft"; chat: string; text: string; images: string[] }
  | { type: "focus"; on: "input" | "request" };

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
  "pickReasoning",
  "pickAttempts",
  "proceed",
  "setKey",
  "setUp",
] as const;

export type ButtonName = (typeof BUTTONS)[number];

export type FromView = { type: "ready" } | { type: "focused"; focused: boolean } | Action;

export type Action =
  | { type: "send"; text: string; images: string[] }
  | { type: "answer"; question: string; text: string }
  | { type: "job"; action: "output" | "stop"; job: string }
  | { type: "rewind"; moment: Moment }
  | { type: "attempt"; chat: string }
  | { type: "button"; name: ButtonName }
  | { type: "approve"; request: string; choice: string }
  | { type: "file"; action: "open" | "apply" | "discard"; path: string }
  | { type: "undoFile"; path: string }
  | { type: "deny"; request: string; text: string }
  | { type: "resolve"; path: string; choice: Resolution }
  | ({ type: "takeBack" } & Pick<DecisionItem, "action" | "decision">)
  | { type: "copy"; text: string }
  | { type: "checkLinks"; names: string[] }
  | { type: "openLink"; name: string; line?: number }
  | { type: "suggest"; query: string };
