/** What the server says beyond standard LSP. docs/protocol.md describes it. */

export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cost: number | null;
}

export interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

export interface Approval {
  request: string;
  message: string;
  detail: string;
  choices: string[];
  call: string | null;
}

export interface ToolCall {
  call: string;
  tool: string;
  title: string;
}

export interface Ending {
  reason: string;
  text: string;
  changed: string[];
  applied: boolean;
  conflicts: string[];
}

export interface Decided {
  action: "apply" | "discard" | "undo" | "restore";
  ok: boolean;
  text: string;
  files: string[];
  unsaved: string[];
  /** Absent from what an older server recorded. */
  decision?: number | null;
}

export type Event = { parent?: string } & (
  | { type: "run_started"; prompt: string }
  | { type: "step_started" | "text_withdrawn" | "paused" | "compacted" }
  | { type: "text" | "steered" | "queued"; text: string }
  | { type: "retrying"; error: string; seconds: number }
  | { type: "model_fallback"; model: string; why: string }
  | { type: "model_called"; model: string; usage: Usage }
  | ({ type: "tool_started" } & ToolCall)
  | ({ type: "tool_ended"; ok: boolean; ms: number; output: string } & ToolCall)
  | { type: "todos"; items: Todo[] }
  | { type: "question"; question: string; text: string; wait: boolean }
  | { type: "answered"; question: string; text: string }
  | { type: "verify_started"; command: string }
  | { type: "verify_ended"; command: string; ok: boolean }
  | { type: "notice"; text: string; level: "info" | "warning" }
  | ({ type: "run_ended" } & Ending)
  | ({ type: "approval_requested" } & Approval)
  | { type: "approval_settled"; request: string }
  | { type: "stage_changed"; staged: string[]; verified: boolean | null; reversible: number[] }
  | ({ type: "decision" } & Decided)
);

export type ChatEvent = Event & { chat: string };

export interface Hunk {
  id: string;
  line: number;
  old: string;
  new: string;
}

export interface StagedFile {
  path: string;
  uri: string;
  kind: "created" | "modified" | "deleted" | "moved";
  source: string | null;
  added: number;
  removed: number;
  conflict: boolean;
  old: string | null;
  new: string | null;
  hunks: Hunk[];
  conflicting_hunks: string[];
}

export interface ChatSummary {
  chat: string;
  title: string;
  updated: number;
  reason: string | null;
  staged: number;
  state: "running" | "paused" | "waiting" | "idle";
}

export interface Outcome {
  ok: boolean;
  text: string;
}

export interface Provider {
  name: string;
  variable: string;
  model: string;
  has_key: boolean;
}

export interface RunSettings {
  model: string | null;
  mode: string;
}

export interface Focus {
  uri?: string;
  range?: Record<"start" | "end", { line: number; character: number }>;
}

interface Which {
  chat: string;
}

export interface Decision extends Which {
  paths?: string[];
  hunk?: string;
}

/** Each `tandem.NAME` command's fields and result. */
export interface Commands {
  run: [Focus & { prompt: string; current?: string; new?: boolean }, Which];
  ask: Commands["run"];
  send: [Focus & { text: string; chat?: string; new?: boolean }, Which];
  pause: [Which, Which];
  resume: [Which, Which];
  cancel: [Which, Which];
  approve: [{ request: string; choice: string }, Which];
  deny: [{ request: string; text: string }, Which];
  status: [Which, unknown];
  apply: [Decision, Outcome];
  discard: [Decision, Outcome];
  resolve: [Which & { path: string; choice: "mine" | "theirs" | "markers" }, Outcome];
  undo: [Which & { decision: number }, Outcome];
  restore: [Which & { decision?: number }, Outcome];
}

/** Each `tandem/NAME` request's parameters and result. */
export interface Requests {
  chats: [{ uri?: string }, ChatSummary[]];
  transcript: [Which, Event[]];
  changes: [Which, { files: StagedFile[] }];
  contents: [Which & { path: string }, Record<"old" | "new", string | null>];
  settings: [{ chat?: string; uri?: string }, RunSettings];
  providers: [object, Provider[]];
}
