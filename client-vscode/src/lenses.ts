/** The choices above each hunk of a staged file. */

import { CodeLens, Disposable, EventEmitter, languages, Range, type TextDocument } from "vscode";
import type { Chats } from "./chats.ts";
import { RESOLUTIONS } from "./messages.ts";
import { type Side, type Sides, TEXT } from "./sides.ts";

export function showLenses(chats: Chats, sides: Sides): Disposable {
  const changes = new EventEmitter<void>();
  return Disposable.from(
    languages.registerCodeLensProvider(
      { scheme: TEXT },
      {
        onDidChangeCodeLenses: changes.event,
        provideCodeLenses: (document) => {
          const found = sides.at(document.uri);
          return found?.side === "new" ? lenses(document, found) : [];
        },
      },
    ),
    chats.onDidChangeStage(() => changes.fire()),
  );
}

function lenses(document: TextDocument, { chat, file }: Side): CodeLens[] {
  return file.hunks.flatMap((hunk) => {
    const line = Math.min(hunk.line, document.lineCount - 1);
    const lens = (title: string, name: string, argument: object) =>
      new CodeLens(new Range(line, 0, line, 0), {
        title,
        command: `tandem.ui.${name}`,
        arguments: [{ chat: chat.id, ...argument }],
      });
    if (file.conflicting_hunks.includes(hunk.id)) {
      return RESOLUTIONS.map(({ choice, label }, index) =>
        lens(index ? label : `$(warning) Conflict: ${label}`, "resolve", {
          path: file.path,
          choice,
        }),
      );
    }
    const decision = { paths: [file.path], hunk: hunk.id };
    return [
      lens("Apply hunk", "applyHunk", decision),
      lens("Discard hunk", "discardHunk", decision),
    ];
  });
}
