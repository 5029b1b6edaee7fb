/** A plan that is carried out, and commands that outlast their step or leave files behind. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { writeFiles } from "../kit/launch.ts";
import { write } from "../kit/shop.ts";
import {
  configured,
  create,
  editor,
  model,
  saved,
  scenario,
  stage,
  window,
} from "../kit/window.ts";

scenario("a plan is offered, also after a switch, and is carried out", async () => {
  await editor.chord("o");
  await editor.pick("Plan");
  await editor.chat.getByRole("button", { name: "Plan", exact: true }).waitFor();
  model.script(
    { text: "First write a file." },
    { calls: [write("planned.txt", "Done.\n")] },
    { text: "Carried out." },
  );
  await editor.say("Plan a file");
  await editor.sees("Carry it out");
  await editor.newChat();
  await editor.reopen("Plan a file");
  await editor.press("Carry it out");
  await editor.press("Apply All");
  await saved("planned.txt", "Done.\n");
  await editor.chat.getByRole("button", { name: "Auto", exact: true }).waitFor();
  assert.equal(await editor.chat.getByText("Carry it out").count(), 0);
});

for (const before of ["Ask", "Read"]) {
  scenario(`a plan that follows the mode ${before} is carried out in Ask`, async () => {
    const pickMode = async (name: string, label = name) => {
      await editor.chord("o");
      await editor.pick(name);
      await editor.chat.getByRole("button", { name: label, exact: true }).waitFor();
    };
    await pickMode(before);
    await pickMode("Plan");
    const calls = [write("asked.txt", "")];
    model.script({ text: "Write a file." }, { calls }, { text: "Written." });
    await editor.say("Plan it, and ask");
    await editor.press("Carry it out");
    await editor.press("Allow once");
    await editor.finishes("Written.");
    await editor.sees("1 file staged");
    await editor.chat.getByRole("button", { name: "Ask", exact: true }).waitFor();
    await pickMode("Default", "Auto");
  });
}

scenario("a plan is carried out in Ask, also if Settings changed the mode", async () => {
  const set = (mode?: string) =>
    writeFiles(window.home, {
      "code/Machine/settings.json": JSON.stringify({ "tandem.mode": mode }),
    });
  const modeIs = (name: string) => editor.chat.getByRole("button", { name, exact: true }).waitFor();
  for (const name of ["Ask", "Plan"]) {
    await set(name.toLowerCase());
    await modeIs(name);
  }
  model.script({ text: "Do little." }, { text: "Did little." });
  await editor.say("Plan from Settings");
  await editor.press("Carry it out");
  await editor.finishes("Did little.");
  await modeIs("Ask");
  await set();
  await modeIs("Auto");
});

scenario("a job's output is followed, and the job is stopped", async () => {
  const command = "for n in $(seq 1000); do printf 'tick %s\\n' $n; sleep 1; done";
  model.script({ calls: [["Bash", { command, run_in_background: true }]] }, { text: "Ticking." });
  await editor.say("Start a clock");
  await editor.finishes("Ticking.");
  await editor.newChat();
  await editor.status.getByText("1 job").waitFor();
  await editor.chat.getByRole("button", { name: /Start a clock.*1 job/ }).click();
  await editor.press("Show the output of job 1");
  await editor.activeTab("Job 1");
  const lastTick = async () => Number(/tick (\d+)\s*$/.exec(await editor.text())?.[1] ?? 0);
  const first = await lastTick();
  await eventually(async () => assert.ok((await lastTick()) > first + 1));
  await editor.press("Stop job 1");
  await editor.sees("Job 1 was stopped");
  await editor.chat.locator(".jobs").waitFor({ state: "hidden" });
  await editor.status.getByText("1 job").waitFor({ state: "detached" });
});

scenario("a job's output scrolls along, and outlasts a reload", async () => {
  const command = "for n in $(seq 1000); do seq 30; printf 'round %s\\n' $n; sleep 1; done";
  model.script({ calls: [["Bash", { command, run_in_background: true }]] }, { text: "Counting." });
  await editor.say("Count");
  await editor.finishes("Counting.");
  await editor.press("Show the output of job 1");
  await editor.activeTab("Job 1");
  const round = async () => Number(/round (\d+)\s*$/.exec(await editor.text())?.[1] ?? 0);
  let first = 0;
  await eventually(async () => assert.ok((first = await round())));
  await eventually(async () => assert.ok((await round()) > first + 2));
  await editor.command("View: Close All Editors");
  await editor.reload();
  await editor.chat.getByRole("button", { name: "Output", exact: true }).first().click();
  await editor.activeTab("Job 1");
  await eventually(async () => assert.ok((await round()) > first + 2));
});

scenario("the review names ignored files, which are taken only by name", async () => {
  await create({ ".gitignore": "built/\n" });
  await stage(["Bash", { command: "mkdir built && printf b > built/app && printf s > source.c" }]);
  await editor.press("Apply All");
  await saved("source.c", "s");
  assert.equal(await editor.onDisk("built/app"), undefined);
  await editor.sees("Each can be applied by itself.");
  assert.equal(await editor.chat.getByText("tandem apply").count(), 0);
  await editor.press("Apply built");
  await saved("built/app", "b");
  await editor.chat.locator(".ignored").waitFor({ state: "detached" });
  await editor.press("Undo the edits to built/app");
  await saved("built/app", undefined);
});

scenario("what a command changed outside the sandbox is shown, and undone", async () => {
  await configured('sandbox = "off"', async () => {
    model.script({ calls: [["Bash", { command: "printf x > notes.txt" }]] }, { text: "Ran it." });
    await editor.say("Overwrite the notes");
    await editor.press("Allow once");
    await editor.chat.locator(".unstaged").getByText("notes.txt").waitFor();
    await editor.chat.locator(".on-disk .hljs-addition", { hasText: "+x" }).waitFor();
    await editor.press("Undo notes.txt");
    await editor.chat.locator(".unstaged").waitFor({ state: "detached" });
    assert.notEqual(await editor.onDisk("notes.txt"), "x");
  });
});

scenario("commands do not inherit the variable that turns Electron into Node", async () => {
  const command = 'printf "as node: %s." "$ELECTRON_RUN_AS_NODE"';
  model.script({ calls: [["Bash", { command }]] }, { text: "Printed it." });
  await editor.say("Print a variable");
  await editor.finishes("Printed it.");
  assert.match(model.heard("tool"), /as node: \./);
});
