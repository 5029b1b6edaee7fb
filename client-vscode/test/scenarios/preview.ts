/** A job's server, seen from the editor. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { write } from "../kit/shop.ts";
import { editor, model, scenario } from "../kit/window.ts";

scenario("a job's page has the staged edits, and opens beside the code", async () => {
  const command = "python3 -m http.server 0 -b 127.0.0.1";
  model.script(
    { calls: [write("index.html", "<h1>Staged page</h1>")] },
    { calls: [["Bash", { command, run_in_background: true }]] },
    { text: "Serving." },
  );
  await editor.say("Show me a page");
  await editor.finishes("Serving.");
  const url = await editor.chat.locator(".jobs").getByText("http://").innerText();
  assert.match(await (await fetch(url)).text(), /Staged page/);
  await editor.press(`Open ${url} beside the code`);
  await editor.activeTab("Simple Browser");
  // code-server gives a forwarded address, which it does not serve in these tests.
  await eventually(() => {
    const forwarded = `/${new URL(url).port}/`;
    assert.ok(editor.page.frames().some((each) => each.url().includes(forwarded)));
  });
  await editor.press("Stop job 1");
  await editor.chat.locator(".jobs").waitFor({ state: "hidden" });
});
