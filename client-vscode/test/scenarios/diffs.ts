/** What a diff shows, and that it keeps up. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { edit, move } from "../kit/shop.ts";
import { create, editor, look, saved, scenario, stage } from "../kit/window.ts";

const side = (name: "original" | "modified") => editor.page.locator(`.monaco-diff-editor .${name}`);

scenario("after a hunk of several lines is discarded, the keys act on the next", async () => {
  const text = "one\n-\n--\ntwo\n---\n----\nthree\n-----\n------\nfour\n";
  await create({ "keys.txt": text });
  const others = ["two", "three", "four"].map((word) => edit("keys.txt", word, word.toUpperCase()));
  await stage(edit("keys.txt", "one", "a\nb\nc\nd"), ...others);
  await editor.chat.getByTitle("Open the diff of keys.txt").click();
  await editor.page.locator(".monaco-editor.focused[data-uri*='keys.txt']").waitFor();
  await editor.page.keyboard.press("Alt+Backspace");
  await editor.page.keyboard.press("Alt+Enter");
  await saved("keys.txt", text.replace("two", "TWO"));
});

scenario("an open diff follows its file on disk, and leaves no problems behind", async () => {
  await create({ "data.json": '{\n  "a": 1,\n  "b": 2,\n  "c": 3,\n  "d": 4\n}\n' });
  await stage(edit("data.json", "1", "10"));
  await editor.chat.getByTitle("Open the diff of data.json").click();
  await side("modified").getByText("10", { exact: true }).waitFor();
  await create({ "data.json": '{\n  "a": 1,\n  "b": 2,\n  "c": 3,\n  "d": 444\n}\n' });
  await side("modified").getByText("444").waitFor();

  // An error of the user's own shows that the checker has had its turn.
  await create({ "broken.json": "[1 2]" });
  await editor.press("Apply All");
  await editor.sees("Applied the edits to data.json.");
  await editor.open("broken.json");
  await editor.command("View: Focus Problems (Errors, Warnings, Infos)");
  const problems = editor.page.locator(".markers-panel");
  await problems.getByText("broken.json").waitFor();
  await eventually(async () => assert.equal(await problems.getByText("data.json").count(), 0));
  await editor.command("View: Toggle Panel Visibility");
});

scenario("a diff shows a mode, line ends, a link, an old name and a deletion", async () => {
  const names = ["mode.json", "ends.txt", "link.txt", "before.txt", "gone.txt"];
  await create(Object.fromEntries(names.map((name) => [`forms/${name}`, `"${name}"\n`])));
  const command = "chmod +x mode.json; sed -i 's/$/\\r/' ends.txt; ln -sf ../notes.txt link.txt";
  await stage(
    ["Bash", { command: `cd forms; ${command}` }],
    move("forms/before.txt", "forms/after.txt"),
    ["Delete", { file_path: "forms/gone.txt" }],
  );
  await editor.sees("mode 644 → mode 755");
  const lenses = editor.page.locator(".codelens-decoration");
  for (const [name, tab, shown] of [
    ["mode.json", "mode 644 → mode 755", side("modified").getByText("(mode 755)")],
    ["ends.txt", "LF → CRLF", side("modified").getByText("(CRLF)")],
    ["link.txt", "file → link", side("modified").getByText("(link to ../notes.txt)")],
    ["before.txt", "before.txt → after.txt", lenses.getByText("Move from forms/before.txt")],
    ["gone.txt", "gone.txt · deleted", lenses.getByText("Delete the file")],
  ] as const) {
    await editor.chat.getByTitle(`Open the diff of forms/${name}`).click();
    await editor.activeTab(tab);
    await shown.waitFor();
    await look(name);
  }
  await editor.chord("v");
  const header = (name: string) =>
    editor.page.locator(".multiDiffEntry .header", { hasText: name });
  await header("after.txt").getByText("before.txt").waitFor();
  const gone = editor.page.locator(".multiDiffEntry", { hasText: "gone.txt" });
  await gone.getByText("(The file is deleted.)").waitFor();
  await look("forms");
  // VS Code draws the lenses again as the diff settles, which can swallow a click.
  await eventually(async () => {
    await gone.getByText("Delete the file").click({ timeout: 3000 });
    await editor.chat.getByText("4 files staged").waitFor({ timeout: 10_000 });
  });
  await saved("forms/gone.txt", undefined);
  await editor.page.locator(".statusbar a[aria-label^='No Problems']").waitFor();
});
