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
  | { type: "stage_changed"; staged: string[]; verified: boolean | null; undoable: string[] }
  | { type: "decision"; ok: boolean; text: string }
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
}

export interface ChatSummary {
  chat: string;
  title: string;
  updated: number;
  reason: string | null;
  staged: number;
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
  status: [Which, unknown];
  apply: [Decision, Outcome];
  discard: [Decision, Outcome];
  undo: [Decision, Outcome];
}

/** Each `tandem/NAME` request's parameters and result. */
export interface Requests {
  chats: [{ uri?: string }, ChatSummary[]];
  transcript: [Which, Event[]];
  changes: [Which, { files: StagedFile[] }];
  providers: [object, Provider[]];
}
