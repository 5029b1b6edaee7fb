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
import type { OpenFinding, Protocol, StateChange } from "./protocol.ts";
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
  /** Saves what the user has typed into staged files, so that no command passes it by. */
  saveStaged: () => Promise<void> = () => Promise.resolve();
  private client: Promise<LanguageClient> | undefined;

  constructor(
    private readonly secrets: SecretStorage,
    private readonly shownChat: () => string | undefined,
  ) {}

  async command<Name extends keyof Commands>(
    name: Name,
    fields: Commands[Name]["takes"],
  ): Promise<Commands[Name]["gives"]> {
    const client = await this.start();
    if (name !== "edit") await this.saveStaged();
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
  start(): Promise<LanguageClient> {
    this.client ??= this.launch().catch((error: unknown) => {
      this.client = undefined;
      this.enter(error instanceof ProgramMissing ? "missing" : "stopped");
      throw error;
    });
    return this.client;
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
            await this.saveStaged();
            if (name === "tandem.fix") {
              const started = (await next(name, args)) as { chat?: string } | undefined;
              if (started?.chat) this.runStarts.fire(started.chat);
              return started;
            }
            if (name !== "tandem.run" && name !== "tandem.ask")
              return (await next(name, args)) as unknown;
            // The server's actions do not know which chat the window shows, if any.
            const given = args[0] as object | string | undefined;
            const fields = typeof given === "string" ? { prompt: args.join(" ") } : given;
            const current = this.shownChat();
            const run = { current, new: !current, ...fields };
            const result = (await next(name, [run])) as { chat?: string } | undefined;
            if (result?.chat) this.runStarts.fire(result.chat);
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
