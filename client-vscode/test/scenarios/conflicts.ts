/** The user types on a line that has a staged edit. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { edit, move, write } from "../kit/shop.ts";
import { create, editor, look, model, saved, scenario, shows, stage } from "../kit/window.ts";

const TEXT = "first\n1\n2\n3\nlast\n";

const lens = (text: string) => editor.page.locator(".codelens-decoration a", { hasText: text });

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
  await lens("Apply hunk").click();
  await editor.sees("Applied a hunk of c1.txt.");
  await lens("Apply hunk").waitFor({ state: "detached" });
  await lens("Take Tandem's").click();
  await editor.sees("Applied the edits to c1.txt.");
  await diff.waitFor({ state: "detached" });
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

scenario("a lens settles its own conflict, and not the file's other one", async () => {
  await create({ "c5.txt": TEXT });
  await stage(edit("c5.txt", "first", "FIRST"), edit("c5.txt", "last", "LAST"));
  await create({ "c5.txt": "my first\n1\n2\n3\nmy last\n" });
  await editor.chat.getByLabel("Conflicts with your changes").waitFor();
  await editor.chat.getByTitle("Open the diff of c5.txt").click();
  await eventually(async () => assert.equal(await lens("Take Tandem's").count(), 2));
  await lens("Take Tandem's").first().click();
  await saved("c5.txt", "FIRST\n1\n2\n3\nmy last\n");
  await eventually(async () => assert.equal(await lens("Keep Mine").count(), 1));
  await look("one-conflict");
  await lens("Keep Mine").click();
  await editor.sees("Your changes stay.");
  await editor.chat.getByText("1 file staged").waitFor({ state: "detached" });
  await saved("c5.txt", "FIRST\n1\n2\n3\nmy last\n");
});

scenario("an undo that conflicts is staged, and settled there", async () => {
  await create({ "c6.txt": TEXT });
  await stage(edit("c6.txt", "first", "FIRST"), edit("c6.txt", "last", "LAST"));
  await editor.press("Apply All");
  await saved("c6.txt", TEXT.toUpperCase());
  await create({ "c6.txt": `my ${TEXT.toUpperCase()}` });
  await editor.press("Undo the edits to c6.txt");
  await editor.sees("Conflict: the same lines have changed in c6.txt.");
  await look("undo-conflict");
  await editor.press("Stage the undo");
  await editor.press("Keep Mine: c6.txt");
  await editor.press("Apply All");
  await saved("c6.txt", "my FIRST\n1\n2\n3\nlast\n");
});

scenario("typing in a file that is staged to move is no conflict, and goes along", async () => {
  await create({ "c7.txt": TEXT });
  await stage(move("c7.txt", "c8.txt"));
  await editor.open("c7.txt");
  await editor.page.keyboard.insertText("my ");
  await editor.chat.getByTitle("Open the diff of c7.txt → c8.txt").click();
  await editor.page.locator(".monaco-diff-editor .modified").getByText("my first").waitFor();
  await editor.press("Apply All");
  await editor.press("Save All");
  await saved("c8.txt", `my ${TEXT}`);
  await saved("c7.txt", undefined);
});
