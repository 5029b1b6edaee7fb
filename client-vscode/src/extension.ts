/** Wires the parts together, and names the commands. */

import { commands, type ExtensionContext, Uri, window, workspace } from "vscode";
import { Alerts } from "./alerts.ts";
import { Chats } from "./chats.ts";
import { Diffs } from "./diffs.ts";
import { attempt } from "./failures.ts";
import { showLenses } from "./lenses.ts";
import { activeFolder, NextRun } from "./next.ts";
import { pickChat, pickMode, pickModel, setKey } from "./pickers.ts";
import type { Decision } from "./protocol.ts";
import { type Conflict, Review } from "./review.ts";
import { Runs } from "./runs.ts";
import { Server } from "./server.ts";
import { Sides } from "./sides.ts";
import { showStatus } from "./status.ts";
import { Unsaved } from "./unsaved.ts";
import { ChatView, VIEW } from "./view.ts";

/** For `deactivate`, which VS Code waits for, as it does not for subscriptions. */
let stopServer: (() => Promise<void>) | undefined;

export function activate(context: ExtensionContext): void {
  const server = new Server(context.secrets);
  const chats = new Chats(server, context.workspaceState);
  const sides = new Sides(server, chats);
  const diffs = new Diffs(chats, sides);
  const next = new NextRun(server, chats);
  const unsaved = new Unsaved(() => chats.changed());
  const runs = new Runs(server, chats);
  const review = new Review(server, chats, diffs, sides);
  const view = new ChatView(
    Uri.joinPath(context.extensionUri, "dist"),
    server,
    chats,
    runs,
    review,
    diffs,
    next,
    unsaved,
  );
  new Alerts(server, chats, view, review).watch();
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
    apply: () => review.decide("apply"),
    discard: () => review.decide("discard"),
    applyOthers: () => review.applyOthers(),
    resolve: (conflict?: Conflict) => review.resolve(conflict),
    undo: () => review.undo(),
    restore: () => review.restore(),
    saveAll: () => unsaved.saveAll(),
    nextFile: () => diffs.stepFile(1),
    previousFile: () => diffs.stepFile(-1),
    nextHunk: () => diffs.stepHunk(1),
    previousHunk: () => diffs.stepHunk(-1),
    applyFile: (uri?: Uri) => review.decideFile("apply", uri),
    discardFile: (uri?: Uri) => review.decideFile("discard", uri),
    applyHunk: (given?: Decision | Uri) => review.decideHunk("apply", given),
    discardHunk: (given?: Decision | Uri) => review.decideHunk("discard", given),
    chat: () => view.focus(),
    waiting: async () => {
      const chat = [chats.current, ...chats.all].find((each) => each?.needsUser);
      if (chat) chats.show(chat);
      await view.focus();
    },
    newChat: async () => {
      chats.show(undefined);
      await view.focus();
    },
    history: async () => {
      const id = await pickChat(await server.request("chats", { uri: activeFolder() }));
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

  const withPickers = ["undo", "resolve", "steer", "history", "setKey", "pickModel", "pickMode"];

  const log = (error: unknown) => server.output.warn(String(error));
  context.subscriptions.push(
    ...Object.entries(handlers).map(([name, handler]) =>
      commands.registerCommand(`tandem.ui.${name}`, (argument: unknown) => {
        const handle = () => handler(argument as never);
        const picks = withPickers.includes(name) && !argument;
        return attempt(() => (picks ? view.keepingFocus(handle) : handle()));
      }),
    ),
    window.registerWebviewViewProvider(VIEW, view, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    sides.register(),
    diffs.register(),
    showLenses(chats, sides),
    chats.followTyping(),
    next.watch(),
    unsaved.watch(server),
    showStatus(server, chats),
    server.onDidChangeState(() => {
      if (server.state === "running") chats.restore().catch(log);
    }),
    workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("tandem.path")) void attempt(restart);
    }),
  );
  // The status bar and the chat view say if the program is missing; only a command complains.
  server.start().catch(log);
}

export async function deactivate(): Promise<void> {
  await stopServer?.();
}
