/** Staged files in the diff editor, with a lens on each hunk. */

import {
  CodeLens,
  commands,
  Disposable,
  EventEmitter,
  languages,
  Range,
  TabInputTextDiff,
  type TextDocument,
  Uri,
  window,
  workspace,
} from "vscode";
import type { Chat } from "./chat.ts";
import type { Chats } from "./chats.ts";
import type { Decision, StagedFile } from "./protocol.ts";

const SCHEME = "tandem-stage";

export interface Side {
  chat: Chat;
  file: StagedFile;
  side: "old" | "new";
}

export class Diffs {
  private readonly textChanges = new EventEmitter<Uri>();
  private readonly lensChanges = new EventEmitter<void>();

  constructor(private readonly chats: Chats) {}

  register(): Disposable {
    return Disposable.from(
      workspace.registerTextDocumentContentProvider(SCHEME, {
        onDidChange: this.textChanges.event,
        provideTextDocumentContent: (uri) => this.text(uri),
      }),
      languages.registerCodeLensProvider(
        { scheme: SCHEME },
        {
          onDidChangeCodeLenses: this.lensChanges.event,
          provideCodeLenses: (document) => this.lenses(document),
        },
      ),
      this.chats.onDidChangeStage((chat) => this.refresh(chat)),
    );
  }

  async open(chat: Chat, file: StagedFile): Promise<void> {
    const name = file.path.split("/").at(-1) ?? file.path;
    const sides = [uriOf({ chat, file, side: "old" }), uriOf({ chat, file, side: "new" })];
    await commands.executeCommand("vscode.diff", ...sides, `${name} (staged by Tandem)`);
  }

  /** What a document shows, if it is one side of a file that is still staged. */
  sideAt(uri: Uri): Side | undefined {
    if (uri.scheme !== SCHEME) return undefined;
    const query = new URLSearchParams(uri.query);
    const chat = this.chats.get(query.get("chat") ?? "");
    const file = chat?.files.find((each) => Uri.parse(each.uri).path === uri.path);
    return chat && file && { chat, file, side: query.get("side") === "old" ? "old" : "new" };
  }

  private text(uri: Uri): string {
    const found = this.sideAt(uri);
    return found ? (found.file[found.side] ?? `(The ${found.side} file is binary.)`) : "";
  }

  private lenses(document: TextDocument): CodeLens[] {
    const found = this.sideAt(document.uri);
    if (found?.side !== "new" || found.file.conflict) return [];
    return found.file.hunks.flatMap((hunk) => {
      const line = Math.min(hunk.line, document.lineCount - 1);
      const range = new Range(line, 0, line, 0);
      const decision: Decision = { chat: found.chat.id, paths: [found.file.path], hunk: hunk.id };
      const lens = (title: string, command: string) =>
        new CodeLens(range, { title, command, arguments: [decision] });
      return [
        lens("Apply hunk", "tandem.ui.applyHunk"),
        lens("Discard hunk", "tandem.ui.discardHunk"),
      ];
    });
  }

  private refresh(chat: Chat): void {
    const isOfChat = (uri: Uri) =>
      uri.scheme === SCHEME && new URLSearchParams(uri.query).get("chat") === chat.id;
    const settled = window.tabGroups.all
      .flatMap((group) => group.tabs)
      .filter(
        ({ input }) =>
          input instanceof TabInputTextDiff &&
          isOfChat(input.modified) &&
          !this.sideAt(input.modified),
      );
    void window.tabGroups.close(settled, true);
    for (const { uri } of workspace.textDocuments) if (isOfChat(uri)) this.textChanges.fire(uri);
    this.lensChanges.fire();
  }
}

function uriOf({ chat, file, side }: Side): Uri {
  return Uri.parse(file.uri).with({ scheme: SCHEME, query: `chat=${chat.id}&side=${side}` });
}
