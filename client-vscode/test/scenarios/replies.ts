/** Reading a reply, also while it streams or after it has failed. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { create, editor, gate, look, model, scenario } from "../kit/window.ts";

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

scenario("while a reply streams, its text is selected, copied and clicked", async () => {
  const { until, open } = gate();
  const text = "```sh\nmake all\n```\n\nChosen words, in cart.py:6 and";
  model.script({ reasoning: "Pondering it.", text, trickle: " on", until });
  await editor.say("Go on and on");
  const { keyboard, mouse } = editor.page;
  const reply = editor.chat.locator(".reply");
  const grows = async () => {
    const { length } = await reply.innerText();
    await eventually(async () => assert.ok((await reply.innerText()).length > length + 6));
  };
  const copied = (expected: string) =>
    eventually(async () =>
      assert.equal(await editor.page.evaluate("navigator.clipboard.readText()"), expected),
    );
  await editor.chat.getByText("Reasoning", { exact: true }).click();
  await editor.chat.locator(".reasoning .markdown", { hasText: "Pondering it." }).waitFor();
  await reply.getByRole("link").waitFor();
  await reply.locator("p").dblclick({ position: { x: 10, y: 8 } });
  await grows();
  await keyboard.press("Control+c");
  await copied("Chosen");

  // A slow click, during which more text comes.
  for (const target of [reply.getByLabel("Copy"), reply.getByRole("link")]) {
    await target.hover();
    await mouse.down();
    await grows();
    await mouse.up();
    await copied("make all");
  }
  await editor.activeTab("cart.py");
  open();
  await editor.finishes("Chosen words");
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
