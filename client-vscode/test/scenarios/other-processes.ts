/** A chat outlasts the window, and is shared with a terminal. */

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { eventually } from "../kit/editor.ts";
import { FOREVER } from "../kit/model.ts";
import { DOT, edit, write } from "../kit/shop.ts";
import { configured, editor, gate, model, saved, scenario, stage, window } from "../kit/window.ts";

const inTerminal = () => ({ cwd: editor.project, env: window.env });

async function tandem(...words: string[]): Promise<string> {
  return (await promisify(execFile)("tandem", words, inTerminal())).stdout;
}

scenario("a run outlasts a reload, and its approval still waits", async () => {
  model.script(
    { text: "Asking first.", calls: [["Bash", { command: "echo $((6 * 7))" }]] },
    { calls: [write("outlasted.txt", "1")] },
    { text: "Went on." },
  );
  await editor.say("Outlast a reload");
  await editor.sees("Tandem needs your approval");
  const first = window.serverPid();
  await editor.reload();
  await editor.sees("Tandem needs your approval");
  await sleep(3000); // the language client kills a server that is still there after two seconds
  assert.notEqual(window.serverPid(), first);
  await editor.press("Allow once");
  await editor.finishes("Went on.");
  assert.match(model.heard("tool"), /\b42\b/);
  await editor.press("Apply All");
  await saved("outlasted.txt", "1");
  await eventually(() => assert.throws(() => process.kill(first, 0), "the first server exits"));
});

scenario("applied edits are still unsaved after a reload, and can be saved", async () => {
  await editor.open("notes.txt");
  await stage(edit("notes.txt", "euros", "kronor"));
  await editor.press("Apply All");
  await editor.sees("1 file is unsaved");
  await editor.newChat();
  await sleep(2000); // VS Code backs a buffer up a second after its last change
  await editor.reload();
  await editor.sees("1 file is unsaved");
  await editor.command("Tandem: Save Applied Edits");
  await saved("notes.txt", "Prices are in kronor.\n");
  await editor.chat.locator(".unsaved").waitFor({ state: "hidden" });
});

scenario("a chat has the same rows after a reload, and a rewound prompt its picture", async () => {
  const look = { calls: [["Glob", { pattern: "*.py" }]] as [string, object][] };
  model.script({ text: "I will look.", ...look }, { text: "A dot." });
  await editor.paste(DOT);
  await editor.chat.getByAltText("Image 1").waitFor();
  await editor.say("What is this picture?");
  await editor.finishes("A dot.");
  await configured('sandbox = "off"', async () => {
    model.script(
      { calls: [["Ask", { question: "Shall I?" }]] },
      { text: "Running it.", calls: [["Bash", { command: "echo outside" }]] },
      { text: "Ran it." },
    );
    await editor.say("Run something");
    await editor.sees("Shall I?");
    await editor.say("Do");
    await editor.press("Allow once");
    await editor.finishes("Ran it.");
  });
  await configured("attempts = 2", async () => {
    model.script({ text: "Tried." }, { text: "Tried." });
    await editor.say("Try twice");
    await editor.finishes("Tried.");
    await editor.sees("Shown here");
  });
  const live = await editor.rows();
  await editor.reload();
  await eventually(async () => assert.deepEqual(await editor.rows(), live));
  await editor.chat.locator(".user img").waitFor();

  await editor.press("Rewind to before run 1");
  await editor.sees("This cannot be taken back");
  await editor.drafted("What is this picture?");
  model.script({ text: "Still a dot." });
  await editor.message.press("Enter");
  await editor.finishes("Still a dot.");
  assert.match(model.heard("user"), /data:image\/png/);
  await editor.reload();
  await editor.sees("This cannot be taken back");
});

scenario("a terminal's run is watched, steered, approved and stopped", async () => {
  const { until, open } = gate();
  model.script(
    { text: "From afar.", until, calls: [["Bash", { command: "echo $((8 * 9))" }]] },
    { text: "Going on for ever.", until: FOREVER },
  );
  await tandem("run", "--detach", "Work from a terminal");
  await editor.status.getByText("1 other run").waitFor();
  await editor.sees("Work in tandem"); // it does not take the view over
  await editor.chat.getByRole("button", { name: /Work from a terminal.*running/ }).click();
  await editor.sees("From afar.");
  await editor.say("Be quick");
  await editor.sees("Goes in at the next step");
  open();
  await editor.press("Allow once");
  await editor.sees("Going on for ever.");
  assert.match(model.heard("user"), /Be quick/);
  assert.match(model.heard("tool"), /\b72\b/);
  await editor.press("Stop");
  await editor.status.getByText("stopped").waitFor();
});

scenario("a terminal approves a run that the window started", async () => {
  model.script({ calls: [["Bash", { command: "echo hello" }]] }, { text: "Allowed elsewhere." });
  await editor.say("Wait for a terminal");
  await editor.sees("Tandem needs your approval");
  await tandem("approve", "last");
  await editor.finishes("Allowed elsewhere.");
  assert.equal(await editor.chat.locator(".approval").count(), 0);
});

scenario("a terminal's run that has died can be resumed", async () => {
  model.script({ text: "About to die.", until: FOREVER }, { text: "Revived." });
  const terminal = spawn("tandem", ["run", "Die in a terminal"], {
    ...inTerminal(),
    stdio: "ignore",
  });
  const ended = once(terminal, "exit");
  try {
    await editor.status.getByText("1 other run").waitFor();
    await editor.reopen("Die in a terminal");
    await editor.sees("About to die.");
    assert.equal(await editor.chat.getByRole("button", { name: "Resume" }).count(), 0);
  } finally {
    terminal.kill("SIGKILL");
    await ended;
  }
  await editor.press("Resume");
  await editor.finishes("Revived.");
});
