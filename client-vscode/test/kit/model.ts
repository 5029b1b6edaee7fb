/** A scripted model on loopback, which streams OpenAI's chat completions. */

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export interface Reply {
  reasoning?: string;
  text?: string;
  /** Only the model with this name gives this reply. */
  from?: string;
  calls?: [tool: string, fields: object][];
  /** The reply stays open, after its text, until this resolves. */
  until?: Promise<unknown>;
  /** Meanwhile, this is added to the text again and again. */
  trickle?: string;
  /** The request is refused with this HTTP status. */
  status?: number;
}

interface Message {
  role: string;
  content: unknown;
}

interface Body {
  model: string;
  messages: Message[];
  reasoning?: { effort: string };
}

export const FOREVER = new Promise(() => undefined);

export class Model {
  readonly requests: (Body & { key: string | undefined })[] = [];
  /** Every other path that was asked for. */
  readonly visited: string[] = [];
  inputTokens = 2000;
  private replies: Reply[] = [];
  private readonly server = createServer((request, response) => void this.serve(request, response));

  get address(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  async start(): Promise<void> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  script(...replies: Reply[]): void {
    this.replies = replies;
  }

  /** What the latest request held from the user, or from tools. */
  heard(role: "user" | "tool"): string {
    const messages = this.requests.at(-1)?.messages.filter((each) => each.role === role) ?? [];
    return messages
      .map(({ content }) => (typeof content === "string" ? content : JSON.stringify(content)))
      .join("\n");
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.url !== "/v1/chat/completions") {
      this.visited.push(request.url ?? "");
      response.writeHead(404).end();
      return;
    }
    const body = (await json(request)) as Body;
    const number = this.requests.push({ key: request.headers.authorization, ...body });
    const index = this.replies.findIndex(({ from }) => !from || body.model.endsWith(from));
    const [reply] = index < 0 ? [] : this.replies.splice(index, 1);
    if (!reply || reply.status) {
      const error = { message: reply?.text ?? "The script has ended." };
      response.writeHead(reply?.status ?? 400).end(JSON.stringify({ error }));
      return;
    }
    const send = (delta: object, finish_reason: string | null = null, usage?: object) => {
      const choices = [{ index: 0, delta, finish_reason }];
      const chunk = { id: `reply-${number}`, object: "chat.completion.chunk", choices, usage };
      response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    };
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (reply.reasoning) send({ reasoning_content: reply.reasoning });
    for (const content of reply.text?.split(/(?<= )/) ?? []) send({ content });
    const timer = reply.trickle
      ? setInterval(() => send({ content: reply.trickle }), 100)
      : undefined;
    response.on("close", () => clearInterval(timer));
    await reply.until;
    clearInterval(timer);
    reply.calls?.forEach(([name, fields], index) => {
      const call = { name, arguments: JSON.stringify(fields) };
      send({
        tool_calls: [{ index, id: `call_${number}_${index}`, type: "function", function: call }],
      });
    });
    const usage = { prompt_tokens: this.inputTokens, completion_tokens: 100, cost: 0.004 };
    send({}, reply.calls ? "tool_calls" : "stop", usage);
    response.end("data: [DONE]\n\n");
  }
}
