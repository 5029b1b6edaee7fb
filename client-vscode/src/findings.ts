/** Findings on the staged side of a diff. The server itself marks the user's own files. */

import {
  CodeAction,
  CodeActionKind,
  Diagnostic,
  DiagnosticSeverity,
  Disposable,
  languages,
  Range,
  Uri,
  workspace,
} from "vscode";
import type { Chats } from "./chats.ts";
import type { OpenFinding } from "./protocol.ts";
import type { Server } from "./server.ts";
import { chatOf, type Sides, TEXT, uriOf } from "./sides.ts";
import { shortened, withoutIcons } from "./wording.ts";

const SEVERITIES = {
  error: DiagnosticSeverity.Error,
  warning: DiagnosticSeverity.Warning,
  info: DiagnosticSeverity.Information,
};

export function showFindings(server: Server, chats: Chats, sides: Sides): Disposable {
  const byChat = new Map<string, OpenFinding[]>();
  const diagnostics = languages.createDiagnosticCollection("tandem-stage");

  function show(): void {
    const open = new Set(workspace.textDocuments.map(({ uri }) => uri.toString()));
    const marks = chats.all.flatMap((chat) =>
      (byChat.get(chat.id) ?? []).flatMap((finding): [Uri, Diagnostic[]][] => {
        const file = chat.files.find(({ path }) => path === finding.path);
        const uri = file && uriOf({ chat, file, side: "new" });
        // Otherwise Problems would list it twice.
        const isWanted = uri && (finding.users_line === null || open.has(uri.toString()));
        return isWanted ? [[uri, [diagnosticOf(finding)]]] : [];
      }),
    );
    diagnostics.clear();
    diagnostics.set(marks);
  }

  function actionsAt(uri: Uri, { start, end }: Range): CodeAction[] {
    const found = sides.at(uri);
    if (found?.side !== "new") return [];
    const chat = found.chat.id;
    return (byChat.get(chat) ?? [])
      .filter(
        ({ path, line }) => path === found.file.path && start.line < line && line <= end.line + 1,
      )
      .flatMap(({ id, message }) =>
        ["fix", "dismiss"].map((verb) => {
          const title = withoutIcons(`Tandem: ${verb} “${shortened(message, 40)}”`);
          const action = new CodeAction(title, CodeActionKind.QuickFix);
          action.command = { title, command: `tandem.${verb}`, arguments: [{ chat, finding: id }] };
          return action;
        }),
      );
  }

  const showIfStaged = ({ uri }: { uri: Uri }) => chatOf(uri) && show();
  return Disposable.from(
    diagnostics,
    languages.registerCodeActionsProvider(
      { scheme: TEXT },
      { provideCodeActions: ({ uri }, range) => actionsAt(uri, range) },
    ),
    server.onDidChangeFindings(({ chat, findings }) => {
      byChat.set(chat, findings);
      show();
    }),
    server.onDidChangeState(() => {
      if (server.state !== "running") byChat.clear();
      show();
    }),
    chats.onDidChangeStage(show),
    workspace.onDidOpenTextDocument(showIfStaged),
    workspace.onDidCloseTextDocument(showIfStaged),
  );
}

function diagnosticOf({ line, message, severity }: OpenFinding): Diagnostic {
  const wholeLine = new Range(line - 1, 0, line - 1, 10_000);
  return Object.assign(new Diagnostic(wholeLine, message, SEVERITIES[severity]), {
    source: "Tandem",
  });
}
