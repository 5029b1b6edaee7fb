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
  /** A patch, or empty. An older server sends none. */
  diff?: string;
}

export interface ToolCall {
  call: string;
  tool: string;
  title: string;
}

export interface AttemptResult {
  attempt: number;
  chat: string;
  model: string;
  reason: string;
  verified: boolean | null;
  proven: boolean | null;
  proof: string;
  changed: string[];
}

/** Here and in `Event`, an optional field is one that an older server did not record. */
export interface Ending {
  reason: string;
  text: string;
  changed: string[];
  applied: boolean;
  conflicts: string[];
  usage?: Usage;
  attempts?: AttemptResult[];
  unstaged?: string[];
  /** What commands outside the sandbox changed or applied. */
  disk_diff?: string;
}

export interface Verdict {
  verified: boolean | null;
  proven: boolean | null;
  proof: string;
}

export interface Decided {
  action: "apply" | "discard" | "undo" | "restore";
  ok: boolean;
  text: string;
  files: string[];
  unsaved: string[];
  decision?: number | null;
}

export interface Job {
  job: string;
  command: string;
}

export type Event = { parent?: string } & (
  | { type: "run_started"; prompt: string }
  | { type: "step_started" | "text_withdrawn" | "paused" | "compacted" | "plan_offered" }
  | { type: "text" | "reasoning" | "steered" | "queued"; text: string }
  | { type: "retrying"; error: string; seconds: number }
  | { type: "model_fallback"; model: string; why: string }
  | { type: "model_called"; model: string; usage: Usage }
  | ({ type: "tool_started" } & ToolCall)
  | ({ type: "tool_ended"; ok: boolean; ms: number; output: string } & ToolCall)
  | { type: "todos"; items: Todo[] }
  | { type: "question"; question: string; text: string; wait: boolean; options?: string[] }
  | { type: "answered"; question: string; text: string }
  | { type: "verify_started" | "proof_started"; command: string }
  | { type: "verify_ended"; command: string; ok: boolean }
  | { type: "proof_ended"; proven: boolean | null; text: string }
  | { type: "attempt_started"; attempt: number; model: string }
  | { type: "attempt_ended"; result: AttemptResult }
  | ({ type: "job_started" } & Job)
  | ({ type: "job_ended"; code: number | null } & Job)
  | { type: "notice"; text: string; level: "info" | "warning" }
  | ({ type: "run_ended" } & Ending)
  | ({ type: "approval_requested" } & Approval)
  | { type: "approval_settled"; request: string }
  | ({ type: "stage_changed"; staged: string[]; reversible: number[] } & Verdict)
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

export interface Changes {
  files: StagedFile[];
  ignored: string[];
}

export interface ChatSummary {
  chat: string;
  title: string;
  updated: number;
  reason: string | null;
  staged: number;
  running?: boolean;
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
  reasoning: string;
  attempts: number;
  /** The URI of the project. */
  root: string;
}

export interface ListedModel {
  name: string;
  window: number | null;
  input_price: number | null;
  output_price: number | null;
  reasoning: string[];
  current: boolean;
}

export interface SlashCommand {
  name: string;
  description: string;
  hint: string;
}

/** Before a run, or after one of its steps. Both count from 1. */
export interface Moment {
  run: number;
  step?: number;
}

export interface Focus {
  uri?: string;
  range?: Record<"start" | "end", { line: number; character: number }>;
}

interface Which {
  chat: string;
}

/** A chat, or else a new chat in the folder of `uri`. */
export interface Where {
  chat?: string;
  uri?: string;
}

export interface Decision extends Which {
  paths?: string[];
  hunk?: string;
}

/** Each `tandem.NAME` command's fields and result. */
export interface Commands {
  run: [Focus & { prompt: string; current?: string; new?: boolean }, Which];
  ask: Commands["run"];
  send: [Focus & { text: string; chat?: string; new?: boolean; images?: string[] }, Which];
  answer: [Which & { question: string; text: string }, Which];
  proceed: [Which, Which];
  stop: [Which & { job: string }, Which];
  rewind: [Which & Moment, Which & { text: string }];
  pause: [Which, Which];
  resume: [Which, Which];
  cancel: [Which, Which];
  approve: [{ request: string; choice: string }, Which];
  deny: [{ request: string; text: string }, Which];
  status: [Which, { plan: boolean }];
  apply: [Decision, Outcome];
  discard: [Decision, Outcome];
  resolve: [Which & { path: string; choice: "mine" | "theirs" | "markers" }, Outcome];
  undo: [Which & ({ decision: number } | { paths: string[] }), Outcome];
  restore: [Which & { decision?: number }, Outcome];
}

/** Each `tandem/NAME` request's parameters and result. */
export interface Requests {
  chats: [{ uri?: string }, ChatSummary[]];
  transcript: [Which, Event[]];
  changes: [Which, Changes];
  contents: [Which & { path: string }, Record<"old" | "new", string | null>];
  settings: [Where, RunSettings];
  models: [Where, ListedModel[]];
  commands: [{ uri?: string }, SlashCommand[]];
  jobs: [Which, (Job & { running: boolean })[]];
  output: [Which & { job: string }, { text: string }];
  providers: [object, Provider[]];
}
