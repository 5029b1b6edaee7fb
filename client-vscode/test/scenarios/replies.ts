/** Reading a reply, also while it streams or after it has failed. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { create, editor, look, model, scenario } from "../kit/window.ts";

scenario("names without an ending, with accents or with #L are links", async () => {
  await create({ Makefile: "a:\n\ttrue\n", "café.py": "1\n2\n3\n" });
  model.script({
    text: "See Makefile:2, `Makefile:1`, café.py:3 and cart.py#L6 at 12:30, 请见cart.py:3。",
  });
  await editor.say("Where?");
  const links = editor.chat.locator(".reply a");
  const names = ["Makefile:2", "Makefile:1", "café.py:3", "cart.py#L6", "cart.py:3"];
  await eventually(async () => assert.deepEqual(await links.allInnerTexts(), names));
  await links.getByText("cart.py#L6").click();
  await editor.page.locator(".statusbar").getByText("Ln 6,").waitFor();
});

scenario("a retry succeeds after a 401", async () => {
  model.script({ status: 401, text: "Invalid key" }, { text: "Let in." });
  await editor.say("Knock");
  await editor.press("Resume");
  await editor.finishes("Let in.");
  assert.match(model.heard("user"), /Knock/);
});

scenario("the list of commands says how many more there are", async () => {
  await editor.message.fill("/");
  await editor.chat.locator(".suggestions[data-more$='more']").waitFor();
  await look("commands");
  await editor.message.fill("/stat");
  await editor.chat.locator(".suggestions[data-more='']").waitFor();
});
