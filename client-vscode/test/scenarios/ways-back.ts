/** Moves, undo and restore: no click or key loses work. */

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../kit/editor.ts";
import { edit, move, write } from "../kit/shop.ts";
import { create, editor, look, saved, scenario, shows, stage } from "../kit/window.ts";

async function undoInEditor(): Promise<void> {
  await editor.page.locator(".editor-instance .view-lines").click();
  await editor.page.keyboard.press("Control+z");
}

scenario("Ctrl+Z after a move and a binary file leaves the file at one of its paths", async () => {
  await create({ "closed.txt": "Closed.\n", "opened.txt": "Opened.\n" });
  await editor.open("opened.txt");
  await stage(move("closed.txt", "closed2.txt"), move("opened.txt", "opened2.txt"), [
    "Bash",
    { command: "head -c 9 /dev/zero > zeros.bin" },
  ]);
  await editor.press("Apply All");
  await editor.sees("Applied the edits to");
  await editor.open("closed2.txt");
  await undoInEditor();
  await editor.open("opened2.txt");
  await undoInEditor();
  await saved("opened.txt", "Opened.\n");
  await saved("opened2.txt", undefined);
  await saved("closed2.txt", "Closed.\n");
});

scenario("unsaved typing outlasts a move, and either way of undoing it", async () => {
  await create({ "draft.txt": "one\ntwo\n" });
  await editor.open("draft.txt");
  await editor.page.keyboard.insertText("typed\n");
  const moving = async () => {
    await stage(move("draft.txt", "sub/final.txt"), edit("sub/final.txt", "two", "TWO"));
    await editor.press("Apply All");
    await editor.activeTab("final.txt");
    await shows("typed\none\nTWO\n");
    await editor.sees("1 file is unsaved");
  };
  const isBack = async () => {
    await editor.activeTab("draft.txt");
    await shows("typed\none\ntwo\n");
    await saved("sub/final.txt", undefined);
  };
  await moving();
  await editor.press("Undo the edits to draft.txt, sub/final.txt");
  await isBack();
  await moving();
  await undoInEditor();
  await isBack();
});

scenario("a move is one row, and what it leaves unsaved is said and can be saved", async () => {
  await create({ "money.py": "RATE = 1\n", "till.py": "import money\n" });
  await editor.open("till.py");
  await stage(move("money.py", "cash.py"), edit("till.py", "money", "cash"));
  await editor.sees("2 files staged");
  await editor.sees("money.py → cash.py");
  await editor.press("Discard cash.py");
  await editor.sees("Discarded the edits to cash.py, money.py.");
  await editor.press("Restore the edits to cash.py, money.py");
  await editor.sees("2 files staged");
  await editor.press("Apply All");
  await editor.sees("1 file is unsaved");
  await editor.press("Save All");
  await saved("till.py", "import cash\n");
  await saved("cash.py", "RATE = 1\n");
  await editor.chat.getByText("is unsaved").waitFor({ state: "detached" });
});

scenario("a discard offers its way back, and a second click takes no other row", async () => {
  await create({ "two.txt": "a\n1\n2\n3\nb\n" });
  await stage(
    write("r1.txt", "1"),
    write("r2.txt", "2"),
    edit("two.txt", "a", "A"),
    edit("two.txt", "b", "B"),
  );
  await editor.press("Discard r2.txt");
  await editor.sees("2 files staged");
  await editor.page.mouse.down();
  await editor.page.mouse.up();
  await sleep(500);
  await editor.press("Restore the edits to r2.txt");
  await editor.sees("3 files staged");

  await editor.chat.getByTitle("Open the diff of two.txt").click();
  const lenses = editor.page.locator(".codelens-decoration a", { hasText: "Discard hunk" });
  await eventually(async () => assert.equal(await lenses.count(), 2));
  await editor.command("View: Toggle Primary Side Bar Visibility");
  await lenses.first().click();
  await eventually(async () => assert.equal(await lenses.count(), 1));
  await editor.notification("Discarded a hunk").getByRole("button", { name: "Restore" }).click();
  await eventually(async () => assert.equal(await lenses.count(), 2));
  await editor.command("Notifications: Clear All Notifications");
  await editor.command("Tandem: Open Chat");
  await editor.press("Discard All");
  await editor.sees("Discarded the edits to r1.txt, r2.txt, two.txt.");
  await editor.chord("b");
  await editor.sees("3 files staged");
  await editor.press("Discard All");
});

scenario("each Undo belongs to one apply, and can be taken back", async () => {
  await stage(write("u1.txt", "1"), write("u2.txt", "2"));
  await editor.press("Apply u1.txt");
  await editor.sees("1 file staged");
  await editor.press("Apply u2.txt");
  await editor.press("Undo the edits to u2.txt");
  await editor.sees("Undid the edits to u2.txt.");
  assert.deepEqual(
    [await editor.onDisk("u1.txt"), await editor.onDisk("u2.txt")],
    ["1", undefined],
  );
  await editor.press("Restore the edits to u2.txt");
  await editor.press("Apply All");
  await saved("u2.txt", "2");

  await stage(write("u3.txt", "3"));
  await editor.press("Discard All");
  const discarded = editor.chat.locator(".decision", { hasText: "Discarded" });
  assert.equal(await discarded.getByRole("button").innerText(), "Restore");
  await editor.chord("z");
  await editor.page.getByPlaceholder("Undo the edits to which files?").waitFor();
  await editor.pick("u1.txt");
  await saved("u1.txt", undefined);
  assert.equal(await editor.onDisk("u2.txt"), "2");
});

scenario("an applied edit that is lost with its buffer is restored", async () => {
  await editor.open("notes.txt");
  await stage(edit("notes.txt", "euros", "pounds"));
  await editor.press("Apply All");
  await editor.sees("1 file is unsaved");
  await editor.command("File: Revert File");
  await shows("Prices are in euros.\n");
  await editor.chord("b");
  await editor.press("Apply All");
  await shows("Prices are in pounds.\n");
});

scenario("Ctrl+Z that takes back a part of an apply is said, with both ways on", async () => {
  await create({ "z1.txt": "one\n", "z2.txt": "two\n" });
  await editor.open("z1.txt");
  await stage(edit("z1.txt", "one", "ONE"), edit("z2.txt", "two", "TWO"));
  await editor.press("Apply All");
  await editor.press("Save All");
  await saved("z1.txt", "ONE\n");
  const said = editor.chat.getByText("Since taken back in z1.txt.");
  await undoInEditor();
  await said.waitFor();
  await look("ctrl-z");
  await editor.page.keyboard.press("Control+Shift+z");
  await said.waitFor({ state: "detached" });

  await editor.command("View: Toggle Primary Side Bar Visibility");
  await undoInEditor();
  const notification = editor.notification("Since taken back in z1.txt");
  await notification.getByRole("button", { name: "Open Chat" }).click();
  await editor.press("Restore");
  await editor.press("Apply All");
  await shows("ONE\n");
  await said.waitFor({ state: "detached" });
  await editor.press("Undo the edits to z1.txt");
  await shows("one\n");
  await editor.press("Undo the edits to z1.txt, z2.txt");
  await saved("z2.txt", "two\n");
});
