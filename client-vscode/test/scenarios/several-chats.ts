/** Chats side by side, and going from one to another. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { FOREVER } from "../kit/model.ts";
import { write } from "../kit/shop.ts";
import { configured, create, editor, gate, look, model, scenario, stage } from "../kit/window.ts";

scenario("two hidden chats ask for the same command, and each is named and answered", async () => {
  const { until, open } = gate();
  const calls: [string, object][] = [["Bash", { command: "echo $((4 * 11))" }]];
  const names = ["Left twin", "Right twin"];
  model.script(...names.map(() => ({ text: "Soon.", until, calls })), { text: "1" }, { text: "2" });
  for (const name of names) {
    await editor.say(name);
    await editor.sees("Soon.");
    await editor.newChat();
  }
  open();
  for (const name of names) await editor.notification(name).waitFor();
  await look("notifications");
  // VS Code shows only three toasts in 800 ms, but its list has them all.
  await editor.command("Notifications: Show Notifications");
  const list = editor.page.locator(".notifications-center .notification-list-item");
  for (const name of names) {
    await list.filter({ hasText: name }).getByRole("button", { name: "Allow once" }).click();
    await list.filter({ hasText: `“${name}” · Tandem: done` }).waitFor();
    assert.match(model.heard("tool"), /\b44\b/);
  }
  await editor.command("Notifications: Clear All Notifications");
});

scenario("a half-typed denial outlasts a switch, and History shows who waits", async () => {
  const title = `A long title ${"that goes on and on ".repeat(8)}`.trim();
  model.script({ calls: [["Bash", { command: "echo 1" }]] }, { until: FOREVER });
  await editor.say(title);
  const reason = editor.chat.getByLabel("Deny, and say what to do instead");
  await reason.fill("Use printf");
  await editor.newChat();
  await editor.chord("h");
  const state = editor.page.locator(".quick-input-list").getByText("needs you").first();
  const [box, list] = [
    await state.boundingBox(),
    await editor.page.locator(".quick-input-list").boundingBox(),
  ];
  assert.ok(box && list && box.x + box.width <= list.x + list.width);
  await look("history");
  await editor.pick("A long title");
  assert.equal(await reason.inputValue(), "Use printf");
  await editor.press("Stop");
  await reason.waitFor({ state: "detached" });
});

scenario("after New Chat, an instruction comment runs in a new chat", async () => {
  await stage(write("earlier.txt", "Earlier.\n"));
  await editor.newChat();
  await create({ "asked.py": "# tandem: greet the user\n" });
  await editor.open("asked.py");
  model.script({ text: "Greeted." });
  await editor.page
    .locator(".codelens-decoration a", { hasText: /tandem/i })
    .first()
    .click();
  await editor.finishes("Greeted.");
  assert.doesNotMatch(model.heard("user"), /Make the change/);
});

scenario(
  "a message that waits for a command stays in its chat, and holds up no other",
  async () => {
    await stage(write("slow.txt", "1"));
    const started = model.requests.length;
    await configured('verify = "sleep 8"', async () => {
      await editor.say("/verify ");
      await editor.say("Meant for the first");
      await editor.newChat();
      model.script({ text: "The second's answer." }, { text: "The first's answer." });
      await editor.say("Meant for the second");
      await editor.finishes("The second's answer.");
      assert.doesNotMatch(model.heard("user"), /Meant for the first/);
      await eventually(() => assert.equal(model.requests.length, started + 2));
    });
    assert.match(model.heard("user"), /Make the change[^]*Meant for the first/);
    assert.doesNotMatch(model.heard("user"), /Meant for the second/);
    assert.equal(await editor.chat.getByText("Meant for the first").count(), 0);
  },
);

scenario("a chat keeps its draft when it is opened after a command that began none", async () => {
  model.script({ text: "Go ahead." });
  await editor.say("Hold my draft");
  await editor.finishes("Go ahead.");
  await editor.message.fill("Half a thought");
  await editor.newChat();
  await editor.say("/rules ");
  await editor.chat.locator(".answer").waitFor();
  await editor.reopen("Hold my draft");
  await editor.drafted("Half a thought");
});

scenario("a second approval leaves the keyboard in a half-typed denial", async () => {
  await configured('attempts = 2\nattempt_models = ["openrouter/a", "openrouter/b"]', async () => {
    const { until, open } = gate();
    model.script(
      { from: "a", calls: [["Bash", { command: "echo 1" }]] },
      { from: "b", calls: [["Bash", { command: "echo 2" }]], until },
    );
    await editor.say("Ask twice");
    const reason = editor.chat.getByLabel("Deny, and say what to do instead");
    await reason.pressSequentially("Use ");
    open();
    await reason.nth(1).waitFor();
    await editor.page.keyboard.type("printf");
    assert.equal(await reason.first().inputValue(), "Use printf");
    await editor.press("Stop");
    await reason.first().waitFor({ state: "detached" });
  });
});
