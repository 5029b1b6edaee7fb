/** Staged files in the diff editor, one at a time or all together, and moving between them. */

import {
  commands,
  Disposable,
  Range,
  type Tab,
  TabInputCustom,
  TabInputTerminal,
  TabInputText,
  TabInputTextDiff,
  Uri,
  window,
} from "vscode";
import type { Chat, Chats } from "./chats.ts";
import type { StagedFile } from "./protocol.ts";
import { chatOf, isImage, type Side, type Sides, uriOf } from "./sides.ts";
import { formChange, joined, namesOf } from "./wording.ts";

// VS Code does not tell extensions what a multi-file diff or a diff of images shows.
// So those tabs are known by their titles.
const ALL = "Staged by Tandem";
const ONE = " (staged by Tandem)";

export class Diffs {
  private readonly images = new Map<string, Uri>();
  /** What the multi-file diff was opened with. */
  private all: { chat: string; paths: Set<string> } | undefined;
  private shownChat: string | undefined;

  constructor(
    private readonly chats: Chats,
    private readonly sides: Sides,
  ) {}

  register(): Disposable {
    const setContext = () => {
      const tab = activeTab();
      const reviewing = !!tab && (showsAll(tab) || !!this.uriIn(tab));
      void commands.executeCommand("setContext", "tandem.reviewing", reviewing);
    };
    return Disposable.from(
      window.tabGroups.onDidChangeTabs(setContext),
      window.tabGroups.onDidChangeTabGroups(setContext),
      this.chats.onDidChangeStage((chat) => this.closeSettled(chat)),
      this.chats.onDidChange(() => {
        const id = this.chats.current?.id;
        if (id && id !== this.shownChat) this.closeOthers(id);
        this.shownChat = id;
      }),
    );
  }

  /** The side that has the keyboard, or that the active tab shows. */
  get shown(): Side | undefined {
    const tab = activeTab();
    const uris = [window.activeTextEditor?.document.uri, tab && this.uriIn(tab)];
    return uris.map((uri) => uri && this.sides.at(uri)).find(Boolean);
  }

  get showsAll(): boolean {
    const tab = activeTab();
    return !!tab && showsAll(tab);
  }

  async open(chat: Chat, file: StagedFile, line = file.hunks[0]?.line ?? 0): Promise<void> {
    const asImage = isImage(file);
    const [old, now] = (["old", "new"] as const).map((side) =>
      uriOf({ chat, file, side }, { asImage }),
    );
    const name = asImage && file.source === null ? file.path : namesOf(file);
    const title = joined(name, file.kind === "deleted" && "deleted", formChange(file)) + ONE;
    if (asImage && now) this.images.set(title, now);
    if (asImage && (file.kind === "created" || file.kind === "deleted")) {
      await commands.executeCommand("vscode.open", file.kind === "created" ? now : old, {}, title);
    } else {
      await this.sides.upToDate(chat);
      const selection = new Range(line, 0, line, 0);
      await commands.executeCommand("vscode.diff", old, now, title, { selection });
    }
  }

  async openAll(chat: Chat): Promise<void> {
    await window.tabGroups.close(tabs().filter(showsAll));
    this.all = { chat: chat.id, paths: new Set(chat.files.map(({ path }) => path)) };
    const rows = chat.files.map((file) => [
      Uri.parse(file.uri),
      file.kind === "created" ? undefined : uriOf({ chat, file, side: "old" }),
      uriOf({ chat, file, side: "new" }), // also for a deletion, since its lenses and keys need one
    ]);
    await commands.executeCommand("vscode.changes", ALL, rows);
  }

  /** After the last file comes the first. */
  async stepFile(step: 1 | -1, { toLastHunk } = { toLastHunk: false }): Promise<void> {
    const { shown } = this;
    if (await this.stepInAll(step)) {
      // VS Code can only go from change to change.
      let left = shown?.file.hunks.length ?? 0;
      while (left-- > 0 && this.shown?.file.path === shown?.file.path) await this.stepInAll(step);
      return;
    }
    const chat = shown?.chat ?? this.chats.required();
    const index = shown ? chat.files.indexOf(shown.file) + step : Math.min(step, 0);
    const file = chat.files.at(index % chat.files.length);
    if (!file) throw new Error("Nothing is staged.");
    await this.open(chat, file, toLastHunk ? file.hunks.at(-1)?.line : undefined);
  }

  async stepHunk(step: 1 | -1): Promise<void> {
    if (await this.stepInAll(step)) return;
    const { shown } = this;
    const editor = window.activeTextEditor;
    if (shown && editor) {
      const at = editor.selection.active.line;
      const lines = shown.file.hunks.map(({ line }) =>
        Math.min(line, editor.document.lineCount - 1),
      );
      const line = step > 0 ? lines.find((each) => each > at) : lines.findLast((each) => each < at);
      if (line !== undefined) return this.open(shown.chat, shown.file, line);
    }
    return this.stepFile(step, { toLastHunk: step < 0 });
  }

  /** False if the multi-file diff is not shown, or this VS Code is too old to move in it. */
  private async stepInAll(step: 1 | -1): Promise<boolean> {
    const command = `multiDiffEditor.goTo${step > 0 ? "Next" : "Previous"}Change`;
    if (!this.showsAll || !(await commands.getCommands(true)).includes(command)) return false;
    await commands.executeCommand(command);
    return true;
  }

  private uriIn({ input, label }: Tab): Uri | undefined {
    if (input instanceof TabInputTextDiff)
      return chatOf(input.modified) ? input.modified : undefined;
    if (input instanceof TabInputCustom) return chatOf(input.uri) ? input.uri : undefined;
    return this.images.get(label);
  }

  /** A multi-file diff cannot grow, so it also goes once a file is staged that it lacks. */
  private closeSettled(chat: Chat): void {
    const { all } = this;
    const lacksFiles = chat.files.some(({ path }) => !all?.paths.has(path));
    const settled = tabs().filter((tab) => {
      if (showsAll(tab))
        return (all?.chat ?? chat.id) === chat.id && (!chat.files.length || lacksFiles);
      const uri = this.uriIn(tab);
      return uri && chatOf(uri) === chat.id && !this.sides.at(uri);
    });
    void window.tabGroups.close(settled, true);
  }

  /** Apply All means the chat that is shown, so no other chat's diff may be taken for its own. */
  private closeOthers(chat: string): void {
    const others = tabs().filter((tab) => {
      const uri = this.uriIn(tab);
      return showsAll(tab) ? this.all?.chat !== chat : uri && chatOf(uri) !== chat;
    });
    void window.tabGroups.close(others, true);
  }
}

function tabs(): Tab[] {
  return window.tabGroups.all.flatMap((group) => group.tabs);
}

function activeTab(): Tab | undefined {
  return window.tabGroups.activeTabGroup.activeTab;
}

/** A terminal or a file can have the same title. */
function showsAll({ label, input }: Tab): boolean {
  const others = [TabInputTerminal, TabInputText, TabInputTextDiff, TabInputCustom];
  return label.startsWith(ALL) && !others.some((kind) => input instanceof kind);
}
