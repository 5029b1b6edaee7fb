/** Applying and discarding staged edits. */

import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { eventually } from "../kit/editor.ts";
import { CART, DOT, edit, PAIR, SHOP, write } from "../kit/shop.ts";
import { create, editor, look, model, saved, scenario, shows, stage } from "../kit/window.ts";

scenario(
  "one file is applied to an unsaved buffer, another discarded, and then undone",
  async () => {
    await editor.open("cart.py");
    await editor.page.keyboard.insertText("# unsaved\n");
    model.script(
      {
        calls: [
          ["Read", { file_path: "cart.py" }],
          edit("cart.py", "0.2", "0.21"),
          edit("notes.txt", "euros", "pounds"),
        ],
      },
      { text: "Raised the tax." },
    );
    await editor.run("Raise the tax");
    await editor.sees("2 files staged");
    await editor.sees(/^Verified$/);
    assert.match(model.heard("tool"), /# unsaved/);
    await shows(`# unsaved\n${CART}`);

    await editor.chat.locator(".file", { hasText: "cart.py+1−1" }).click();
    await editor.page.locator(".monaco-diff-editor .modified").getByText("0.21").waitFor();
    await editor.page.getByRole("button", { name: "Apply File" }).click();
    await editor.sees("1 file staged");
    await editor.press("Discard notes.txt");
    await editor.sees("Discarded the edits to notes.txt.");
    await shows(`# unsaved\n${CART.replace("0.2", "0.21")}`);
    await editor.page.locator(".tab.dirty", { hasText: "cart.py" }).waitFor();
    assert.equal(await editor.onDisk("cart.py"), CART);
    assert.equal(await editor.onDisk("notes.txt"), SHOP["notes.txt"]);

    await editor.command("Tandem: Undo Applied Edits");
    await editor.pick("cart.py");
    await shows(`# unsaved\n${CART}`);
  },
);

scenario("hunks are applied and discarded one by one", async () => {
  await editor.open("cart.py");
  model.script(
    {
      calls: [
        edit("cart.py", "0.2", "0.25"),
        edit("cart.py", "> 50", "> 60"),
        edit("cart.py", "def total", "def due"),
      ],
    },
    { text: "Three changes." },
  );
  await editor.say("Change three things");
  await editor.sees("1 file staged");
  await editor.command("Tandem: Review Edits");
  const lenses = editor.page.locator(".codelens-decoration a", { hasText: "Apply hunk" });
  await eventually(async () => assert.equal(await lenses.count(), 3));
  await lenses.first().click();
  await editor.chat.locator(".file", { hasText: "+2−2" }).waitFor();
  await eventually(async () => assert.equal(await lenses.count(), 2));
  await editor.page
    .locator(".monaco-diff-editor .modified")
    .getByText("60", { exact: true })
    .click();
  await editor.command("Tandem: Discard Hunk at Cursor");
  await editor.chat.locator(".file", { hasText: "+1−1" }).waitFor();
  await editor.press("Apply All");
  await editor.sees("Applied the edits to cart.py.");
  await shows(CART.replace("0.2", "0.25").replace("def total", "def due"));
  await editor.chat.getByRole("button", { name: "Undo" }).last().click();
  await shows(CART.replace("0.2", "0.25"));
  await editor.sees("Undid the edits to cart.py.");
  await editor.press("Undo the edits to cart.py");
  await shows(CART);
});

scenario("closed, created and deleted files are applied and undone", async () => {
  await create({ "old.txt": "Old.\n", "prices.txt": "Prices are in euros.\n" });
  model.script(
    {
      calls: [
        edit("prices.txt", "euros", "pounds"),
        ["Write", { file_path: "docs/new.txt", content: "New.\n" }],
        ["Delete", { file_path: "old.txt" }],
      ],
    },
    { text: "Tidied up." },
  );
  await editor.say("Tidy up");
  await editor.sees("3 files staged");
  await editor.press("Apply All");
  await editor.sees("Applied the edits to docs/new.txt, old.txt, prices.txt.");
  assert.equal(await editor.onDisk("old.txt"), undefined);
  assert.equal(await editor.onDisk("docs/new.txt"), "New.\n");
  assert.equal(await editor.onDisk("prices.txt"), "Prices are in pounds.\n");

  await editor.press("Undo the edits to docs/new.txt, old.txt, prices.txt");
  await editor.sees("Undid the edits to docs/new.txt, old.txt, prices.txt.");
  await saved("old.txt", "Old.\n");
  await saved("prices.txt", "Prices are in euros.\n");
  await saved("docs/new.txt", undefined);
});

scenario("open files are deleted and brought back, and keep their BOM and line ends", async () => {
  await editor.open("legacy.txt");
  await editor.page.keyboard.insertText("Unsaved. ");
  await editor.open("windows.txt");
  model.script(
    {
      calls: [edit("windows.txt", "two", "two\nthree 🚲"), ["Delete", { file_path: "legacy.txt" }]],
    },
    { text: "Tidied up." },
  );
  await editor.say("Tidy up");
  await editor.press("Apply All");
  await editor.sees("save or reload it first");
  await editor.command("File: Save All Files");
  await saved("legacy.txt", `Unsaved. ${SHOP["legacy.txt"]}`);
  await editor.press("Apply All");
  await editor.sees("Applied the edits to legacy.txt, windows.txt.");
  await editor.command("File: Save All Files");
  await saved("windows.txt", "\ufeffone\r\ntwo\r\nthree 🚲\r\n");
  await saved("legacy.txt", undefined);

  await editor.press("Undo the edits to legacy.txt, windows.txt");
  await editor.sees("Undid the edits to legacy.txt, windows.txt.");
  await editor.command("File: Save All Files");
  await saved("windows.txt", SHOP["windows.txt"]);
  await saved("legacy.txt", `Unsaved. ${SHOP["legacy.txt"]}`);
});

scenario("a large review is one diff, is walked by key, and leaves no unsaved tabs", async () => {
  const names = Array.from({ length: 60 }, (_, index) => `many/f${index + 10}.txt`);
  const text = "top\n1\n2\n3\n4\n5\nend\n";
  const changed = text.toUpperCase();
  await create(Object.fromEntries(names.map((name) => [name, text])));
  await stage(["Bash", { command: "sed -i 's/top/TOP/; s/end/END/' many/*" }]);
  const { keyboard } = editor.page;

  await editor.chord("v");
  await editor.activeTab("Staged by Tandem (60 files)");
  const all = editor.page.locator(".multiDiffEditor");
  await all.getByText("f11.txt").first().waitFor();
  const press = async (...keys: string[]) => {
    for (const key of keys) await keyboard.press(key);
  };
  await editor.page.locator(".monaco-editor.focused[data-uri*='f10.txt']").waitFor();
  await all.locator(".line-insert").first().waitFor({ state: "attached" });
  await all.getByText("Apply hunk").first().waitFor();
  await press("Alt+ArrowDown");
  await editor.page.locator(".statusbar").getByText("Ln 7,").waitFor();
  await press("Alt+Enter");
  await saved("many/f10.txt", text.replace("end", "END"));
  await press("Alt+PageDown");
  await editor.page.locator(".monaco-editor.focused[data-uri*='f12.txt']").waitFor();
  await press("Shift+Alt+Enter");
  await saved("many/f12.txt", changed);
  await press("Alt+Enter");
  await saved("many/f13.txt", text.replace("top", "TOP"));
  await saved("many/f11.txt", text);

  await editor.chat.getByTitle("Open the diff of many/f14.txt").click();
  await editor.page.locator(".monaco-editor.focused[data-uri*='f14.txt']").waitFor();
  await press("Alt+ArrowDown", "Alt+ArrowDown", "Shift+Alt+Enter");
  await saved("many/f15.txt", changed);
  await editor.activeTab("f16.txt (staged");

  const list = editor.chat.locator(".stage ul");
  await editor.press("Apply many/f60.txt");
  await editor.sees("57 files staged");
  assert.ok((await list.evaluate((node) => (node as { scrollTop: number }).scrollTop)) > 500);
  await editor.press("Apply All");
  await saved("many/f69.txt", changed);
  await eventually(async () => assert.equal(await editor.page.locator(".tab").count(), 0));
});

scenario("a staged image shows both pictures, and a new one shows itself", async () => {
  await create({ "logo.png": DOT, "pair.png": PAIR });
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="3" height="3"/>';
  await stage(["Bash", { command: "cp pair.png logo.png" }], write("icon.svg", svg));
  const widths = async () => {
    const script = "[...document.querySelectorAll('body.image img')].map((i) => i.naturalWidth)";
    const frames = editor.page.frames().map((frame) => frame.evaluate<number[]>(script));
    return (await Promise.all(frames)).flat().sort();
  };
  await editor.chat.getByTitle("Open the diff of logo.png").click();
  await eventually(async () => assert.deepEqual(await widths(), [1, 2]));
  await editor.chat.getByTitle("Open the diff of icon.svg").click();
  await eventually(async () => assert.ok((await widths()).includes(3)));
  await editor.press("Discard All");
  await editor.page.locator(".tab", { hasText: "staged by" }).waitFor({ state: "detached" });
});

scenario("a diff closes once it no longer shows what Apply All would take", async () => {
  const diff = editor.page.locator(".tab", { hasText: /staged by Tandem/i });
  await stage(write("d1.txt", "1"), write("d2.txt", "2"));
  await editor.press("Review All");
  await diff.waitFor();
  await stage(write("d3.txt", "3"));
  await diff.waitFor({ state: "detached" });
  await editor.chat.getByTitle("Open the diff of d3.txt").click();
  await diff.waitFor();
  await editor.newChat();
  await stage(write("d4.txt", "4"));
  await diff.waitFor({ state: "detached" });
});

scenario("Save All leaves a file alone that only has the name of an applied one", async () => {
  await create({ "web/notes.txt": "Mine.\n" });
  await editor.open("web/notes.txt");
  await editor.page.keyboard.insertText("Unsaved. ");
  await editor.open("notes.txt");
  await stage(edit("notes.txt", "euros", "pounds"));
  await editor.press("Apply All");
  await editor.sees("1 file is unsaved");
  await editor.press("Save All");
  await saved("notes.txt", "Prices are in pounds.\n");
  assert.equal(await editor.onDisk("web/notes.txt"), "Mine.\n");
  await rm(join(editor.project, "web/notes.txt"));
});

scenario("a terminal sees the staged edits, and what it writes joins them", async () => {
  await create({ "tried.txt": "old\n" });
  await stage(edit("tried.txt", "old", "staged"));
  await editor.command("Tandem: Open a Terminal on the Staged Edits");
  await editor.page.locator(".terminal.xterm.focus").waitFor();
  // It has the title of the diff of all files, which is closed when the stage is fetched.
  await editor.command("Terminal: Move Terminal into Editor Area");
  await editor.activeTab("Staged by Tandem");
  await editor.chat.getByTitle("Open the diff of tried.txt").click();
  await editor.activeTab("tried.txt");
  await editor.page.locator(".tab", { hasText: /^\s*Staged by Tandem/ }).click();
  await editor.page.locator(".terminal.xterm.focus").waitFor();
  await editor.page.keyboard.type("cp tried.txt copy.txt; exit\n");
  await editor.sees("2 files staged");
  await editor.press("Apply All");
  await saved("copy.txt", "staged\n");
});

scenario("one button takes the edits with the packages that they need", async () => {
  await create({ "app/.gitignore": "node_modules/\n" });
  const command = "cd app; mkdir node_modules; seq 1 > node_modules/a.js; seq 2 > package.json";
  await stage(["Bash", { command }]);
  await look("packages");
  await editor.press("Apply with app/node_modules");
  await saved("app/node_modules/a.js", "1\n");
  await saved("app/package.json", "1\n2\n");
});
