/**
 * The tools that the editor runs for the model. They can reach files that Tandem's rules keep from
 * it, so they give places and diagnostics, never a file's text.
 */

import { isAbsolute } from "node:path";
import {
  commands,
  DiagnosticSeverity,
  languages,
  type Location,
  type LocationLink,
  Position,
  Uri,
  workspace,
} from "vscode";
import { editorSpelling, nameForModel } from "./paths.ts";

const MOST_LINES = 200;
const NOT_STAGED = "It sees the user's editor, which does not have your staged edits.";

const FILE = { type: "string", description: "An absolute path in the workspace." };
const SYMBOL = {
  type: "object",
  properties: {
    file_path: FILE,
    line: { type: "integer", minimum: 1, description: "In the user's text, from 1." },
    symbol: { type: "string", minLength: 1, description: "A name on that line." },
  },
  required: ["file_path", "line", "symbol"],
};

export const TOOLS = [
  {
    name: "EditorProblems",
    description: `The errors and warnings in VS Code's Problems list, for one file or all. ${NOT_STAGED}`,
    inputSchema: { type: "object", properties: { file_path: FILE } },
  },
  {
    name: "EditorDefinition",
    description: `Where a symbol is defined, by VS Code's language support. ${NOT_STAGED}`,
    inputSchema: SYMBOL,
  },
  {
    name: "EditorReferences",
    description: `Where a symbol is used, by VS Code's language support. ${NOT_STAGED}`,
    inputSchema: SYMBOL,
  },
];

interface SymbolAt {
  file_path: string;
  line: number;
  symbol: string;
}

/** The server has checked the arguments against the tool's schema. */
type Call =
  | { name: "EditorProblems"; arguments: { file_path?: string } }
  | { name: "EditorDefinition" | "EditorReferences"; arguments: SymbolAt };

export async function callTool(call: Call): Promise<{ text: string }> {
  const lines = await linesFor(call);
  const more = lines.length > MOST_LINES ? [`… and ${lines.length - MOST_LINES} more`] : [];
  const found = lines.length ? [...lines.slice(0, MOST_LINES), ...more] : ["None found."];
  return { text: [...found, "(In the user's text, without your staged edits.)"].join("\n") };
}

/** A file's errors and warnings, one a line. */
export function problemsIn(uri: Uri): string[] {
  return languages
    .getDiagnostics(uri)
    .filter(({ severity }) => severity <= DiagnosticSeverity.Warning)
    .map(({ range, severity, source, message }) => {
      const kind = severity === DiagnosticSeverity.Error ? "error" : "warning";
      const text = message.replace(/\s+/g, " ").slice(0, 500);
      return `${place(uri, range.start)}: ${kind}: ${text}${source ? ` (${source})` : ""}`;
    });
}

async function linesFor(call: Call): Promise<string[]> {
  switch (call.name) {
    case "EditorProblems": {
      const path = call.arguments.file_path;
      const files = path ? [await fileAt(path)] : languages.getDiagnostics().map(([uri]) => uri);
      return files.filter((uri) => workspace.getWorkspaceFolder(uri)).flatMap(problemsIn);
    }
    case "EditorDefinition":
      return places("vscode.executeDefinitionProvider", call.arguments);
    case "EditorReferences":
      return places("vscode.executeReferenceProvider", call.arguments);
  }
}

async function places(provider: string, { file_path, line, symbol }: SymbolAt): Promise<string[]> {
  const document = await workspace.openTextDocument(await fileAt(file_path));
  const text = line <= document.lineCount ? document.lineAt(line - 1).text : "";
  const literal = symbol.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const name = new RegExp(`(?<!\\p{ID_Continue})${literal}(?!\\p{ID_Continue})`, "u").exec(text);
  // The same answer as for no result, or guesses could spell out a file's text.
  if (!name) return [];
  const at = new Position(line - 1, name.index);
  const found = await commands.executeCommand<(Location | LocationLink)[]>(
    provider,
    document.uri,
    at,
  );
  return found.map((each) =>
    "uri" in each
      ? place(each.uri, each.range.start)
      : place(each.targetUri, (each.targetSelectionRange ?? each.targetRange).start),
  );
}

async function fileAt(path: string): Promise<Uri> {
  const spell = await editorSpelling();
  const [only, ...others] = workspace.workspaceFolders ?? [];
  const base = others.length ? undefined : only?.uri;
  const uri = isAbsolute(path)
    ? Uri.joinPath(Uri.file(spell(path)), ".")
    : base && Uri.joinPath(base, path);
  if (!uri || !workspace.getWorkspaceFolder(uri)) {
    throw new Error(`${path} is not an absolute path in the workspace.`);
  }
  return uri;
}

function place(uri: Uri, { line, character }: Position): string {
  return `${nameForModel(uri)}:${line + 1}:${character + 1}`;
}
