/** The two sides of a staged file, as documents that VS Code can open. The new one can be edited. */

import { setTimeout as sleep } from "node:timers/promises";
import {
  Disposable,
  EventEmitter,
  type FileChangeEvent,
  FileChangeType,
  FilePermission,
  FileSystemError,
  FileType,
  languages,
  type Memento,
  type TextDocument,
  Uri,
  workspace,
} from "vscode";
import { type Chat, type Chats, formerUri } from "./chats.ts";
import type { StagedFile } from "./protocol.ts";
import type { Server } from "./server.ts";

export const TEXT = "tandem-stage";
/** The image viewer reads from a file system, and cannot use a text document. */
const IMAGE = "tandem-stage-image";
const MOST_LAG_MS = 5000;

export interface Side {
  chat: Chat;
  file: StagedFile;
  side: "old" | "new";
}

export function isImage({ path }: StagedFile): boolean {
  return /\.(avif|bmp|gif|ico|jpe?g|png|svg|webp)$/i.test(path);
}

/** The old side of a move has the old name. */
function placeOf({ chat, file, side }: Side): Uri {
  return side === "old" ? formerUri(chat, file) : Uri.parse(file.uri);
}

/** Words in the place of a side's text, where the two texts would show no change or mislead. */
function description({ file, side }: Side): string | undefined {
  if (file.kind === "deleted" && side === "new") return "(The file is deleted.)";
  const form = file[`${side}_form`];
  if (file[side] === null) {
    const hint = isImage(file) ? " Open it from the chat to see the image." : "";
    return `(The ${side} file is binary${form && `, ${form}`}.${hint})`;
  }
  return form.startsWith("link to ") || (form && file.old === file.new) ? `(${form})` : undefined;
}

export function uriOf({ chat, file, side }: Side, { asImage } = { asImage: false }): Uri {
  const uri = placeOf({ chat, file, side });
  // The image viewer is denied access to an address that has a query.
  return asImage
    ? uri.with({ scheme: IMAGE, authority: `${side}.${chat.id}` })
    : uri.with({ scheme: TEXT, query: `chat=${chat.id}&side=${side}` });
}

function fieldsOf({ scheme, authority, query }: Uri): { chat?: string; side?: string } {
  if (scheme === TEXT) return Object.fromEntries(new URLSearchParams(query));
  const [side, chat] = scheme === IMAGE ? authority.split(".") : [];
  return { chat, side };
}

/** The id of the chat whose stage a document shows, or showed. */
export function chatOf(uri: Uri): string | undefined {
  return fieldsOf(uri).chat;
}

/** A byte order mark overrules these settings, but the status bar would claim that the file has one. */
function mayMisreadUtf8(uri: Uri): boolean {
  const files = workspace.getConfiguration("files", uri);
  const byLanguage = ["encoding", "autoGuessEncoding"].some(
    (key) => files.inspect(key)?.languageIds?.length,
  );
  return byLanguage || files.get("encoding") !== "utf8" || files.get("autoGuessEncoding") === true;
}

export class Sides {
  private readonly textChanges = new EventEmitter<FileChangeEvent[]>();
  /** What each document was last given or has saved, which its next save is a change from. */
  private readonly seen = new Map<string, string>();
  private readonly imageChanges = new EventEmitter<FileChangeEvent[]>();

  constructor(
    private readonly server: Server,
    private readonly chats: Chats,
    private readonly memory: Memento,
  ) {}

  register(): Disposable {
    const readOnly = () => {
      throw FileSystemError.NoPermissions();
    };
    const noFolders = {
      watch: () => Disposable.from(),
      readDirectory: () => [],
      createDirectory: () => undefined,
      delete: readOnly,
      rename: readOnly,
    };
    this.server.saveStaged = (chat) => this.saveAll(chat);
    return Disposable.from(
      workspace.registerFileSystemProvider(
        TEXT,
        {
          ...noFolders,
          onDidChangeFile: this.textChanges.event,
          // Always new and of one size: VS Code then reloads, but leaves merging to the server.
          stat: (uri) => ({
            type: FileType.File,
            ctime: 0,
            mtime: Date.now(),
            size: 0,
            permissions: this.isEditable(uri) ? undefined : FilePermission.Readonly,
          }),
          readFile: (uri) => {
            this.seen.set(uri.toString(), this.text(uri));
            return Buffer.from((mayMisreadUtf8(uri) ? "\ufeff" : "") + this.text(uri));
          },
          writeFile: (uri, content) => this.save(uri, new TextDecoder().decode(content)),
        },
        { isCaseSensitive: true },
      ),
      workspace.registerFileSystemProvider(
        IMAGE,
        {
          ...noFolders,
          onDidChangeFile: this.imageChanges.event,
          stat: async (uri) => {
            const size = (await this.bytes(uri)).length;
            return { type: FileType.File, ctime: 0, mtime: Date.now(), size };
          },
          readFile: (uri) => this.bytes(uri),
          writeFile: readOnly,
        },
        { isCaseSensitive: true, isReadonly: true },
      ),
      this.chats.onDidChangeStage((chat) => this.refresh(chat)),
      workspace.onDidChangeTextDocument(({ document: { uri, isDirty } }) => {
        if (uri.scheme === TEXT) this.remember(uri, isDirty ? this.seenIn(uri) : undefined);
      }),
      workspace.onDidSaveTextDocument(({ uri }) => {
        const found = this.at(uri);
        if (found) this.chats.fetchStageSoon(found.chat);
      }),
      workspace.onDidOpenTextDocument((document) => {
        const found = this.at(document.uri);
        // A description would be checked as code.
        if (found && description(found) && document.languageId !== "plaintext")
          void languages.setTextDocumentLanguage(document, "plaintext");
      }),
    );
  }

  /** What a document shows, if it is one side of a file that is still staged. */
  at(uri: Uri): Side | undefined {
    const chat = this.chats.get(chatOf(uri) ?? "");
    const side = fieldsOf(uri).side === "old" ? "old" : "new";
    const file = chat?.files.find((file) => placeOf({ chat, file, side }).path === uri.path);
    return chat && file && { chat, file, side };
  }

  /** VS Code takes a moment to show new text, and then moves a cursor that was placed before. */
  async upToDate(chat: Chat): Promise<void> {
    const lines = (text: string) => text.replace(/\r\n?/g, "\n");
    const lags = (document: TextDocument) =>
      document.uri.scheme === TEXT &&
      !document.isDirty &&
      chatOf(document.uri) === chat.id &&
      lines(document.getText()) !== lines(this.text(document.uri));
    const deadline = Date.now() + MOST_LAG_MS;
    while (workspace.textDocuments.some(lags) && Date.now() < deadline) await sleep(10);
  }

  private isEditable(uri: Uri): boolean {
    const found = this.at(uri);
    return found?.side === "new" && !found.file.conflict && !description(found);
  }

  private async save(uri: Uri, text: string): Promise<void> {
    const found = this.at(uri);
    if (!found) throw FileSystemError.Unavailable("This file is no longer staged.");
    const { chat, file } = found;
    const seen = this.seenIn(uri);
    // The present text is no stand-in: all that has changed since would count as deleted.
    if (seen === undefined)
      throw FileSystemError.Unavailable("The text that this typing began from is not known.");
    await this.server.command("edit", { chat: chat.id, path: file.path, seen, edited: text });
    this.seen.set(uri.toString(), text);
    if (this.memory.get(uri.toString()) !== undefined) this.remember(uri, text);
    // Until the stage has been fetched again. The hunks were placed in the text from before.
    Object.assign(file, { new: text, hunks: [] });
  }

  private seenIn(uri: Uri): string | undefined {
    return this.seen.get(uri.toString()) ?? this.memory.get<string>(uri.toString());
  }

  /** VS Code brings unsaved typing back after a reload, and does not read its file again. */
  private remember(uri: Uri, seen: string | undefined): void {
    if (this.memory.get(uri.toString()) !== seen) void this.memory.update(uri.toString(), seen);
  }

  private async saveAll(chat?: string): Promise<void> {
    for (const document of workspace.textDocuments) {
      const found = document.isDirty ? this.at(document.uri) : undefined;
      if (!found?.chat.isIdle || (chat && found.chat.id !== chat)) continue;
      if (!(await document.save()))
        throw new Error(
          `Your typing on the staged side of ${found.file.path} could not be saved. ` +
            "Copy it, and run Revert File there.",
        );
    }
  }

  private text(uri: Uri): string {
    const found = this.at(uri);
    if (!found) return ""; // any words would be checked as code, and be listed in Problems
    return description(found) ?? found.file[found.side] ?? "";
  }

  private async bytes(uri: Uri): Promise<Uint8Array> {
    const found = this.at(uri);
    if (!found) throw FileSystemError.FileNotFound(uri);
    const { chat, file, side } = found;
    const contents = await this.server.request("contents", { chat: chat.id, path: file.path });
    return Buffer.from(contents[side] ?? "", "base64");
  }

  private refresh(chat: Chat): void {
    for (const { uri } of workspace.textDocuments) {
      if (chatOf(uri) === chat.id) this.textChanges.fire([{ type: FileChangeType.Changed, uri }]);
    }
    const images = chat.files
      .filter(isImage)
      .flatMap((file) =>
        (["old", "new"] as const).map((side) => uriOf({ chat, file, side }, { asImage: true })),
      );
    this.imageChanges.fire(images.map((uri) => ({ type: FileChangeType.Changed, uri })));
  }
}
