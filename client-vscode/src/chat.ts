/** One chat as it is shown, built from its events, live or replayed. */

import type { DecisionItem, Item, NoticeItem, RunState, ToolItem } from "./messages.ts";
import type { Approval, Ending, Event, StagedFile, Todo, ToolCall, Usage } from "./protocol.ts";

export class Chat {
  readonly id: string;
  readonly items: Item[] = [];
  readonly approvals = new Map<string, Approval>();
  /** The questions that the current run has asked, and that have no answer yet. */
  readonly questions = new Set<string>();
  state: RunState = "idle";
  activity = "";
  /** What the user has sent, and the model has yet to get. */
  queued: string[] = [];
  todos: Todo[] = [];
  files: StagedFile[] = [];
  verified: boolean | null = null;
  unfinished = false;
  model = "";
  tokens = 0;
  cost: number | null = null;

  private readonly changed = new Set<number>();
  private readonly openCalls = new Map<string, [index: number, item: ToolItem]>();
  private readonly answers: string[] = [];
  private reply: { index: number; text: string } | undefined;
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
    return this.items.filter((item) => item.kind === "decision");
  }

  hear(event: Event): void {
    switch (event.type) {
      case "tool_started":
        this.startCall(event, event.parent);
        break;
      case "tool_ended":
        this.endCall(event, event.parent, { ok: event.ok, output: event.output, ms: event.ms });
        break;
      case "step_started":
        this.state = "running";
        this.activity = "Thinking";
        if (!event.parent) this.reply = undefined;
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
      case "question":
        this.questions.add(event.question);
        this.add({ kind: "question", text: event.text });
        break;
      case "answered":
        this.questions.delete(event.question);
        this.answers.push(event.text);
        this.add({ kind: "user", text: event.text });
        break;
      case "approval_requested":
        this.approvals.set(event.request, event);
        break;
      case "approval_settled":
        this.approvals.delete(event.request);
        break;
      case "stage_changed":
        this.verified = event.verified;
        this.markReversible(event.reversible);
        break;
      case "decision": {
        const { action, ok, text, files, decision = null } = event;
        this.add({ kind: "decision", action, ok, text, files, decision, reversible: false });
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
    this.add({ kind: "notice", level, text });
  }

  /** For a run whose end will never be reported. */
  interrupt(): void {
    if (this.state === "idle") return;
    this.note("warning", "The run was interrupted. Its edits are kept.");
    this.rest({ unfinished: true });
  }

  /** The items that have come or changed since the last call, in order. */
  takeChanges(): [number, Item][] {
    const indexes = [...this.changed].sort((a, b) => a - b);
    this.changed.clear();
    return indexes.flatMap((index) => (this.items[index] ? [[index, this.items[index]]] : []));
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
        for (const text of [...this.queued.splice(0), event.prompt])
          this.add({ kind: "user", text });
        break;
      case "text":
        if (this.activity.startsWith("Retrying")) this.activity = "Thinking";
        this.say((this.reply?.text ?? "") + event.text);
        break;
      case "text_withdrawn":
        if (this.reply) this.say("");
        this.reply = undefined;
        break;
      case "steered":
        // A late answer also comes as `steered`, and is on the screen already.
        if (this.queued.includes(event.text)) {
          this.queued.splice(this.queued.indexOf(event.text), 1);
          this.add({ kind: "user", text: event.text });
        } else if (!this.answers.some((answer) => event.text.endsWith(answer))) {
          this.add({ kind: "user", text: event.text });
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
      case "run_ended":
        this.end(event);
    }
  }

  private add(item: Item): number {
    const index = this.items.length;
    this.put(index, item);
    return index;
  }

  private put(index: number, item: Item): void {
    this.items[index] = item;
    this.changed.add(index);
  }

  private markReversible(ids: number[]): void {
    for (const [index, item] of this.items.entries()) {
      if (item.kind !== "decision" || item.decision === null) continue;
      const reversible = ids.includes(item.decision);
      if (reversible !== item.reversible) this.put(index, { ...item, reversible });
    }
  }

  private say(text: string): void {
    this.reply = { index: this.reply?.index ?? this.items.length, text };
    this.lastReply = text;
    this.put(this.reply.index, { kind: "reply", text });
  }

  private startCall({ call, tool, title }: ToolCall, parent?: string): [number, ToolItem] {
    const item: ToolItem = { kind: "tool", tool, title, status: "running", nested: !!parent };
    const open: [number, ToolItem] = [this.add(item), item];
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
    this.put(index, { ...item, ...result, status: ok ? "ok" : "failed" });
  }

  private count(usage: Usage): void {
    this.tokens += usage.input_tokens + usage.output_tokens;
    if (usage.cost !== null) this.cost = (this.cost ?? 0) + usage.cost;
  }

  private end({ reason, text, conflicts }: Ending): void {
    const unsaid = withoutPrefix(text.trim(), this.lastReply.trim());
    if (reason === "done") {
      if (unsaid) this.add({ kind: "reply", text: unsaid });
    } else {
      const level = reason === "error" ? "error" : reason === "cancelled" ? "info" : "warning";
      this.note(level, unsaid || `The run ended early (${reason.replace("_", " ")}).`);
    }
    if (conflicts.length) {
      this.note("warning", `You changed the same lines in ${conflicts.join(", ")}.`);
    }
    this.files = []; // until the new stage is known, so that the old one cannot stand for it
    this.rest({ unfinished: reason !== "done" });
  }

  private rest({ unfinished }: { unfinished: boolean }): void {
    for (const [index, item] of this.openCalls.values()) {
      this.put(index, { ...item, status: "unknown" });
    }
    this.openCalls.clear();
    this.approvals.clear();
    this.questions.clear();
    this.reply = undefined;
    this.state = "idle";
    this.unfinished = unfinished;
  }
}

/** A record has no `step_started`, and each `text` in it is a whole reply. */
export function replayed(id: string, events: Event[]): Chat {
  const chat = new Chat(id);
  for (const event of events) {
    if (event.type === "text") chat.hear({ type: "step_started", parent: event.parent });
    chat.hear(event);
  }
  chat.interrupt();
  return chat;
}

function verifying(command: string): ToolCall {
  return { call: "verify", tool: "Verify", title: command };
}

function withoutPrefix(text: string, prefix: string): string {
  return text.startsWith(prefix) ? text.slice(prefix.length).trim() : text;
}
