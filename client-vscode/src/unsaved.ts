/** The files that an apply or an undo changed in their buffers, for as long as they are unsaved. */

import { Disposable, type TextDocument, workspace } from "vscode";
import type { Server } from "./server.ts";

export class Unsaved {
  private readonly documents = new Set<TextDocument>();
  /** Since the last decision. Its names alone could also be those of files in other folders. */
  private edited: string[] = [];

  constructor(private readonly changed: () => void) {}

  get names(): string[] {
    return [...this.documents].map(({ uri }) => workspace.asRelativePath(uri));
  }

  watch(server: Server): Disposable {
    const forgetIfSaved = (document: TextDocument) => {
      if ((document.isClosed || !document.isDirty) && this.documents.delete(document)) {
        this.changed();
      }
    };
    return Disposable.from(
      server.onWillEdit((uris) => (this.edited = this.edited.concat(uris))),
      server.onEvent((event) => {
        if (event.type === "decision") this.add(event.unsaved);
      }),
      workspace.onDidChangeTextDocument(({ document }) => forgetIfSaved(document)),
      workspace.onDidSaveTextDocument(forgetIfSaved),
      workspace.onDidCloseTextDocument(forgetIfSaved),
    );
  }

  async saveAll(): Promise<void> {
    await Promise.all([...this.documents].map(async (document) => document.save()));
  }

  private add(names: string[]): void {
    const edited = new Set(this.edited.splice(0));
    for (const document of workspace.textDocuments) {
      if (!document.isDirty || !edited.has(document.uri.toString())) continue;
      const { path } = document.uri;
      if (names.some((name) => path === name || path.endsWith(`/${name}`))) {
        this.documents.add(document);
      }
    }
    this.changed();
  }
}
