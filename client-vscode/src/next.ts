/** The settings that the next run will have, as the server works them out. */

import { Disposable, Uri, window, workspace } from "vscode";
import type { Chats } from "./chats.ts";
import { editorSpelling } from "./paths.ts";
import type { RunSettings, SettingsArgs } from "./protocol.ts";
import type { Server } from "./server.ts";

export class NextRun {
  settings: RunSettings | undefined;
  /** The path of its project, unless that is the window's only folder. */
  project: string | undefined;
  private situation = "";
  private turn = 0;

  constructor(
    private readonly server: Server,
    private readonly chats: Chats,
  ) {}

  get where(): SettingsArgs {
    return { chat: this.chats.current?.id, uri: activePlace() };
  }

  watch(): Disposable {
    const refresh = () => void this.refresh();
    const refreshIfMoved = () => {
      const { current } = this.chats;
      const situation = [this.server.state, current?.id ?? activePlace(), current?.isIdle].join();
      if (situation !== this.situation) refresh();
      this.situation = situation;
    };
    return Disposable.from(
      this.chats.onDidChange(refreshIfMoved),
      window.onDidChangeActiveTextEditor(refreshIfMoved),
      workspace.onDidChangeWorkspaceFolders(refresh),
      workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("tandem")) refresh();
      }),
      // `config.toml` may have been changed, here or in another program.
      workspace.onDidSaveTextDocument(({ fileName }) => fileName.endsWith(".toml") && refresh()),
      window.onDidChangeWindowState(({ focused }) => focused && refresh()),
    );
  }

  private async refresh(): Promise<void> {
    if (this.server.state !== "running") return;
    const turn = ++this.turn;
    // A broken setting is reported when a run starts.
    const settings = await this.server.request("settings", this.where).catch(() => undefined);
    const project = settings && (await projectOf(settings));
    if (turn === this.turn) {
      const [first, second] = workspace.workspaceFolders ?? [];
      this.settings = settings;
      this.project = !second && project === first?.uri.fsPath ? undefined : project;
      this.chats.changed();
    }
  }
}

export async function projectOf({ root }: RunSettings): Promise<string> {
  return (await editorSpelling())(Uri.parse(root).fsPath);
}

/** What decides a new chat's project: the active file's folder, or the file if it is in none. */
export function activePlace(): string | undefined {
  const file = window.activeTextEditor?.document.uri;
  const folder = file && workspace.getWorkspaceFolder(file);
  return (folder?.uri ?? (file?.scheme === "file" ? file : undefined))?.toString();
}
