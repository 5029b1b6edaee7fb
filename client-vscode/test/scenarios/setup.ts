/** Keys, restarts, trust and a missing program. These leave the window changed, so they come last. */

import assert from "node:assert/strict";
import { chmod } from "node:fs/promises";
import { join } from "node:path";
import { eventually } from "../kit/editor.ts";
import { writeFiles } from "../kit/launch.ts";
import { FOREVER } from "../kit/model.ts";
import { edit } from "../kit/shop.ts";
import { editor, model, scenario, saved, stage, window } from "../kit/window.ts";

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
  await editor.chat.getByRole("button", { name: "Auto", exact: true }).waitFor();
  assert.equal(model.requests.at(-1)?.key, "Bearer made-up-key");
  assert.equal(await editor.chat.locator(".tool.denied").count(), 1);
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
  await editor.newChat();
  await editor.command("Tandem: History…");
  await editor.pick("Lower the tax");
  await editor.press("Restore the edits to cart.py");
  await editor.sees("1 file staged");
});

scenario(
  "a message starts a server that has crashed too often, and no edit is forgotten",
  async () => {
    await writeFiles(editor.project, { "unsaved.txt": "old\n" });
    await editor.open("unsaved.txt");
    await stage(edit("unsaved.txt", "old", "new"));
    await editor.press("Apply All");
    await editor.chat.locator(".unsaved").waitFor();
    await editor.newChat();
    const givenUp = editor.notification("will not be restarted");
    while (!(await givenUp.count())) {
      process.kill(window.serverPid(), "SIGKILL");
      await editor.chat.locator(".unsaved").waitFor({ state: "hidden" });
      await eventually(async () =>
        assert.ok((await givenUp.count()) || (await editor.chat.locator(".unsaved").isVisible())),
      );
    }
    model.script({ text: "Back again." });
    await editor.say("Come back");
    await editor.finishes("Back again.");
    await editor.press("Save All");
    await saved("unsaved.txt", "new\n");
  },
);

scenario("a prompt that is rewound waits for a view that has yet to be opened", async () => {
  model.script({ text: "Nothing to do." });
  await editor.say("Take this back");
  await editor.finishes("Nothing to do.");
  await editor.command("View: Show Explorer");
  await editor.reload();
  await editor.status.getByText("$0.004").waitFor();
  assert.equal(await editor.page.locator("iframe.webview").count(), 0);
  await editor.command("Tandem: Rewind…");
  await editor.pick("To before run 1");
  await editor.drafted("Take this back");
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

scenario("a missing or broken program is explained, and the message is not lost", async () => {
  await writeFiles(window.home, { "code/Machine/settings.json": '{"tandem.path": "./tandem"}' });
  await editor.sees("Tandem is not installed");
  await editor.status.getByText("not installed").waitFor();
  await editor.say("Are you there?");
  await eventually(async () => assert.equal(await editor.message.inputValue(), "Are you there?"));
  await editor.press("How to Install");
  await editor.page.getByRole("button", { name: "Look Again" }).first().waitFor();

  const programs = {
    "no-python": ["#!/gone/python3", "The Python that it was installed with is gone."],
    "no-module": ["#!/bin/sh\necho Traceback >&2; echo No module named x >&2; exit 1", "named x"],
  } as const;
  for (const [name, [script, why]] of Object.entries(programs)) {
    const path = join(window.home, name);
    await writeFiles(window.home, { [name]: script });
    await chmod(path, 0o755);
    const settings = JSON.stringify({ "tandem.path": path });
    await writeFiles(window.home, { "code/Machine/settings.json": settings });
    await editor.notification(`${path} does not start`).filter({ hasText: why }).waitFor();
  }
  assert.equal(await editor.notification("connection").count(), 0);
});
