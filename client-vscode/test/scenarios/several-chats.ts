/** Chats side by side, and going from one to another. */

import assert from "node:assert/strict";
import { FOREVER } from "../kit/model.ts";
import { write } from "../kit/shop.ts";
import { create, editor, gate, look, model, scenario, stage } from "../kit/window.ts";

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
