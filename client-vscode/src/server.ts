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
  ShowMessageRequest,
  State,
} from "vscode-languageclient/node";
import { applyWithNewFiles, createsFiles, urisIn } from "./edits.ts";
import { ProgramMissing } from "./failures.ts";
import { storedKeys } from "./keys.ts";
import { checkItStarts, findProgram } from "./program.ts";
import type { ChatEvent, Commands, Requests } from "./protocol.ts";
import { changeSetting, serverSettings, type Setting, setting } from "./settings.ts";
import { callTool, TOOLS } from "./tools.ts";
import { withoutLinks } from "./wording.ts";

export class Server {
  readonly output = window.createOutputChannel("Tandem", { log: true });
  private readonly events = new EventEmitter<ChatEvent>();
  private readonly stateChanges = new EventEmitter<void>();
  private readonly edits = new EventEmitter<string[]>();
  readonly onEvent = this.events.event;
  /** With the URIs of the documents that the server is about to change. */
  readonly onWillEdit = this.edits.event;
  readonly onDidChangeState = this.stateChanges.event;
  state: "stopped" | "missing" | "running" = "stopped";
  /** Writing a setting takes a moment, and a run that starts meanwhile must have the new value. */
  settingsWritten: Promise<unknown> = Promise.resolve();
  private client: Promise<LanguageClient> | undefined;

  constructor(private readonly secrets: SecretStorage) {}

  async command<Name extends keyof Commands>(
    name: Name,
    fields: Commands[Name][0],
  ): Promise<Commands[Name][1]> {
    const client = await this.start();
    const params = { command: `tandem.${name}`, arguments: [fields] };
    return client.sendRequest(ExecuteCommandRequest.method, params);
  }

  async request<Name extends keyof Requests>(
    name: Name,
    params: Requests[Name][0],
  ): Promise<Requests[Name][1]> {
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
      { command, args: ["serve"], options: { env } },
      {
        documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
        initializationOptions: { events: true, own_ui: true, tools: TOOLS },
        middleware: {
          // Progress is a notification too, and quotes the model. `next` ignores its arguments.
          handleWorkDoneProgress: (token, progress, next) => {
            progress.message &&= withoutLinks(progress.message);
            next(token, progress);
          },
          workspace: {
            configuration: ({ items }) =>
              this.settingsWritten.then(() => items.map(serverSettings)),
            handleApplyEdit: (params, next) => {
              this.edits.fire(urisIn(params));
              return createsFiles(params)
                ? applyWithNewFiles(params)
                : next(params, new CancellationTokenSource().token);
            },
          },
        },
        outputChannel: this.output,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
      },
    );
    const prompts = new StandardPrompts();
    client.onNotification("tandem/event", (event: ChatEvent) => {
      prompts.hear(event);
      this.events.fire(event);
    });
    client.onRequest("tandem/callTool", callTool);
    client.onRequest(ShowMessageRequest.type, () => prompts.close());
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped) prompts.forget();
      this.enter(newState === State.Running ? "running" : "stopped");
    });
    await client.start();
    return client;
  }

  private enter(state: Server["state"]): void {
    this.state = state;
    void commands.executeCommand("setContext", "tandem.started", state === "running");
    this.stateChanges.fire();
  }
}

/**
 * Approvals are shown from their events and answered by id. The `showMessageRequest` that comes
 * with each gets its empty reply only when none is waiting, since an earlier one would deny it.
 */
class StandardPrompts {
  private readonly waiting = new Set<string>();
  private replies: ((reply: null) => void)[] = [];

  hear(event: ChatEvent): void {
    if (event.type === "approval_requested") this.waiting.add(event.request);
    if (event.type === "approval_settled") this.waiting.delete(event.request);
    if (!this.waiting.size) for (const reply of this.replies.splice(0)) reply(null);
  }

  close(): Promise<null> {
    return new Promise((resolve) => this.replies.push(resolve));
  }

  forget(): void {
    this.waiting.clear();
    this.replies = [];
  }
}
