/** The chats that this window knows, and the one that it shows. */

import { type Disposable, EventEmitter, type Memento, Uri, workspace } from "vscode";
import { Chat, lacksEnd, replayed } from "./chat.ts";
import { editorSpelling } from "./paths.ts";
import type { Changes, ChatEvent, StagedFile } from "./protocol.ts";
import type { Server } from "./server.ts";

const SHOWN = "chat";
const TYPING_PAUSE_MS = 400;

export class Chats {
  private readonly changes = new EventEmitter<void>();
  private readonly stageChanges = new EventEmitter<Chat>();
  readonly onDidChange = this.changes.event;
  readonly onDidChangeStage = this.stageChanges.event;
  current: Chat | undefined;
  private turn = 0;
  private readonly byId = new Map<string, Chat>();
  private readonly latestFetch = new WeakMap<Chat, Promise<Changes>>();

  constructor(
    private readonly server: Server,
    private readonly memory: Memento,
  ) {
    server.onEvent((event) => this.hear(event));
    server.onDidChangeState(() => {
      for (const chat of server.state === "running" ? [] : this.all) {
        chat.interrupt();
        chat.jobs = [];
      }
      this.changed();
    });
  }

  get all(): Chat[] {
    return [...this.byId.values()];
  }

  get(id: string): Chat | undefined {
    return this.byId.get(id);
  }

  track(id: string): Chat {
    const chat = this.byId.get(id) ?? new Chat(id);
    this.byId.set(id, chat);
    return chat;
  }

  /** The chat that a command is about. */
  required(): Chat {
    if (!this.current) throw new Error("No chat is open. Start a run, or open one from History.");
    return this.current;
  }

  changed(): void {
    this.changes.fire();
  }

  show(chat: Chat | undefined): void {
    this.turn++;
    this.current = chat;
    void this.memory.update(SHOWN, chat?.id);
    this.changed();
  }

  /** Shows a chat. Unless it is running here it is read anew, as a terminal may have added to it. */
  async open(id: string): Promise<Chat> {
    const turn = ++this.turn;
    return this.read(id, (chat) => {
      if (turn === this.turn) this.show(chat); // unless another has been shown meanwhile
    });
  }

  /** Goes back to the chat that was shown before the window reloaded, or the server did. */
  async restore(): Promise<void> {
    const id = this.memory.get<string>(SHOWN);
    if (id && (this.current?.state ?? "idle") === "idle") await this.open(id);
  }

  /** Typing in a staged file changes its diff, and can begin or end a conflict. */
  followTyping(): Disposable {
    let timer: NodeJS.Timeout | undefined;
    return workspace.onDidChangeTextDocument(({ document: { uri }, contentChanges }) => {
      const chat = this.current;
      if (uri.scheme !== "file" || !contentChanges.length || chat?.state !== "idle") return;
      const isEdited = ({ uri: staged, source }: StagedFile) =>
        staged === uri.toString() || (source !== null && uri.path.endsWith(`/${source}`));
      if (!chat.files.some(isEdited)) return;
      clearTimeout(timer);
      timer = setTimeout(() => this.showStage(chat), TYPING_PAUSE_MS);
    });
  }

  async fetchStage(chat: Chat): Promise<void> {
    const fetch = this.stageOf(chat);
    this.latestFetch.set(chat, fetch);
    let { files, ignored } = await fetch;
    // A later fetch wins, and is waited for, so that the caller never goes on with an old stage.
    for (let seen = fetch; seen !== this.latestFetch.get(chat);) {
      seen = this.latestFetch.get(chat) ?? seen;
      ({ files, ignored } = await seen);
    }
    chat.files = files;
    chat.ignored = ignored;
    this.stageChanges.fire(chat);
    this.changed();
  }

  private async stageOf({ id }: Chat): Promise<Changes> {
    const [changes, spell] = await Promise.all([
      this.server.request("changes", { chat: id }),
      editorSpelling(),
    ]);
    for (const file of changes.files) {
      file.uri = Uri.file(spell(Uri.parse(file.uri).fsPath)).toString();
    }
    return changes;
  }

  private async read(id: string, whenKnown?: (chat: Chat) => void): Promise<Chat> {
    const events = await this.server.request("transcript", { chat: id });
    const elsewhere = lacksEnd(events) && (await this.isRunning(id));
    const known = this.byId.get(id);
    const chat = known && known.state !== "idle" ? known : replayed(id, events, { elsewhere });
    if (known) chat.files = known.files; // its open diffs are not to go blank meanwhile
    this.byId.set(id, chat);
    if (this.current?.id === id) this.current = chat;
    whenKnown?.(chat);
    const [{ plan }, jobs] = await Promise.all([
      this.server.command("status", { chat: id }), // which announces its stage
      this.server.request("jobs", { chat: id }),
    ]);
    chat.hasPlan = plan && chat.state === "idle";
    chat.jobs = jobs.filter(({ running }) => running);
    this.changed();
    return chat;
  }

  /** In any process. */
  private async isRunning(id: string): Promise<boolean> {
    const folders = workspace.workspaceFolders?.map(({ uri }) => uri.toString()) ?? [undefined];
    const lists = await Promise.all(folders.map((uri) => this.server.request("chats", { uri })));
    return lists.flat().some(({ chat, running }) => chat === id && running);
  }

  private hear(event: ChatEvent): void {
    const chat = this.track(event.chat);
    chat.hear(event);
    if (event.type === "run_started" && !event.parent) this.show(chat);
    if (event.type === "stage_changed") this.showStage(chat);
    if (event.type === "run_ended" && event.attempts?.length) {
      // The best attempt's steps have just become the chat's own.
      this.read(chat.id).catch(this.failing(chat, "The best attempt cannot be shown."));
    }
    this.changed();
  }

  private showStage(chat: Chat): void {
    this.fetchStage(chat).catch(this.failing(chat, "The staged edits cannot be shown."));
  }

  private failing(chat: Chat, what: string): (error: unknown) => void {
    return (error) => {
      chat.note("error", `${what} ${String(error)}`);
      this.changed();
    };
  }
}
