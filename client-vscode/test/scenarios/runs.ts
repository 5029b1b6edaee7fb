/** Runs, approvals, questions and the editor's tools. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { FOREVER } from "../kit/model.ts";
import { write } from "../kit/shop.ts";
import { configured, create, editor, gate, look, model, scenario } from "../kit/window.ts";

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
  assert.equal(await editor.chat.locator(".tool.denied").count(), 1);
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

scenario("an approval shows the staged edits, and a command's lines", async () => {
  const { until, open } = gate();
  const command = "git commit -am \"$(cat <<'EOF'\nAdd a page\n\nIt greets.\nEOF\n)\"";
  model.script(
    {
      text: "Starting now.",
      until,
      calls: [
        ["Write", { file_path: "page.html", content: "<b>Hello</b>\n" }],
        ["Bash", { command }],
      ],
    },
    { text: "Not committed." },
  );
  await editor.say("Add a page, and commit it");
  await editor.sees("Starting now.");
  await editor.command("View: Toggle Primary Side Bar Visibility");
  open();
  await editor.notification("several lines").getByRole("button", { name: "Open Chat" }).click();
  const card = editor.chat.locator(".approval");
  await card.locator(".hljs-addition", { hasText: "+<b>Hello</b>" }).waitFor();
  assert.ok((await card.locator("pre").first().textContent())?.endsWith(command));
  await look("approval");
  await editor.press("Deny");
  await editor.finishes("Not committed.");
});

scenario(
  "a long approval is only answered in full, and dismissing one leaves it waiting",
  async () => {
    const second = gate();
    const { until, open } = gate();
    model.script(
      { text: "Starting now.", until, calls: [["Bash", { command: "echo $((6 * 7))" }]] },
      {
        until: second.until,
        calls: [["Bash", { command: `echo ${"long ".repeat(250)}\u202ethe end` }]],
      },
      { text: "Neither ran." },
    );
    await editor.say("Try two more commands");
    await editor.sees("Starting now.");
    await editor.command("View: Toggle Primary Side Bar Visibility");
    open();
    await editor.notification("6 * 7").hover();
    await editor.notification("6 * 7").getByRole("button", { name: "Clear Notification" }).click();
    await editor.status.click();
    await editor.chat.locator(".approval", { hasText: "6 * 7" }).waitFor();
    await editor.press("Deny");
    await editor.command("View: Toggle Primary Side Bar Visibility");
    second.open();
    await editor
      .notification("too long to show")
      .getByRole("button", { name: "Open Chat" })
      .click();
    await editor.chat.locator(".approval", { hasText: "long \\u{202e}the end" }).waitFor();
    await editor.press("Deny");
    await editor.finishes("Neither ran.");
    assert.equal(await editor.chat.locator(".tool.denied").count(), 2);
  },
);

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
  await editor.press("Resume");
  await editor.status.getByText("running").waitFor();
  await editor.chat.getByText("Pausing after this step").waitFor({ state: "detached" });
  await editor.press("Pause");
  await editor.status.getByText("pausing").waitFor();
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
  await editor.open("web/theme.scss");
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

scenario("an approval is reached by key, and a denial says what to do instead", async () => {
  model.script({ calls: [["Bash", { command: "echo hello" }]] }, { text: "As you wish." });
  await editor.say("Greet me");
  await editor.sees("Tandem needs your approval");
  await editor.chord("w");
  await editor.chat.locator(".approval button:focus", { hasText: "Deny" }).waitFor();
  for (const key of ["Tab", "Tab"]) await editor.page.keyboard.press(key);
  await editor.page.keyboard.type("Use printf\n");
  await editor.finishes("As you wish.");
  assert.match(model.heard("tool"), /Use printf/);
});

scenario("a comment's run brings its chat into sight, and its end is announced", async () => {
  await create({ "asks.py": "# tandem: explain this\nx = 1\n" });
  await editor.open("asks.py");
  await editor.command("View: Toggle Primary Side Bar Visibility");
  const { until, open } = gate();
  model.script({ text: "It sets x.", until });
  await editor.page.locator(".codelens-decoration a", { hasText: "explain this" }).click();
  await editor.sees("It sets x.");
  await editor.command("View: Toggle Primary Side Bar Visibility");
  open();
  await editor.notification("Tandem: done").getByRole("button", { name: "Open Chat" }).click();
  await editor.finishes("It sets x.");
});

scenario("a denied call is told from a failed one, and a failed verify has output", async () => {
  await configured('verify = "test -e fixed || { printf %s%s Not Yet; false; }"', async () => {
    model.script(
      { calls: [["Bash", { command: "echo no" }], ["Bash", { command: "false" }], write("v", "")] },
      { text: "Tried." },
      { calls: [write("fixed", "")] },
      { text: "Fixed it." },
    );
    await editor.say("Verify this");
    await editor.press("Deny");
    await editor.finishes("Fixed it.");
    assert.match(await editor.chat.locator(".tool.denied").innerText(), /echo no\s*denied/);
    const verify = editor.chat.locator(".tool.failed", { hasText: "Verify" });
    await verify.locator("summary").click();
    await verify.locator("pre").getByText("NotYet").waitFor();
    await look("denied-and-verify");
  });
});

scenario("a saved rule is seen and withdrawn, also before a chat has begun", async () => {
  await configured('sandbox = "off"', async () => {
    const calls: [string, object][] = [["Bash", { command: "make" }]];
    model.script({ calls }, { text: "Made." });
    await editor.say("Make it");
    await editor.press("Always allow");
    await editor.finishes("Made.");
    await editor.newChat();
    await editor.say("/rules ");
    await editor.sees(/\d {2}run\(make/);
    await editor.command("Tandem: Withdraw a Saved Rule…");
    await editor.page.getByPlaceholder("Pick a rule to withdraw it").waitFor();
    await look("rules");
    await editor.pick("run(make");
    await editor.notification("Withdrew the rule run(make").waitFor();
    model.script({ calls }, { text: "Asked again." });
    await editor.say("Make it again");
    await editor.press("Deny");
    await editor.finishes("Asked again.");
  });
});
