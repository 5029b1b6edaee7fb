/** One chat as it is shown, built from its events, live or replayed. */

import { activityIn, attemptOf, endedRow, withRow } from "./attempt-rows.ts";
import { Items } from "./items.ts";
import type {
  AttemptRow,
  AttemptsItem,
  DecisionItem,
  Item,
  NoticeItem,
  QuestionItem,
  RunState,
  ToolItem,
} from "./messages.ts";
import type {
  Approval,
  Ending,
  Event,
  Job,
  StagedFile,
  Todo,
  ToolCall,
  Usage,
  Verdict,
} from "./protocol.ts";

export class Chat {
  readonly id: string;
  readonly items = new Items();
  readonly approvals = new Map<string, Approval>();
  /** The questions that the current run has asked, and that have no answer yet. */
  readonly questions = new Set<string>();
  state: RunState = "idle";
  activity = "";
  /** What the user has sent, and the model has yet to get. */
  queued: string[] = [];
  todos: Todo[] = [];
  files: StagedFile[] = [];
  verdict: Verdict = { verified: null, proven: null, proof: "" };
  ignored: string[] = [];
  unstaged: string[] = [];
  /** Those that are running. */
  jobs: Job[] = [];
  hasPlan = false;
  /** Of the latest run. */
  attempts: { index: number; rows: AttemptRow[] } | undefined;
  unfinished = false;
  model = "";
  tokens = 0;
  cost: number | null = null;

  private readonly openCalls = new Map<string, [index: number, item: ToolItem]>();
  private readonly answers: string[] = [];
  private readonly attached = new Map<string, string[]>();
  private readonly streams = new Map<"reply" | "reasoning", { index: number; text: string }>();
  private runs = 0;
  private step = 0;
  private lastOfStep: number | undefined;
  private spentBeforeRun = { tokens: 0, cost: this.cost };
  private lastReply = "";

  constructor(id: string) {
    this.id = id;
  }

  get resumable(): boolean {
    return this.state === "paused" || (this.state === "idle" && this.unfinished);
  }

  get needsUser(): boolean {
    return this.approvals.size + this.questions.size > 0;
  }

  get decisions(): DecisionItem[] {
    return this.items.all.filter((item) => item.kind === "decision");
  }

  hear(event: Event): void {
    const attempt = attemptOf(event);
    if (attempt) this.hearAttempt(attempt, event);
    switch (event.type) {
      case "tool_started":
        if (!attempt) this.startCall(event, event.parent);
        break;
      case "tool_ended": {
        const { ok, output, ms } = event;
        if (!attempt) this.endCall(event, event.parent, { ok, output, ms });
        break;
      }
      case "step_started":
        this.state = "running";
        this.activity = attempt ? "Working" : "Thinking";
        if (!event.parent) this.hearOwnRun(event);
        break;
      case "paused":
        this.state = "paused";
        break;
      case "model_called":
        this.count(event.usage);
        if (!event.parent) this.model = event.model;
        break;
      case "retrying":
        this.activity = `Retrying in ${Math.ceil(event.seconds)} s: ${event.error}`;
        break;
      case "model_fallback":
        this.note("warning", `Going on with ${event.model}: ${event.why}`);
        break;
      case "notice":
        this.note(event.level, event.text);
        break;
      case "question": {
        const { question, text, wait, options = [] } = event;
        this.questions.add(question);
        this.items.add({ kind: "question", question, text, wait, options });
        break;
      }
      case "answered":
        this.questions.delete(event.question);
        this.answers.push(event.text);
        this.closeQuestions(({ question }) => question === event.question);
        this.addUser(event.text);
        break;
      case "approval_requested":
        this.approvals.set(event.request, event);
        break;
      case "approval_settled":
        this.approvals.delete(event.request);
        break;
      case "stage_changed":
        this.verdict = { verified: event.verified, proven: event.proven, proof: event.proof };
        this.items.update("decision", (item) => {
          const reversible = item.decision !== null && event.reversible.includes(item.decision);
          return reversible !== item.reversible && { ...item, reversible };
        });
        break;
      case "job_started":
        if (!attempt) this.jobs = [...this.jobs, { job: event.job, command: event.command }];
        break;
      case "job_ended":
        if (!attempt) this.endJob(event);
        break;
      case "decision": {
        const { action, ok, text, files, decision = null } = event;
        this.items.add({ kind: "decision", action, ok, text, files, decision, reversible: false });
        if (action === "undo")
          this.unstaged = this.unstaged.filter((name) => !files.includes(name));
        break;
      }
      case "queued":
        this.queued.push(event.text);
        break;
      default:
        if (!event.parent) this.hearOwnRun(event);
    }
  }

  note(level: NoticeItem["level"], text: string): void {
    this.items.add({ kind: "notice", level, text });
  }

  endReply(): void {
    this.streams.clear();
  }

  /** For a run whose end will never be reported. */
  interrupt(): void {
    if (this.state === "idle") return;
    this.note("warning", "The run was interrupted. Its edits are kept.");
    this.rest({ unfinished: true });
  }

  /** For a run in another process, whose events do not come here. */
  leaveRunning(): void {
    const text = "This chat is running in a terminal or another window. Open it again to see more.";
    this.note("info", text);
    this.rest({ unfinished: false });
  }

  /** Shows these images with the user's message, once that is among the items after `from`. */
  attach(text: string, images: string[], from: number): void {
    const index = this.items.all.findIndex(
      (item, at) => at >= from && item.kind === "user" && item.text === text,
    );
    if (index < 0) this.attached.set(text, images);
    else this.items.put(index, { kind: "user", text, images });
  }

  showAttempts(rows: AttemptRow[], { ranked }: { ranked: boolean }): void {
    const item: AttemptsItem = { kind: "attempts", rows, ranked, shown: this.id };
    this.attempts = { index: this.attempts?.index ?? this.items.all.length, rows };
    this.items.put(this.attempts.index, item);
  }

  /** An attempt's steps are one line in its row. Its questions and notices are the chat's. */
  private hearAttempt(attempt: number, event: Event): void {
    const rows = this.attempts?.rows ?? [];
    const row = rows.find((each) => each.attempt === attempt);
    const activity = activityIn(event);
    if (row && activity) this.showAttempts(withRow(rows, { ...row, activity }), { ranked: false });
    if (event.type === "steered" && this.queued.includes(event.text)) this.hearOwnRun(event);
  }

  /** The events that say nothing of the chat when they come from a child run. */
  private hearOwnRun(event: Event): void {
    switch (event.type) {
      case "run_started":
        this.interrupt();
        if (!this.unfinished) this.todos = [];
        this.state = "running";
        this.activity = "Starting";
        this.lastReply = "";
        this.hasPlan = false;
        this.attempts = undefined;
        this.spentBeforeRun = { tokens: this.tokens, cost: this.cost };
        for (const text of this.queued.splice(0)) this.addUser(text);
        this.items.setMoment(this.addUser(event.prompt), { run: ++this.runs });
        break;
      case "step_started":
        this.endReply();
        this.step++;
        this.lastOfStep = undefined;
        break;
      case "reasoning":
      case "text":
        if (this.activity.startsWith("Retrying")) this.activity = "Thinking";
        this.stream(event.type === "text" ? "reply" : "reasoning", event.text);
        break;
      case "text_withdrawn":
        for (const [kind, { index }] of this.streams) this.items.put(index, { kind, text: "" });
        this.lastReply = "";
        this.endReply();
        break;
      case "steered":
        // A late answer also comes as `steered`, and is on the screen already.
        if (this.queued.includes(event.text)) {
          this.queued.splice(this.queued.indexOf(event.text), 1);
          this.addUser(event.text);
        } else if (!this.answers.some((answer) => event.text.endsWith(answer))) {
          this.addUser(event.text);
        }
        break;
      case "todos":
        this.todos = event.items;
        break;
      case "compacted":
        this.note("info", "Older messages were left out, to fit the model's window.");
        break;
      case "verify_started":
        this.startCall(verifying(event.command));
        break;
      case "verify_ended":
        this.endCall(verifying(event.command), undefined, { ok: event.ok });
        break;
      case "proof_started":
        this.startCall(PROVING);
        break;
      case "proof_ended":
        this.endCall(PROVING, undefined, { ok: event.proven === true, output: event.text });
        break;
      case "attempt_started": {
        const row = { attempt: event.attempt, model: event.model, activity: "Starting" };
        this.showAttempts(withRow(this.attempts?.rows ?? [], row), { ranked: false });
        break;
      }
      case "attempt_ended":
        if (!this.attempts) break; // in a record, `run_ended` has them all
        this.showAttempts(withRow(this.attempts.rows, endedRow(event.result)), { ranked: false });
        break;
      case "plan_offered":
        this.hasPlan = true;
        break;
      case "run_ended":
        this.end(event);
    }
  }

  private addUser(text: string): number {
    const images = this.attached.get(text);
    this.attached.delete(text);
    return this.items.add({ kind: "user", text, images });
  }

  /** The step's moment moves to its newest item. */
  private addToStep(item: Item): number {
    const index = this.items.add(item);
    if (this.step) {
      if (this.lastOfStep !== undefined) this.items.setMoment(this.lastOfStep, undefined);
      this.items.setMoment(index, { run: this.runs, step: this.step });
      this.lastOfStep = index;
    }
    return index;
  }

  private stream(kind: "reply" | "reasoning", piece: string): void {
    const open = this.streams.get(kind);
    const text = (open?.text ?? "") + piece;
    if (open) this.items.put(open.index, { kind, text });
    this.streams.set(kind, { index: open?.index ?? this.addToStep({ kind, text }), text });
    if (kind === "reply") this.lastReply = text;
  }

  private closeQuestions(which: (item: QuestionItem) => boolean): void {
    this.items.update(
      "question",
      (item) => item.options.length > 0 && which(item) && { ...item, options: [] },
    );
  }

  private startCall({ call, tool, title }: ToolCall, parent?: string): [number, ToolItem] {
    const item: ToolItem = { kind: "tool", tool, title, status: "running", nested: !!parent };
    const isCheck = call === PROVING.call || call === "verify"; // these follow the last step
    const open: [number, ToolItem] = [isCheck ? this.items.add(item) : this.addToStep(item), item];
    this.openCalls.set(`${parent ?? ""}/${call}`, open);
    this.activity = "Working";
    return open;
  }

  private endCall(
    call: ToolCall,
    parent: string | undefined,
    { ok, ...result }: { ok: boolean; output?: string; ms?: number },
  ): void {
    const key = `${parent ?? ""}/${call.call}`;
    const [index, item] = this.openCalls.get(key) ?? this.startCall(call, parent);
    this.openCalls.delete(key);
    this.items.put(index, { ...item, ...result, status: ok ? "ok" : "failed" });
  }

  private endJob({ job, command, code }: Job & { code: number | null }): void {
    this.jobs = this.jobs.filter((each) => each.job !== job);
    const how = code === null ? "was stopped" : `ended with exit code ${code}`;
    const text = `Job ${job} ${how}: ${command}`;
    this.items.add({ kind: "notice", level: code ? "warning" : "info", text, job });
  }

  private count(usage: Usage): void {
    this.tokens += usage.input_tokens + usage.output_tokens;
    if (usage.cost !== null) this.cost = (this.cost ?? 0) + usage.cost;
  }

  private end(ending: Ending): void {
    const { reason, text, conflicts, usage, attempts = [] } = ending;
    this.unstaged = ending.unstaged ?? [];
    const unsaid = withoutPrefix(text.trim(), this.lastReply.trim());
    if (reason === "done") {
      if (unsaid) this.items.add({ kind: "reply", text: unsaid });
    } else {
      const level = reason === "error" ? "error" : reason === "cancelled" ? "info" : "warning";
      this.note(level, unsaid || `The run ended early (${reason.replace("_", " ")}).`);
    }
    if (ending.disk_diff) this.items.add({ kind: "diskDiff", text: ending.disk_diff });
    if (conflicts.length) {
      this.note("warning", `You changed the same lines in ${conflicts.join(", ")}.`);
    }
    if (attempts.length && usage) {
      this.showAttempts(attempts.map(endedRow), { ranked: true });
      Object.assign(this, this.spentBeforeRun); // a record has only the best attempt's requests
      this.count(usage);
    }
    this.files = []; // until the new stage is known, so that the old one cannot stand for it
    this.rest({ unfinished: reason !== "done" });
  }

  private rest({ unfinished }: { unfinished: boolean }): void {
    for (const [index, item] of this.openCalls.values()) {
      this.items.put(index, { ...item, status: "unknown" });
    }
    this.openCalls.clear();
    this.approvals.clear();
    this.questions.clear();
    this.closeQuestions(({ wait }) => wait);
    this.endReply();
    this.step = 0;
    this.state = "idle";
    this.unfinished = unfinished;
  }
}

/** Each `text` in a record is a whole reply, and an old record has no `step_started`. */
export function replayed(id: string, events: Event[], { elsewhere } = { elsewhere: false }): Chat {
  const chat = new Chat(id);
  for (const event of events) {
    chat.hear(event);
    if (event.type === "text") chat.endReply();
  }
  if (elsewhere) chat.leaveRunning();
  else chat.interrupt();
  chat.jobs = []; // only the server knows which are still running
  return chat;
}

/** Whether a record's last run is still going, or has crashed. */
export function lacksEnd(events: Event[]): boolean {
  const last = events.findLast(({ type, parent }) => type.startsWith("run_") && !parent);
  return last?.type === "run_started";
}

const PROVING = { call: "prove", tool: "Prove", title: "the tests, without the change" };

function verifying(command: string): ToolCall {
  return { call: "verify", tool: "Verify", title: command };
}

function withoutPrefix(text: string, prefix: string): string {
  return text.startsWith(prefix) ? text.slice(prefix.length).trim() : text;
}
