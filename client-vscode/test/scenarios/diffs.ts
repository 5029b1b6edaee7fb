/** What a diff shows, and that it keeps up. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { edit } from "../kit/shop.ts";
import { create, editor, saved, scenario, stage } from "../kit/window.ts";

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
