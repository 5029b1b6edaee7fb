/** The user types on a line that has a staged edit. */

import assert from "node:assert/strict";
import { edit, write } from "../kit/shop.ts";
import { create, editor, model, saved, scenario, shows, stage } from "../kit/window.ts";

const TEXT = "first\n1\n2\n3\nlast\n";

async function conflictIn(name: string, ...more: [string, object][]): Promise<void> {
  await create({ [name]: TEXT });
  await stage(edit(name, "first", "FIRST"), edit(name, "last", "LAST"), ...more);
  await editor.open(name);
  await editor.page.keyboard.insertText("my ");
  await editor.chat.getByLabel("Conflicts with your changes").waitFor();
}

scenario("a conflict shows both sides, and the rest is applied meanwhile", async () => {
  await conflictIn("c1.txt", write("c1-other.txt", "Other.\n"));
  await editor.press("Apply 1 Other");
  await saved("c1-other.txt", "Other.\n");
  await editor.chat.getByTitle("Open the diff of c1.txt").click();
  const diff = editor.page.locator(".monaco-diff-editor");
  await diff.locator(".original").getByText("my first").first().waitFor({ state: "attached" });
  await diff.locator(".modified").getByText("FIRST", { exact: true }).waitFor();
  const lens = (text: string) => editor.page.locator(".codelens-decoration a", { hasText: text });
  await lens("Apply hunk").click();
  await editor.sees("Applied a hunk of c1.txt.");
  await lens("Apply hunk").waitFor({ state: "detached" });
  await lens("Take Tandem's").click();
  await editor.sees("Applied the edits to c1.txt.");
  await editor.tab("c1.txt");
  await shows(TEXT.toUpperCase());
  await editor.chord("z");
  await shows("my first\n1\n2\n3\nLAST\n");
});

scenario("a conflict is settled by keeping mine", async () => {
  await conflictIn("c2.txt");
  await editor.chord("y");
  await editor.sees("Conflict: the same lines have changed in c2.txt.");
  await editor.press("Keep Mine: c2.txt");
  await editor.press("Apply All");
  await shows("my first\n1\n2\n3\nLAST\n");
});

scenario("a conflict is merged by hand", async () => {
  await conflictIn("c3.txt");
  await editor.command("Tandem: Settle Conflict…");
  await editor.pick("Merge by Hand");
  await editor.page.locator(".codelens-decoration a", { hasText: "Accept Both Changes" }).click();
  await shows("my first\nFIRST\n1\n2\n3\nLAST\n");
});

scenario("a conflict is redone by the model", async () => {
  await conflictIn("c4.txt");
  model.script({ calls: [edit("c4.txt", "my first", "my FIRST")] }, { text: "Redone." });
  await editor.press("Redo: c4.txt");
  await editor.finishes("Redone.");
  assert.match(model.heard("user"), /same lines in c4.txt/);
  await editor.press("Apply All");
  await shows("my FIRST\n1\n2\n3\nLAST\n");
});
