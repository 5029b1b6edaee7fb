/** A background job's output, as a document that follows the job while it is in sight. */

import { Disposable, EventEmitter, Range, Uri, window, workspace } from "vscode";
import type { Server } from "./server.ts";

const SCHEME = "tandem-job";
const REFRESH_MS = 1000;

export function provideJobOutput(server: Server): Disposable {
  const changes = new EventEmitter<Uri>();
  const timer = setInterval(() => {
    for (const { document } of server.state === "running" ? window.visibleTextEditors : []) {
      if (document.uri.scheme === SCHEME) changes.fire(document.uri);
    }
  }, REFRESH_MS);
  return Disposable.from(
    { dispose: () => clearInterval(timer) },
    workspace.registerTextDocumentContentProvider(SCHEME, {
      onDidChange: changes.event,
      provideTextDocumentContent: async ({ query: chat, fragment: job }) =>
        (await server.request("output", { chat, job })).text,
    }),
  );
}

export async function showJobOutput(chat: string, job: string): Promise<void> {
  const uri = Uri.from({ scheme: SCHEME, path: `Job ${job}`, query: chat, fragment: job });
  const document = await workspace.openTextDocument(uri);
  const end = document.lineCount - 1;
  await window.showTextDocument(document, { selection: new Range(end, 0, end, 0) });
}
