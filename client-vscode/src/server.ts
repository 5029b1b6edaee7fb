/** The `tandem serve` process, and typed calls to it. */

import {
  CancellationTokenSource,
  commands,
  EventEmitter,
  type SecretStorage,
  window,
} from "vscode";
import {
  ExecuteCommandRequest,
  LanguageClient,
  RevealOutputChannelOn,
  State,
} from "vscode-languageclient/node";
import { applyWithNewFiles, createsFiles } from "./edits.ts";
import { checkItStarts, findProgram, ProgramMissing } from "./program.ts";
import type { OpenFinding, Protocol, RunArgs, StateChange } from "./protocol.ts";
import { changeSetting, serverSettings, type Setting, setting, storedKeys } from "./settings.ts";
import { callTool, TOOLS } from "./tools.ts";
import { withoutLinks } from "./wording.ts";

export type Commands = Protocol["commands"];
type Requests = Protocol["requests"];

interface Findings {
  chat: string;
  findings: OpenFinding[];
}

export class Server {
  readonly output = window.createOutputChannel("Tandem", { log: true });
  private readonly stateChanges = new EventEmitter<void>();
  private readonly chatChanges = new EventEmitter<StateChange>();
  private readonly runStarts = new EventEmitter<string>();
  private readonly planStarts = new EventEmitter<void>();
  private readonly findingChanges = new EventEmitter<Findings>();
  readonly onDidChangeFindings = this.findingChanges.event;
  readonly onDidChangeState = this.stateChanges.event;
  readonly onDidChangeChat = this.chatChanges.event;
  /** With its chat's id, when one of the server's code actions or lenses has started a run. */
  readonly onDidStartRun = this.runStarts.event;
  readonly onWillCarryOutPlan = this.planStarts.event;
  state: "stopped" | "missing" | "running" = "stopped";
  /** Writing a setting takes a moment, and a run that starts meanwhile must have the new value. */
  settingsWritten: Promise<unknown> = Promise.resolve();
  /** Saves typing in a chat's staged files, or in every chat's, so that no command passes it by. */
  saveStaged: (chat?: string) => Promise<void> = () => Promise.resolve();
  private client: Promise<LanguageClient> | undefined;

  constructor(
    private readonly secrets: SecretStorage,
    private readonly shownChat: () => string | undefined,
  ) {}

  /** For a run: the server does not know which chat the window shows, if any. */
  get fromShownChat(): RunArgs {
    const current = this.shownChat();
    return { current, new: !current };
  }

  async command<Name extends keyof Commands>(
    name: Name,
    fields: Commands[Name]["takes"],
  ): Promise<Commands[Name]["gives"]> {
    const client = await this.start();
    const chat = chatIn(fields);
    if (chat && name !== "edit") await this.saveStaged(chat);
    const params = { command: `tandem.${name}`, arguments: [fields] };
    return client.sendRequest(ExecuteCommandRequest.method, params);
  }

  async request<Name extends keyof Requests>(
    name: Name,
    params: Requests[Name]["takes"],
  ): Promise<Requests[Name]["gives"]> {
    return (await this.start()).sendRequest(`tandem/${name}`, params);
  }

  changeSetting(name: Setting, value: string | number | undefined): Promise<void> {
    const written = changeSetting(name, value);
    this.settingsWritten = Promise.allSettled([this.settingsWritten, written]).then(
      () => undefined,
    );
    return written;
  }

  /** Does nothing if it has started. After a failure, the next call tries again. */
  async start(): Promise<LanguageClient> {
    const launched = this.launchOnce();
    const client = await launched;
    if (client.state === State.Running || client.state === State.Starting) return client;
    // After too many crashes, the language client has given up.
    if (this.client === launched) await this.stop();
    return this.launchOnce();
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  async stop(): Promise<void> {
    const stopping = this.client;
    try {
      await (await stopping)?.dispose();
    } catch (error) {
      this.output.warn(`The server did not stop cleanly: ${String(error)}`);
    }
    if (this.client === stopping) this.client = undefined;
  }

  private launchOnce(): Promise<LanguageClient> {
    this.client ??= this.launch().catch((error: unknown) => {
      this.client = undefined;
      this.enter(error instanceof ProgramMissing ? "missing" : "stopped");
      throw error;
    });
    return this.client;
  }

  private async launch(): Promise<LanguageClient> {
    const command = await findProgram(setting("path"));
    await checkItStarts(command);
    const env = { ...process.env, ...(await storedKeys(this.secrets)) };
    // VS Code sets this for its extensions. In a command, an Electron program would start as Node.
    delete env.ELECTRON_RUN_AS_NODE;
    this.output.info(`Starting ${command} serve`);
    // The language client restarts a crashed server, up to four times in three minutes.
    const client = new LanguageClient(
      "tandem",
      "Tandem",
      // Detached, or the language client would kill a server whose runs outlive the window.
      { command, args: ["serve"], options: { env, detached: true } },
      {
        documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
        initializationOptions: { state: true, own_ui: true, keep_running: true, tools: TOOLS },
        middleware: {
          executeCommand: async (name, args, next) => {
            const isRun = name === "tandem.run" || name === "tandem.ask";
            const given = args[0] as object | string | undefined;
            const fields = typeof given === "string" ? { prompt: args.join(" ") } : given;
            const run = isRun ? { ...this.fromShownChat, ...fields } : undefined;
            const chat = chatIn(run ?? fields);
            // Without a chat, a run starts a new one, but another command may go to any.
            if (chat || !run) await this.saveStaged(chat);
            const result = (await next(name, run ? [run] : args)) as { chat?: string } | undefined;
            if (result?.chat && (run || name === "tandem.fix")) this.runStarts.fire(result.chat);
            return result;
          },
          // Progress is a notification too, and quotes the model. `next` ignores its arguments.
          handleWorkDoneProgress: (token, progress, next) => {
            progress.message &&= withoutLinks(progress.message);
            next(token, progress);
          },
          workspace: {
            configuration: ({ items }) =>
              this.settingsWritten.then(() => items.map(serverSettings)),
            handleApplyEdit: (params, next) =>
              createsFiles(params)
                ? applyWithNewFiles(params)
                : next(params, new CancellationTokenSource().token),
          },
        },
        outputChannel: this.output,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
      },
    );
    client.onNotification("tandem/stateChanged", (change: StateChange) =>
      this.chatChanges.fire(change),
    );
    client.onNotification("tandem/findingsChanged", (found: Findings) =>
      this.findingChanges.fire(found),
    );
    client.onNotification("tandem/leavePlanMode", () => this.planStarts.fire());
    client.onRequest("tandem/callTool", callTool);
    client.onDidChangeState(({ newState }) =>
      this.enter(newState === State.Running ? "running" : "stopped"),
    );
    await client.start();
    return client;
  }

  private enter(state: Server["state"]): void {
    this.state = state;
    void commands.executeCommand("setContext", "tandem.started", state === "running");
    this.stateChanges.fire();
  }
}

/** The chat that a command's fields name. */
function chatIn(fields: object | undefined): string | undefined {
  const { chat, current } = (fields ?? {}) as RunArgs;
  return chat ?? current ?? undefined;
}
