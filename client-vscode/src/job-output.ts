/** A background job's output, as a document that follows the job while it is in sight. */

import { Disposable, EventEmitter, Range, type TextDocument, Uri, window, workspace } from "vscode";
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
  const lineCounts = new WeakMap<TextDocument, number>();
  return Disposable.from(
    workspace.onDidOpenTextDocument((document) => lineCounts.set(document, document.lineCount)),
    workspace.onDidChangeTextDocument(({ document }) => {
      if (document.uri.scheme !== SCHEME) return;
      const formerEnd = (lineCounts.get(document) ?? 0) - 1;
      lineCounts.set(document, document.lineCount);
      // A user who has scrolled up is left there.
      for (const editor of window.visibleTextEditors.filter((each) => each.document === document)) {
        const lastSeen = editor.visibleRanges.at(-1)?.end.line ?? formerEnd;
        if (lastSeen >= formerEnd - 1) editor.revealRange(endOf(document));
      }
    }),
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
  await window.showTextDocument(document, { selection: endOf(document) });
}

function endOf({ lineCount }: TextDocument): Range {
  return new Range(lineCount - 1, 0, lineCount - 1, 0);
}
