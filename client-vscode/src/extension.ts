/** Wires the parts together, and names the commands. */

import { commands, type ExtensionContext, Uri, window, workspace } from "vscode";
import { Alerts } from "./alerts.ts";
import { Chats } from "./chats.ts";
import { Diffs } from "./diffs.ts";
import { attempt } from "./failures.ts";
import { pickChat, pickMode, pickModel, setKey } from "./pickers.ts";
import type { Decision } from "./protocol.ts";
import { Review } from "./review.ts";
import { Runs } from "./runs.ts";
import { Server } from "./server.ts";
import { showStatus } from "./status.ts";
import { ChatView, VIEW } from "./view.ts";

/** For `deactivate`, which VS Code waits for, as it does not for subscriptions. */
let stopServer: (() => Promise<void>) | undefined;

export function activate(context: ExtensionContext): void {
  const server = new Server(context.secrets);
  const chats = new Chats(server, context.workspaceState);
  const diffs = new Diffs(chats);
  const runs = new Runs(server, chats);
  const review = new Review(server, chats, diffs);
  const view = new ChatView(
    Uri.joinPath(context.extensionUri, "dist"),
    server,
    chats,
    runs,
    review,
  );
  new Alerts(server, chats, view).watch();
  stopServer = () => server.stop();

  async function restart(): Promise<void> {
    if (chats.all.some((chat) => chat.state !== "idle")) {
      const question = "Restart Tandem's server now? That stops the run, and keeps its edits.";
      if (!(await window.showWarningMessage(question, "Restart"))) return;
    }
    await server.restart();
  }

  // The language client registers the server's own `tandem.NAME`, so these are `tandem.ui.NAME`.
  const handlers: Record<string, (argument: never) => unknown> = {
    run: (prompt?: unknown) => runs.prompt("run", "What should Tandem do?", prompt),
    ask: (prompt?: unknown) => runs.prompt("ask", "What do you want to know?", prompt),
    edit: (prompt?: unknown) => runs.editSelection(prompt),
    fix: () => runs.fixProblems(),
    steer: () => runs.steer(),
    pause: () => runs.control("pause"),
    resume: () => runs.control("resume"),
    stop: () => runs.control("cancel"),
    review: () => review.open(),
    apply: () => review.decideAll("apply"),
    discard: () => review.decideAll("discard"),
    undo: () => review.decideAll("undo"),
    applyFile: (uri?: Uri) => review.decideFile("apply", uri),
    discardFile: (uri?: Uri) => review.decideFile("discard", uri),
    applyHunk: (given?: Decision | Uri) => review.decideHunk("apply", given),
    discardHunk: (given?: Decision | Uri) => review.decideHunk("discard", given),
    chat: () => view.focus(),
    newChat: async () => {
      chats.show(undefined);
      await view.focus();
    },
    history: async () => {
      const file = window.activeTextEditor?.document.uri;
      const uri = file && workspace.getWorkspaceFolder(file)?.uri.toString();
      const id = await pickChat(await server.request("chats", { uri }));
      if (id) await Promise.all([chats.open(id), view.focus()]);
    },
    setKey: async () => {
      const providers = await server.request("providers", {});
      if (await setKey(context.secrets, providers)) await restart(); // keys are read at the start
    },
    pickModel: async () => pickModel(await server.request("providers", {})),
    pickMode,
    setUp: async () => {
      const open = () =>
        commands.executeCommand(
          "workbench.action.openWalkthrough",
          `${context.extension.id}#start`,
        );
      // Twice: VS Code only learns of extensions' walkthroughs while it opens its first.
      await open();
      await open();
    },
    restart,
    output: () => server.output.show(),
  };

  const log = (error: unknown) => server.output.warn(String(error));
  context.subscriptions.push(
    ...Object.entries(handlers).map(([name, handler]) =>
      commands.registerCommand(`tandem.ui.${name}`, (argument: never) =>
        attempt(() => handler(argument)),
      ),
    ),
    window.registerWebviewViewProvider(VIEW, view, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    diffs.register(),
    showStatus(server, chats),
    server.onDidChangeState(() => {
      if (server.state === "running") chats.restore().catch(log);
    }),
    workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("tandem.path")) void attempt(restart);
      if (change.affectsConfiguration("tandem")) chats.changed();
    }),
  );
  // The status bar and the chat view say if the program is missing; only a command complains.
  server.start().catch(log);
}

export async function deactivate(): Promise<void> {
  await stopServer?.();
}
