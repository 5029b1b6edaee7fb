/** The packaged extension in real VS Code, with the real server. The tests share one window. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Editor, eventually } from "./kit/editor.ts";
import { launch, type Launched, writeFiles } from "./kit/launch.ts";
import { FOREVER, Model } from "./kit/model.ts";
import { CART, configFor, edit, SHOP } from "./kit/shop.ts";

const model = new Model();
let window: Launched;
let editor: Editor;

before(async () => {
  await model.start();
  window = await launch(SHOP, configFor(model.address));
  editor = new Editor(window);
  await editor.status.waitFor();
});

after(async () => {
  model.stop();
  await window.close();
});

/** A test in a new chat. If it fails, a screenshot is left in test/failures/. */
function scenario(name: string, steps: () => Promise<void>): void {
  test(name, async () => {
    try {
      await editor.command("Tandem: New Chat");
      await editor.sees("Work in tandem");
      await steps();
    } catch (error) {
      await editor.page.screenshot({ path: join(import.meta.dirname, "failures", `${name}.png`) });
      await editor.page.keyboard.press("Escape");
      throw error;
    }
  });
}

function gate(): { until: Promise<void>; open: () => void } {
  let open!: () => void;
  const until = new Promise<void>((resolve) => (open = resolve));
  return { until, open };
}

async function shows(text: string): Promise<void> {
  await eventually(async () => assert.equal(await editor.text(), text));
}

async function saved(name: string, text: string | undefined): Promise<void> {
  await eventually(async () => assert.equal(await editor.onDisk(name), text));
}

scenario("a run shows its progress, and one command is denied and another allowed", async () => {
  const { until, open } = gate();
  model.script(
    { text: "Let me **look** first.", until, calls: [["Bash", { command: "echo $((6 * 7))" }]] },
    { calls: [["Bash", { command: "echo $((8 * 9))" }]] },
    { text: "One of them ran." },
  );
  await editor.run("Try two commands");
  await editor.chat.locator("strong", { hasText: "look" }).waitFor();
  await editor.status.getByText("running").waitFor();
  await editor.page.locator(".statusbar").getByText("Thinking (step 1)").waitFor();
  open();

  await editor.chat.locator(".approval", { hasText: "echo $((6 * 7))" }).waitFor();
  await editor.status.getByText("needs you").waitFor();
  await editor.press("Deny");
  await editor.chat.locator(".approval", { hasText: "echo $((8 * 9))" }).waitFor();
  await editor.press("Allow once");
  await editor.finishes("One of them ran.");

  assert.doesNotMatch(model.heard("tool"), /\b42\b/);
  assert.match(model.heard("tool"), /\b72\b/);
  assert.equal(await editor.chat.locator(".tool.failed").count(), 1);
  await editor.chat.locator(".tool.ok summary").press("Enter");
  await editor.chat.locator(".tool.ok pre", { hasText: "72" }).waitFor();
  await editor.sees("6.3K tokens · $0.012");
  await editor.status.getByText("$0.012").waitFor();
});

scenario(
  "an approval out of sight is a notification, and only the first answer counts",
  async () => {
    const { until, open } = gate();
    const linked = "echo '[harmless](command:tandem.ui.apply)' $((5 * 11))";
    model.script(
      { text: "Starting now.", until, calls: [["Bash", { command: linked }]] },
      { calls: [["Bash", { command: "echo $((6 * 7))" }]] },
      { calls: [["Bash", { command: "echo $((8 * 9))" }]] },
      { text: "All answered." },
    );
    await editor.say("Try three commands");
    await editor.sees("Starting now.");
    await editor.command("View: Toggle Primary Side Bar Visibility");
    open();

    const first = editor.notification("(command:tandem.ui.apply)");
    await first.getByRole("button", { name: "Allow once" }).click();
    await editor.notification("6 * 7").waitFor();
    await editor.status.click();
    await editor.press("Deny");
    await editor.chat.locator(".approval", { hasText: "8 * 9" }).waitFor();
    await editor.command("Notifications: Show Notifications");
    await editor.notification("6 * 7").getByRole("button", { name: "Allow once" }).click();
    await editor.notification("no longer waiting").waitFor();
    await editor.command("Notifications: Clear All Notifications");
    await editor.press("Deny");
    await editor.finishes("All answered.");

    assert.match(model.heard("tool"), /\b55\b/);
    assert.doesNotMatch(model.heard("tool"), /\b(42|72)\b/);
  },
);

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
    await shows(`# unsaved\n${CART}`);
    await editor.command("File: Revert File");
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
  await editor.press("Undo");
  await shows(CART);
  await editor.command("File: Revert File");
});

scenario("closed, created and deleted files are applied and undone", async () => {
  model.script(
    {
      calls: [
        edit("notes.txt", "euros", "pounds"),
        ["Write", { file_path: "docs/new.txt", content: "New.\n" }],
        ["Delete", { file_path: "legacy.txt" }],
      ],
    },
    { text: "Tidied up." },
  );
  await editor.say("Tidy up");
  await editor.sees("3 files staged");
  await editor.press("Apply All");
  await editor.sees("Applied the edits to docs/new.txt, legacy.txt, notes.txt.");
  assert.equal(await editor.onDisk("legacy.txt"), undefined);
  assert.equal(await editor.onDisk("docs/new.txt"), "New.\n");
  assert.equal(await editor.onDisk("notes.txt"), SHOP["notes.txt"]);
  await editor.tab("notes.txt");
  await shows("Prices are in pounds.\n");

  await editor.press("Undo");
  await editor.sees("Undid the edits to docs/new.txt, legacy.txt, notes.txt.");
  await editor.command("File: Save All Files");
  await saved("legacy.txt", SHOP["legacy.txt"]);
  await saved("notes.txt", SHOP["notes.txt"]);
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

  await editor.press("Undo");
  await editor.sees("Undid the edits to legacy.txt, windows.txt.");
  await editor.command("File: Save All Files");
  await saved("windows.txt", SHOP["windows.txt"]);
  await saved("legacy.txt", `Unsaved. ${SHOP["legacy.txt"]}`);
});

scenario("typing on a staged line is a conflict, and the typing stays", async () => {
  model.script({ calls: [edit("notes.txt", "Prices", "Costs")] }, { text: "Reworded." });
  await editor.say("Reword the notes");
  await editor.sees("1 file staged");
  await editor.open("notes.txt");
  await editor.page.keyboard.press("Control+a");
  await editor.page.keyboard.insertText("Mine.");
  await editor.press("Apply All");
  await editor.sees("Conflict: the same lines have changed in notes.txt.");
  await editor.chat.getByLabel("Conflicts with your changes").waitFor();
  await shows("Mine.");
  await editor.command("Notifications: Clear All Notifications");
  await editor.command("File: Revert File");
});

scenario("a long approval is only answered in full, and dismissing one denies it", async () => {
  const { until, open } = gate();
  model.script(
    { text: "Starting now.", until, calls: [["Bash", { command: "echo $((6 * 7))" }]] },
    { calls: [["Bash", { command: `echo ${"long ".repeat(250)}\u202ethe end` }]] },
    { text: "Neither ran." },
  );
  await editor.say("Try two more commands");
  await editor.sees("Starting now.");
  await editor.command("View: Toggle Primary Side Bar Visibility");
  open();
  await editor.notification("6 * 7").hover();
  await editor.notification("6 * 7").getByRole("button", { name: "Clear Notification" }).click();
  await editor.notification("too long to show").getByRole("button", { name: "Open Chat" }).click();
  await editor.chat.locator(".approval", { hasText: "long \\u{202e}the end" }).waitFor();
  await editor.press("Deny");
  await editor.finishes("Neither ran.");
  assert.equal(await editor.chat.locator(".tool.failed").count(), 2);
});

scenario("markup from the model is shown as text, and its images do not load", async () => {
  const html = `<img src="${model.address}/tag.png" onerror="document.body.remove()"><b>bold</b>`;
  model.script(
    {
      calls: [
        ["Grep", { pattern: html }],
        ["Todo", { items: [html] }],
      ],
    },
    {
      text: `${html}\n\n![picture](${model.address}/markdown.png) [go](command:tandem.ui.apply) End.`,
    },
  );
  await editor.say(html);
  await editor.finishes("End.");
  assert.ok((await editor.chat.locator(".reply").innerText()).includes(html));
  assert.ok((await editor.chat.locator(".todos").innerText()).includes(html));
  assert.equal(await editor.chat.locator("img, b, a[href^='command']").count(), 0);

  // Even an image that got into the page would be stopped by its policy.
  const load = `new Promise((done) => {
    Object.assign(new Image(), { onerror: done, onload: done, src: "${model.address}/forced.png" });
  }).then(() => true)`;
  assert.equal(await editor.message.evaluate(load), true);
  assert.deepEqual(
    model.visited.filter((path) => path.endsWith(".png")),
    [],
  );
});

scenario("a run is steered, paused, answered, stopped and resumed", async () => {
  const { until, open } = gate();
  model.script(
    { text: "Reading now.", until, calls: [["Read", { file_path: "cart.py" }]] },
    { calls: [["Ask", { question: "Which currency?" }]] },
    { text: "This will take long.", until: FOREVER },
    { text: "Picked up again." },
  );
  await editor.say("Work on the cart");
  await editor.sees("Reading now.");
  await editor.say("Keep it short");
  await editor.sees("Goes in at the next step");
  await editor.press("Pause");
  await editor.sees("Pausing after this step");
  open();
  await editor.status.getByText("paused").waitFor();
  await editor.press("Resume");

  await editor.chat.locator(".question", { hasText: "Which currency?" }).waitFor();
  assert.match(model.heard("user"), /Keep it short/);
  await editor.say("Krona");
  await editor.sees("This will take long.");
  assert.match(model.heard("tool"), /Krona/);
  assert.equal(await editor.chat.locator(".user", { hasText: "Keep it short" }).count(), 1);

  await editor.command("Tandem: Stop");
  await editor.status.getByText("stopped").waitFor();
  await editor.press("Resume");
  await editor.finishes("Picked up again.");
});

scenario("the model gets the editor's problems, definitions and references", async () => {
  await editor.open("theme.scss");
  await editor.page.locator(".squiggly-warning").waitFor({ state: "attached" });
  const brand = { file_path: join(editor.project, "web/theme.scss"), line: 4, symbol: "$brand" };
  model.script(
    {
      calls: [
        ["EditorProblems", {}],
        ["EditorDefinition", brand],
        ["EditorReferences", brand],
        ["EditorDefinition", { ...brand, file_path: "../code/User/settings.json" }],
      ],
    },
    { text: "Found it." },
  );
  await editor.command("Tandem: Fix Problems");
  await editor.chat.locator(".approval", { hasText: "EditorProblems" }).waitFor();
  await editor.press("Allow once");
  await editor.finishes("Found it.");
  const problem = /web\/theme.scss:5:3: warning: Unknown property: 'colr'/;
  assert.match(model.heard("user"), problem);
  assert.match(model.heard("tool"), problem);
  assert.match(model.heard("tool"), /theme.scss:1:1\n\(In the user's text, without your staged/);
  assert.match(model.heard("tool"), /theme.scss:1:1\nweb\/theme.scss:4:10\n/);
  assert.match(model.heard("tool"), /not an absolute path in the workspace/);
  assert.doesNotMatch(model.heard("tool"), /teal/);
});

scenario("a selection is edited by key, and a file is mentioned", async () => {
  await editor.open("notes.txt");
  for (const key of ["Control+a", "Control+Alt+k", "e"]) await editor.page.keyboard.press(key);
  model.script({ text: "Nothing to change." }, { text: "It is a theme." });
  await editor.enter("How should the selection change?", "Shorten it");
  await editor.finishes("Nothing to change.");
  assert.match(model.heard("user"), /In focus:\]\n1\tPrices are in/);

  await editor.message.pressSequentially("Explain @THEM");
  await editor.chat.getByRole("option", { name: "web/theme.scss" }).waitFor();
  await editor.message.press("Enter");
  await editor.message.press("Enter");
  await editor.finishes("It is a theme.");
  assert.match(model.heard("user"), /Explain @web\/theme.scss/);
});

scenario("a stored key and the chosen mode reach the server", async () => {
  const before = window.serverPid();
  await editor.command("Tandem: Set API Key…");
  await editor.pick("OpenRouter");
  await editor.enter("OPENROUTER_API_KEY", "made-up-key");
  await eventually(() => assert.notEqual(window.serverPid(), before));
  await editor.chat.getByTitle("Choose the mode", { exact: true }).click();
  await editor.pick("Read");
  await editor.chat.getByRole("button", { name: "Read", exact: true }).waitFor();
  model.script({ calls: [edit("cart.py", "0.2", "0.3")] }, { text: "I may not edit." });
  await editor.say("Raise the tax");
  await editor.finishes("I may not edit.");
  await editor.press("Read");
  await editor.pick("Default");
  await editor.chat.getByRole("button", { name: "Mode", exact: true }).waitFor();
  assert.equal(model.requests.at(-1)?.key, "Bearer made-up-key");
  assert.equal(await editor.chat.locator(".tool.failed").count(), 1);
});

scenario("a chat and its stage outlast a crash of the server, and a reload", async () => {
  model.script(
    { text: "Editing now.", calls: [edit("cart.py", "0.2", "0.19")] },
    { text: "Still going.", until: FOREVER },
    { calls: [["Bash", { command: "echo again" }]] },
    { text: "Lowered the tax." },
  );
  await editor.say("Lower the tax");
  await editor.sees("Still going.");
  process.kill(window.serverPid(), "SIGKILL");
  await editor.sees("The run was interrupted.");
  await editor.sees("1 file staged");
  await editor.press("Resume");
  await editor.press("Allow once");
  await editor.finishes("Lowered the tax.");

  await editor.page.reload();
  await editor.sees("Editing now.");
  await editor.sees("Lowered the tax.");
  await editor.press("Discard All");
  await editor.sees("Discarded the edits to cart.py.");
  await editor.command("Tandem: History…");
  await editor.pick("Try two commands");
  await editor.sees("One of them ran.");
});

scenario("a project's own settings wait for trust", async () => {
  await writeFiles(editor.project, { ".tandem/config.toml": 'mode = "ask"\n' });
  model.script({ text: "Carried on without." });
  await editor.say("Say something");
  await editor.chat.locator(".approval", { hasText: ".tandem/config.toml" }).waitFor();
  await editor.press("Not now");
  await editor.finishes("Carried on without.");
  await editor.sees("Ignored until you run");
});

scenario("a missing program is explained, and the message is not lost", async () => {
  await writeFiles(window.home, { "code/Machine/settings.json": '{"tandem.path": "./tandem"}' });
  await editor.sees("Tandem is not installed");
  await editor.status.getByText("not installed").waitFor();
  await editor.say("Are you there?");
  await eventually(async () => assert.equal(await editor.message.inputValue(), "Are you there?"));
  await editor.press("How to Install");
  await editor.page.getByRole("button", { name: "Look Again" }).first().waitFor();
});
