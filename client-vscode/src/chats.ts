/** This window's copies of the server's chats, and which of them it shows. */

import { resolve } from "node:path";
import {
  Disposable,
  EventEmitter,
  type Memento,
  type TextDocument,
  Uri,
  window,
  workspace,
} from "vscode";
import type { Item } from "./messages.ts";
import { editorSpelling } from "./paths.ts";
import type { DecisionItem, Offer, Panels, StagedFile, StateChange } from "./protocol.ts";
import type { Server } from "./server.ts";

const SHOWN = "chat";
const WITH_UNSAVED = "chatsWithUnsavedEdits";
const TYPING_PAUSE_MS = 400;
/** A decision or the end of a run is several changes in a row, which need only one fetch. */
const GATHER_MS = 20;

type Stage = Pick<Chat, "files" | "ignored" | "root" | "locate">;

export class Chat {
  panels: Panels;
  readonly items: Item[] = [];
  /** The staged files, with their texts. Being large, they are fetched apart from the state. */
  files: StagedFile[] = [];
  ignored: string[] = [];
  root: Uri | undefined;
  /** The file that the server's name stands for. Known once the stage has been fetched. */
  locate: ((name: string) => Uri) | undefined;
  /** False for a chat that the window only knows of because another process runs it. */
  wasShown = false;

  constructor(readonly id: string) {
    this.panels = blankPanels(id);
  }

  get isIdle(): boolean {
    return this.panels.state === "idle";
  }

  get needsUser(): boolean {
    return this.panels.approvals.length + this.panels.questions.length > 0;
  }

  get title(): string {
    return this.items.find((item) => item.kind === "user")?.text.slice(0, 200) ?? "";
  }

  get decisions(): DecisionItem[] {
    return this.items.filter((item) => item.kind === "decision");
  }

  /** Those of the chat as a whole, and those of its items. */
  get offers(): Offer[] {
    const ofItems = this.items.flatMap((item) => {
      if (item.kind === "attempts") return item.rows.map(({ review }) => review);
      return item.kind === "decision" ? [item.take_back, item.way_on] : null;
    });
    return [...this.panels.offers, ...ofItems.filter((offer) => offer !== null)];
  }

  /** The buffers that a decision has changed, and that are still unsaved. */
  get unsaved(): TextDocument[] {
    const { locate } = this;
    if (!locate || !this.panels.unsaved.length) return [];
    const paths = new Set(this.panels.unsaved.map((name) => locate(name).fsPath));
    return workspace.textDocuments.filter(
      ({ uri, isDirty }) => isDirty && uri.scheme === "file" && paths.has(uri.fsPath),
    );
  }
}

export interface ChatChange {
  chat: Chat;
  before: Panels;
  /** The items that are new. */
  added: Item[];
  /** An apply that has just lost edits, as to Ctrl+Z. */
  takenBack: DecisionItem | undefined;
}

export class Chats {
  private readonly changes = new EventEmitter<void>();
  private readonly stateChanges = new EventEmitter<ChatChange>();
  private readonly stageChanges = new EventEmitter<Chat>();
  /** Anything that the window shows may have changed. */
  readonly onDidChange = this.changes.event;
  readonly onDidChangeState = this.stateChanges.event;
  readonly onDidChangeStage = this.stageChanges.event;
  current: Chat | undefined;
  private turn = 0;
  private readonly byId = new Map<string, Chat>();
  /** The chats whose applied edits the window's buffers may have had when it or its server ended. */
  private readonly withUnsaved: string[];
  /** For each request for a whole state: the changes that have come since it was sent. */
  private readonly reads = new Set<StateChange[]>();
  private readonly latestFetch = new WeakMap<Chat, Promise<Stage>>();
  private readonly fetchTimers = new WeakMap<Chat, NodeJS.Timeout>();

  constructor(
    private readonly server: Server,
    private readonly memory: Memento,
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.withUnsaved = memory.get(WITH_UNSAVED, []);
    server.onDidChangeChat((change) => this.follow(change));
    server.onDidChangeState(() => {
      // The next server tells which runs are still going.
      for (const chat of server.state === "running" ? [] : this.all) {
        if (chat.unsaved.length) this.withUnsaved.push(chat.id);
        chat.panels = blankPanels(chat.id);
      }
      this.changed();
    });
  }

  get all(): Chat[] {
    return [...this.byId.values()];
  }

  /** The chats that are not shown, and have a run or a job going. */
  get othersAtWork(): Chat[] {
    return this.all.filter(
      (chat) => chat !== this.current && (!chat.isIdle || chat.panels.jobs.length > 0),
    );
  }

  get unsaved(): TextDocument[] {
    return [...new Set(this.all.flatMap((chat) => chat.unsaved))];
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
    const ids = this.all.filter((chat) => chat.unsaved.length).map(({ id }) => id);
    if (ids.join() !== this.memory.get(WITH_UNSAVED, []).join()) {
      void this.memory.update(WITH_UNSAVED, ids);
    }
    this.changes.fire();
  }

  show(chat: Chat | undefined): void {
    this.turn++;
    this.current = chat;
    if (chat) chat.wasShown = true;
    if (chat?.isIdle) this.fetchStageSoon(chat, 0);
    void this.memory.update(SHOWN, chat?.id);
    this.changed();
  }

  /** Reads a chat and shows it, unless another has been shown meanwhile. */
  async open(id: string): Promise<Chat> {
    const turn = ++this.turn;
    const chat = await this.read(id);
    if (turn === this.turn) this.show(chat);
    return chat;
  }

  /** Goes back to the chat that was shown before the window reloaded, or the server did. */
  async restore(): Promise<void> {
    const id = this.memory.get<string>(SHOWN);
    const others = this.withUnsaved.splice(0).filter((each) => each !== id);
    await Promise.all([
      id && this.open(id),
      ...others.map(async (each) => this.fetchStage(await this.read(each))),
    ]);
  }

  /** A change to a staged file changes its diff and its conflicts. Saving changes what is unsaved. */
  followFiles(): Disposable {
    const showUnsaved = () => {
      if (this.all.some(({ panels }) => panels.unsaved.length)) this.changed();
    };
    const refetchIf = (isChanged: (file: StagedFile) => boolean) => {
      const chat = this.current;
      if (chat?.isIdle && chat.files.some(isChanged)) this.fetchStageSoon(chat, TYPING_PAUSE_MS);
    };
    const changed = (uri: Uri) =>
      refetchIf((file) =>
        // The watcher names only the folder when one is deleted or renamed.
        [Uri.parse(file.uri), formerUri(this.current, file)].some(({ path }) =>
          `${path}/`.startsWith(`${uri.path}/`),
        ),
      );
    const disk = workspace.createFileSystemWatcher("**/*");
    return Disposable.from(
      workspace.onDidChangeTextDocument(({ document: { uri }, contentChanges }) => {
        showUnsaved();
        if (uri.scheme === "file" && contentChanges.length) changed(uri);
      }),
      workspace.onDidOpenTextDocument(showUnsaved),
      workspace.onDidCloseTextDocument(showUnsaved),
      disk,
      disk.onDidChange(changed),
      disk.onDidCreate(changed),
      disk.onDidDelete(changed),
      // The watcher sees only the workspace, and not all of that.
      window.onDidChangeWindowState(({ focused }) => refetchIf(() => focused)),
    );
  }

  async fetchStage(chat: Chat): Promise<void> {
    clearTimeout(this.fetchTimers.get(chat));
    const fetch = this.stageOf(chat);
    this.latestFetch.set(chat, fetch);
    let stage = await fetch;
    // A later fetch wins, and is waited for, so that the caller never goes on with an old stage.
    for (let seen = fetch; seen !== this.latestFetch.get(chat);) {
      seen = this.latestFetch.get(chat) ?? seen;
      stage = await seen;
    }
    Object.assign(chat, stage);
    this.stageChanges.fire(chat);
    this.changed();
  }

  fetchStageSoon(chat: Chat, ms = GATHER_MS): void {
    clearTimeout(this.fetchTimers.get(chat));
    const fetch = () => void this.fetchStage(chat).catch(this.onFailure);
    this.fetchTimers.set(chat, setTimeout(fetch, ms));
  }

  private async stageOf({ id }: Chat): Promise<Stage> {
    const [changes, spell] = await Promise.all([
      this.server.request("changes", { chat: id }),
      editorSpelling(),
    ]);
    // From the real root: `..` leads elsewhere from a link to it.
    const locate = (name: string) => Uri.file(spell(resolve(Uri.parse(changes.root).fsPath, name)));
    const files = changes.files.map((file) => ({
      ...file,
      uri: locate(Uri.parse(file.uri).fsPath).toString(),
    }));
    return { files, ignored: changes.ignored, root: locate("."), locate };
  }

  private async read(id: string): Promise<Chat> {
    const meanwhile: StateChange[] = [];
    this.reads.add(meanwhile);
    const { items, ...panels } = await this.server
      .request("state", { chat: id })
      .finally(() => this.reads.delete(meanwhile));
    const chat = this.track(id);
    // A change can overtake the answer, so those that came meanwhile go on top of it again.
    const whole = { panels, items: [...items.entries()], length: items.length };
    for (const change of [whole, ...meanwhile]) if (change.panels.chat === id) copy(change, chat);
    this.changed();
    return chat;
  }

  private follow(change: StateChange): void {
    for (const meanwhile of this.reads) meanwhile.push(change);
    const chat = this.track(change.panels.chat);
    const { panels: before, isIdle: wasIdle } = chat;
    const known = chat.items.length;
    const added = change.items.filter(([index]) => index >= known).map(([, item]) => item);
    if (known + added.length < change.length) {
      // The server had this chat open before it began to send its changes.
      if (!this.reads.size) this.read(chat.id).catch(this.onFailure);
      return;
    }
    const [takenBack] = change.items.flatMap(([index, item]) => {
      const old = chat.items[index];
      const wasWhole = old?.kind === "decision" && !old.since;
      return wasWhole && item.kind === "decision" && item.since ? [item] : [];
    });
    copy(change, chat);
    if (chat.isIdle && chat.wasShown) {
      if (!wasIdle) chat.files = []; // until the new stage is known, the old one must not stand for it
      this.fetchStageSoon(chat);
    }
    this.stateChanges.fire({ chat, before, added, takenBack });
    this.changed();
  }
}

/** Where the file is before its edits are applied. */
export function formerUri(chat: Chat | undefined, { uri, source }: StagedFile): Uri {
  return chat?.locate && source !== null ? chat.locate(source) : Uri.parse(uri);
}

function copy({ panels, items, length }: StateChange, chat: Chat): void {
  chat.panels = panels;
  chat.items.splice(length);
  for (const [index, item] of items) chat.items[index] = item;
}

function blankPanels(chat: string): Panels {
  return {
    chat,
    state: "idle",
    activity: "",
    mode: null,
    runs: 0,
    unfinished: false,
    has_plan: false,
    approvals: [],
    review: null,
    questions: [],
    queued: [],
    todos: [],
    jobs: [],
    previews: [],
    staged: [],
    verdict: { verified: null, proven: null, proof: "", text: "", checked: null },
    unstaged: [],
    unsaved: [],
    attempts_at: null,
    model: "",
    model_calls: 0,
    usage: { input_tokens: 0, output_tokens: 0, cached_tokens: 0, cost: null },
    spending: "",
    context_tokens: 0,
    offers: [],
  };
}
