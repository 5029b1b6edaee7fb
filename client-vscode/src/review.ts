/** Looking at staged edits, and taking, dropping or taking back some or all of them. */

import { isDeepStrictEqual } from "node:util";
import {
  CodeLens,
  Disposable,
  EventEmitter,
  languages,
  Range,
  type TextDocument,
  Uri,
  window,
} from "vscode";
import type { Chats } from "./chats.ts";
import type { Diffs } from "./diffs.ts";
import { hunkAt } from "./hunks.ts";
import { type Resolution, RESOLUTIONS } from "./messages.ts";
import type { Offer, Rewound, StagedFile } from "./protocol.ts";
import type { Commands, Server } from "./server.ts";
import { type Side, type Sides, TEXT } from "./sides.ts";
import type { ChatView } from "./view.ts";
import { formChange, shortened, withoutIcons } from "./wording.ts";

type Verb = "apply" | "discard";

interface Decided {
  ok: boolean;
}

export interface Decision {
  chat: string;
  paths: string[];
  hunk?: string;
}

export interface Conflict {
  chat: string;
  path: string;
  choice: Resolution;
  /** Without it, all of the file's conflicts are meant. */
  hunk?: string;
}

/** What comes of a decision is shown from the chat's state. */
export class Review {
  constructor(
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly diffs: Diffs,
    private readonly sides: Sides,
    private readonly view: ChatView,
  ) {}

  /** Opens a file's diff; without a path, that of all the files. */
  async open(path?: string): Promise<void> {
    const chat = this.chats.required();
    await this.chats.fetchStage(chat); // the files may have changed on disk
    const [file, ...more] = chat.files.filter((each) => path === undefined || each.path === path);
    if (!file) throw new Error("Nothing is staged.");
    await (more.length ? this.diffs.openAll(chat) : this.diffs.open(chat, file));
  }

  /** Goes to a chat, such as an attempt's, and opens its edits. */
  async openChat(id: string): Promise<void> {
    const chat = await this.chats.open(id);
    await this.chats.fetchStage(chat);
    if (chat.files.length && this.chats.current === chat) await this.open();
  }

  /** Does what the server has offered in the chat that is shown. */
  async take(offer: Offer): Promise<void> {
    const chat = this.chats.required();
    if (!chat.offers.some((each) => isDeepStrictEqual(each, offer))) return; // it has just lapsed
    const { command, arguments: fields } = offer;
    if (command === "show") return this.openChat(fields.chat as string);
    const result = await this.server.command(command as keyof Commands, fields);
    if (command === "rewind") await this.openChat((result as Rewound).chat);
  }

  async decide(verb: Verb, paths?: string[]): Promise<void> {
    await this.server.command(verb, { chat: this.chats.required().id, paths });
  }

  async applyOthers(): Promise<void> {
    const clean = this.chats.required().files.filter((file) => !file.conflict);
    await this.decide(
      "apply",
      clean.map((file) => file.path),
    );
  }

  /** A button gives its document. A key means the file that is shown, and goes on to the next. */
  async decideFile(verb: Verb, uri?: Uri): Promise<void> {
    const { chat, file } = this.shown(uri);
    await this.decideAndGoOn(verb, { chat: chat.id, paths: [file.path] }, { goOn: !uri });
  }

  /** A lens gives its hunk. A menu or a key means the hunk at the cursor. */
  async decideHunk(verb: Verb, given?: Decision | Uri): Promise<void> {
    if (given && !(given instanceof Uri)) return this.decideAndGoOn(verb, given, { goOn: false });
    const { chat, file, side } = this.shown();
    const editor = window.activeTextEditor;
    // Unsaved typing has moved the lines, so another hunk could be found there.
    if (editor?.document.isDirty) throw new Error("Save your typing first.");
    const hunk = hunkAt(file.hunks, side, editor?.selection.active.line ?? -1);
    if (!hunk) throw new Error("Put the cursor on a changed line first.");
    if (file.conflicting_hunks.includes(hunk.id)) {
      const conflict = await this.pickResolution();
      return conflict && this.resolve({ ...conflict, hunk: hunk.id });
    }
    const decision = { chat: chat.id, paths: [file.path], hunk: hunk.id };
    return this.decideAndGoOn(verb, decision, { goOn: !given });
  }

  /** Without a conflict, the user chooses what to do about the one that is shown, or the first. */
  async resolve(given?: Conflict): Promise<void> {
    const conflict = given ?? (await this.pickResolution());
    if (!conflict) return;
    const { chat, path, choice, hunk } = conflict;
    const file = this.chats.get(chat)?.files.find((each) => each.path === path);
    if (choice === "redo") {
      const lines = file?.hunks.find(({ id }) => id === hunk)?.old.trim();
      const where = lines ? `${path}, where it now says “${shortened(lines, 200)}”` : path;
      const text = `I changed the same lines in ${where}. Redo your edit on top of my text.`;
      await this.server.command("send", { chat, text });
      return;
    }
    const { ok } = (await this.server.command("resolve", { chat, path, choice, hunk })) as Decided;
    if (ok && file && choice === "markers") await window.showTextDocument(Uri.parse(file.uri));
  }

  /** Undoes an apply at once only if it was the last thing done in the chat. Otherwise it asks. */
  async undo(): Promise<void> {
    const chat = this.chats.required();
    const applies = chat.decisions.filter((each) => each.take_back && each.action === "apply");
    if (!applies.length) throw new Error("This chat has applied nothing that could be undone.");
    const last = chat.items.findLast(({ kind }) => kind === "decision" || kind === "user");
    const items = applies
      .toReversed()
      .map((apply) => ({ label: withoutIcons(apply.files.join(", ")), apply }));
    const picked =
      items.find(({ apply }) => apply === last) ??
      (await this.view.keepingFocus(() =>
        window.showQuickPick(items, { placeHolder: "Undo the edits to which files?" }),
      ));
    if (picked?.apply.take_back) await this.take(picked.apply.take_back);
  }

  async restore(): Promise<void> {
    await this.server.command("restore", { chat: this.chats.required().id });
  }

  private async decideAndGoOn(
    verb: Verb,
    decision: Decision,
    { goOn }: { goOn: boolean },
  ): Promise<void> {
    const chat = this.chats.track(decision.chat);
    const index = chat.files.findIndex(({ path }) => decision.paths.includes(path));
    const file = chat.files[index];
    const { showsAll } = this.diffs;
    const hunk = file?.hunks.findIndex(({ id }) => id === decision.hunk) ?? -1;
    // The multi-file diff is moved in first, as it takes a while to show the decision.
    if (goOn && showsAll) await (decision.hunk ? this.diffs.stepHunk(1) : this.diffs.stepFile(1));
    const { ok } = (await this.server.command(verb, decision)) as Decided;
    await this.chats.fetchStage(chat);
    await this.sides.upToDate(chat);
    if (!ok || !goOn || showsAll) return;
    const next = chat.files[index] ?? chat.files[0];
    const line = next?.path === file?.path ? next?.hunks[hunk]?.line : undefined;
    if (next) await this.diffs.open(chat, next, line);
  }

  private async pickResolution(): Promise<Conflict | undefined> {
    const { shown } = this.diffs;
    const chat = shown?.chat ?? this.chats.required();
    const file = [shown?.file, ...chat.files].find((each) => each?.conflict);
    if (!file) throw new Error("No staged file conflicts with your changes.");
    const placeHolder = `You changed the same lines in ${file.path}`;
    const picked = await this.view.keepingFocus(() =>
      window.showQuickPick(RESOLUTIONS, { placeHolder }),
    );
    return picked && { chat: chat.id, path: file.path, choice: picked.choice };
  }

  private shown(uri?: Uri): Side {
    const side = (uri && this.sides.at(uri)) ?? this.diffs.shown;
    if (!side) throw new Error("Open the diff of a staged file first.");
    return side;
  }
}

/** The choices above each hunk of a staged file. */
export function showLenses(chats: Chats, sides: Sides): Disposable {
  const changes = new EventEmitter<void>();
  return Disposable.from(
    languages.registerCodeLensProvider(
      { scheme: TEXT },
      {
        onDidChangeCodeLenses: changes.event,
        provideCodeLenses: (document) => {
          const found = sides.at(document.uri);
          // The hunks' lines are those of the saved text.
          return found?.side === "new" && !document.isDirty ? lenses(document, found) : [];
        },
      },
    ),
    chats.onDidChangeStage(() => changes.fire()),
  );
}

function lenses(document: TextDocument, { chat, file }: Side): CodeLens[] {
  return file.hunks.flatMap((hunk) => {
    const line = Math.min(hunk.line, document.lineCount - 1);
    const lens = (title: string, name: string, argument: object) =>
      new CodeLens(new Range(line, 0, line, 0), {
        title,
        command: `tandem.ui.${name}`,
        arguments: [{ chat: chat.id, ...argument }],
      });
    if (file.conflicting_hunks.includes(hunk.id)) {
      return RESOLUTIONS.map(({ choice, label }, index) =>
        lens(index ? label : `$(warning) Conflict: ${label}`, "resolve", {
          path: file.path,
          choice,
          hunk: hunk.id,
        }),
      );
    }
    const decision = { paths: [file.path], hunk: hunk.id };
    const [apply, discard] = wholeFile(file) ?? ["Apply hunk", "Discard hunk"];
    return [
      lens(withoutIcons(apply), "applyHunk", decision),
      lens(discard, "discardHunk", decision),
    ];
  });
}

/** The lenses' words for a change that is taken whole, and is more than its lines show. */
function wholeFile(file: StagedFile): [apply: string, discard: string] | undefined {
  if (file.kind === "deleted") return ["Delete the file", "Keep the file"];
  if (file.source !== null) return [`Move from ${file.source}`, "Discard the move"];
  const form = file.hunks.length === 1 && formChange(file);
  return form ? [`Apply, with ${form}`, "Discard"] : undefined;
}
