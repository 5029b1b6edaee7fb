/** Wires the parts together, and names the commands. */

import {
  CancellationError,
  commands,
  type CommentReply,
  type ExtensionContext,
  Uri,
  window,
  workspace,
} from "vscode";
import { Alerts, attempt, showFailure } from "./alerts.ts";
import { Chats } from "./chats.ts";
import { Comments, type Remark } from "./comments.ts";
import { Diffs } from "./diffs.ts";
import { showFindings } from "./findings.ts";
import { provideJobOutput } from "./job-output.ts";
import { activePlace, NextRun } from "./next.ts";
import {
  type Choice,
  pickAttempts,
  pickChat,
  pickMode,
  pickModel,
  pickReasoning,
  pickRule,
  setKey,
} from "./pickers.ts";
import { type Conflict, type Decision, Review, showLenses } from "./review.ts";
import { inTurn, Runs } from "./runs.ts";
import { Server } from "./server.ts";
import type { Setting } from "./settings.ts";
import { Sides } from "./sides.ts";
import { showStatus } from "./status.ts";
import { openTerminal } from "./terminal.ts";
import { ViewActions } from "./view-actions.ts";
import { ChatView, VIEW } from "./view.ts";
import { withoutLinks } from "./wording.ts";

/** For `deactivate`, which VS Code waits for, as it does not for subscriptions. */
let stopServer: (() => Promise<void>) | undefined;

export function activate(context: ExtensionContext): void {
  const server = new Server(context.secrets, (): string | undefined => chats.current?.id);
  const chats: Chats = new Chats(
    server,
    context.workspaceState,
    (error) => void showFailure(error),
  );
  const sides = new Sides(server, chats, context.workspaceState);
  const diffs = new Diffs(chats, sides);
  const comments = new Comments(server, chats, sides);
  const next = new NextRun(server, chats);
  const dist = Uri.joinPath(context.extensionUri, "dist");
  const view = new ChatView(dist, server, chats, next);
  const runs = new Runs(server, chats, view, context.globalState);
  const review = new Review(server, chats, diffs, sides, view);
  new ViewActions(view, server, chats, runs, review, diffs, next).watch();
  new Alerts(server, chats, view).watch();
  stopServer = () => server.stop();

  async function restart(): Promise<void> {
    if (chats.all.some(({ panels }) => panels.jobs.length)) {
      const question = "Restart Tandem's server now? That stops its background jobs.";
      if (!(await window.showWarningMessage(question, "Restart"))) return;
    }
    await server.restart();
  }

  async function choose(name: Setting, pick: () => Promise<Choice | undefined>): Promise<void> {
    await server.settingsWritten;
    const picked = await view.keepingFocus(pick);
    if (picked) await server.changeSetting(name, picked.value);
  }

  // A key that follows quickly on another must act on the hunk that the first one moves to.
  const keyed = inTurn();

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
    proceed: () => runs.control("proceed"),
    rewind: () => runs.rewind(),
    review: () => review.open(),
    codeReview: () => runs.review(),
    deleteComment: (remark: Remark) => comments.remove(remark),
    sendComments: () => comments.send(),
    apply: () => review.decide("apply"),
    discard: () => review.decide("discard"),
    applyOthers: () => review.applyOthers(),
    resolve: (conflict?: Conflict) => review.resolve(conflict),
    undo: () => review.undo(),
    restore: () => review.restore(),
    saveAll: () => Promise.all(chats.unsaved.map(async (document) => document.save())),
    terminal: () => openTerminal(chats),
    nextFile: () => keyed(() => diffs.stepFile(1)),
    previousFile: () => keyed(() => diffs.stepFile(-1)),
    nextHunk: () => keyed(() => diffs.stepHunk(1)),
    previousHunk: () => keyed(() => diffs.stepHunk(-1)),
    applyFile: (uri?: Uri) => keyed(() => review.decideFile("apply", uri)),
    discardFile: (uri?: Uri) => keyed(() => review.decideFile("discard", uri)),
    applyHunk: (given?: Decision | Uri) => keyed(() => review.decideHunk("apply", given)),
    discardHunk: (given?: Decision | Uri) => keyed(() => review.decideHunk("discard", given)),
    chat: () => view.focus(),
    waiting: async () => {
      const chat = [chats.current, ...chats.all].find((each) => each?.needsUser);
      if (chat) await chats.open(chat.id);
      await view.focus("request");
    },
    newChat: async () => {
      chats.show(undefined);
      await view.focus();
    },
    history: async () => {
      const id = await view.keepingFocus(async () =>
        pickChat(await server.request("chats", { uri: activePlace() })),
      );
      if (id) await Promise.all([chats.open(id), view.focus()]);
    },
    setKey: async () => {
      const providers = await server.request("providers", {});
      const changed = await view.keepingFocus(() => setKey(context.secrets, providers));
      if (changed) await restart(); // keys are read at the start
    },
    revoke: async () => {
      const { where } = next;
      const text = await view.keepingFocus(async () =>
        pickRule(await server.request("rules", where)),
      );
      if (!text) return;
      await server.command("revoke", { ...where, text });
      void window.showInformationMessage(withoutLinks(`Withdrew the rule ${text}.`));
    },
    pickModel: () => choose("model", () => pickModel(server.request("models", next.where))),
    pickReasoning: () =>
      choose("reasoning", () => pickReasoning(server.request("models", next.where))),
    pickAttempts: () => choose("attempts", pickAttempts),
    pickMode: () => choose("mode", pickMode),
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
    // VS Code empties the comment's box, unless the command fails.
    commands.registerCommand("tandem.ui.comment", async (reply: CommentReply) => {
      if (!(await attempt(() => comments.add(reply)))) throw new CancellationError();
    }),
    window.registerWebviewViewProvider(VIEW, view, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    sides.register(),
    diffs.register(),
    comments.register(),
    showFindings(server, chats, sides),
    showLenses(chats, sides),
    provideJobOutput(server),
    chats.followFiles(),
    next.watch(),
    showStatus(server, chats),
    server.onDidStartRun((chat) => void attempt(() => runs.show(chat))),
    server.onWillCarryOutPlan(() => void attempt(() => runs.leavePlanMode())),
    server.onDidChangeState(() => {
      if (server.state === "running") chats.restore().catch(log);
    }),
    workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("tandem.path")) void attempt(restart);
      if (change.affectsConfiguration("tandem.mode")) runs.rememberMode().catch(log);
    }),
  );
  runs.rememberMode().catch(log);
  // The status bar and the chat view say if the program is missing; only a command complains.
  server.start().catch(log);
}

export async function deactivate(): Promise<void> {
  await stopServer?.();
}
