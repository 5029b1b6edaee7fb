/** Writes src/protocol.ts from the server's types. With `--check`, fails if that file is stale. */

import { execFileSync } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { compile, type JSONSchema } from "json-schema-to-typescript";
import { format } from "prettier";

const FILE = "src/protocol.ts";
const PYTHON = process.platform === "win32" ? "../.venv/Scripts/python" : "../.venv/bin/python";

const printed = execFileSync(PYTHON, ["schema.py"], { encoding: "utf8" });
const schema = JSON.parse(printed, (_, value: JSONSchema | null) => {
  if (!value) return value;
  // The library knows tuples only in the form that JSON Schema had before 2020.
  if (value.prefixItems) return { ...value, items: value.prefixItems as JSONSchema[] };
  // A class without a docstring has its name for one.
  return value.title && value.description === value.title
    ? { ...value, description: undefined }
    : value;
}) as JSONSchema;

const types = await compile(schema, "Protocol", {
  additionalProperties: false,
  bannerComment: "/** Generated from the server's types by `npm run generate`. Do not edit. */",
  format: false,
});
const text = await format(types, { filepath: FILE, printWidth: 100 });

if (!process.argv.includes("--check")) {
  await writeFile(FILE, text);
} else if (text !== (await readFile(FILE, "utf8"))) {
  console.error(`client-vscode/${FILE} is stale. Run \`npm run generate\` there, and commit it.`);
  process.exitCode = 1;
}
