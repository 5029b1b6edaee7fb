/** What goes with a message, beside its text: images, commands, choices and reasoning. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { DOT, PAIR, write } from "../kit/shop.ts";
import { configured, create, editor, gate, model, saved, scenario, stage } from "../kit/window.ts";

scenario("a pasted image reaches the model, and stays in the draft if it is refused", async () => {
  await editor.paste(DOT);
  await editor.chat.getByAltText("Image 1").waitFor();
  await editor.paste(PAIR);
  await editor.chat.getByAltText("Image 2").waitFor();
  await editor.press("Remove image 1");
  await configured("no_such_setting = 1", async () => {
    await editor.say("What is this?");
    await editor.notification("no_such_setting").waitFor();
    await editor.drafted("What is this?");
  });
  model.script({ text: "Two pixels." });
  await editor.message.press("Enter");
  await editor.finishes("Two pixels.");
  const sent = [...model.heard("user").matchAll(/data:image\/png;base64,([^"]+)/g)];
  const widths = sent.map(([, data = ""]) => Buffer.from(data, "base64").readUInt32BE(16));
  assert.deepEqual(widths, [2]);
  await editor.chat.locator(".user img").waitFor();
  assert.equal(await editor.chat.locator(".composer img").count(), 0);
});

scenario("an image without words is not sent, and the user is told why", async () => {
  await editor.paste(DOT);
  await editor.chat.getByAltText("Image 1").waitFor();
  await editor.message.press("Enter");
  await editor.notification("An image needs some words").waitFor();
  model.script({ text: "One pixel." });
  await editor.say("What is it?");
  await editor.finishes("One pixel.");
  assert.match(model.heard("user"), /data:image\/png/);
});

scenario("a /command is suggested and expanded, and any other /word is sent", async () => {
  const text = "---\ndescription: Look for typos\n---\nProofread $ARGUMENTS with care.\n";
  await create({ ".agents/commands/proofread.md": text });
  model.script({ text: "No typos." }, { text: "No such command." });
  await editor.message.pressSequentially("/proo");
  await editor.chat.getByRole("option").getByText("Look for typos").waitFor();
  await editor.page.keyboard.press("Tab");
  await editor.page.keyboard.type("the notes\n");
  await editor.finishes("No typos.");
  assert.match(model.heard("user"), /Proofread the notes with care/);
  await editor.page.keyboard.type("/other\n");
  await editor.finishes("No such command.");
});

scenario("the server's own /commands are suggested, and work", async () => {
  await editor.say("/status ");
  await editor.notification("This chat has not begun").waitFor();
  await stage(write("slash.txt", "1"));
  await editor.message.pressSequentially("/sta");
  await editor.chat.getByRole("option").getByText("Say what the chat is doing").waitFor();
  await editor.page.keyboard.press("Tab");
  await editor.drafted("/status ");
  await editor.page.keyboard.press("Enter");
  await editor.chat.locator(".answer", { hasText: "staged: slash.txt" }).waitFor();
  await editor.say("/apply slash.txt");
  await saved("slash.txt", "1");
  await editor.chat.locator(".answer").waitFor({ state: "detached" });
});

scenario("a /command that is sent during a run is carried out", async () => {
  await create({ ".agents/commands/tidy.md": "Tidy $ARGUMENTS thoroughly.\n" });
  const { until, open } = gate();
  model.script({ text: "At work.", until }, { text: "Tidied." });
  await editor.say("Work a while");
  await editor.sees("At work.");
  await editor.say("/status ");
  await editor.chat.locator(".answer", { hasText: "Thinking" }).waitFor();
  await editor.say("/tidy the cart");
  await editor.chat.locator(".queued", { hasText: /tidy the cart.*Runs after this run/ }).waitFor();
  open();
  await editor.finishes("Tidied.");
  assert.match(model.heard("user"), /Tidy the cart thoroughly/);
  assert.doesNotMatch(model.heard("user"), /\/status/);
});

scenario("a question's choice is clicked, or typed as its number", async () => {
  const ask = (question: string, ...options: string[]): [string, object] => [
    "Ask",
    { question, options },
  ];
  model.script(
    { calls: [ask("Which currency?", "Euro", "Krona")] },
    { calls: [ask("Round how?", "Up", "Down")] },
    { text: "Noted." },
  );
  await editor.say("Ask me");
  await editor.press("2 Krona");
  await editor.sees("Round how?");
  await editor.page.keyboard.type("1\n");
  await editor.finishes("Noted.");
  assert.match(model.heard("tool"), /answered: Krona[^]*answered: Up/);
  assert.equal(await editor.chat.locator(".question button").count(), 0);
});

scenario("reasoning is folded, and its levels are those of the model", async () => {
  await editor.chord("m");
  await editor.enter("The model for", "openrouter/openai/gpt-5");
  await editor.press("gpt-5");
  const rows = editor.page.locator(".quick-input-list .monaco-list-row");
  await rows.filter({ hasText: /openai\/gpt-5.*current.*tokens.*\$1.25 in/ }).waitFor();
  await editor.page.keyboard.press("Escape");
  await rows.first().waitFor({ state: "hidden" });
  // The closed picker gives the focus back late, which can close the next one.
  await eventually(async () => {
    if (!(await rows.first().isVisible())) {
      await editor.chat.getByTitle("Choose the reasoning").click();
      await rows.first().waitFor({ timeout: 5000 });
    }
    assert.deepEqual(await rows.locator(".label-name:visible").allInnerTexts(), [
      "Default",
      "Auto",
      "Low",
      "Medium",
      "High",
    ]);
  });
  await editor.pick("High");
  await editor.chat.getByRole("button", { name: "high" }).waitFor();

  model.script({ reasoning: "**Adding up**\n\nTwo and two.", text: "Four." });
  await editor.say("Add them");
  await editor.finishes("Four.");
  assert.equal(model.requests.at(-1)?.reasoning?.effort, "high");
  assert.equal(await editor.chat.getByText("Two and two.").count(), 0);
  await editor.chat.locator(".reasoning summary", { hasText: "Adding up" }).click();
  await editor.sees("Two and two.");
  for (const name of ["high", "gpt-5"]) {
    await editor.press(name);
    await editor.pick("Default");
    await editor.chat.getByRole("button", { name }).waitFor({ state: "detached" });
  }
});

scenario("a message sends nothing of an untitled buffer but its selection", async () => {
  await editor.command("File: New Untitled Text File");
  const buffer = editor.page.locator(".monaco-editor.focused[data-uri^='untitled']");
  await buffer.waitFor();
  await editor.page.keyboard.insertText("my private note");
  model.script({ text: "Saw nothing." }, { text: "Saw the note." });
  await editor.say("Hello");
  await editor.finishes("Saw nothing.");
  assert.doesNotMatch(JSON.stringify(model.requests.at(-1)), /my private note/);
  await editor.page.locator(".editor-instance .view-line").click();
  await buffer.waitFor();
  await editor.page.keyboard.press("Control+a");
  await editor.page.locator(".statusbar").getByText("15 selected").waitFor();
  await editor.say("And now?");
  await editor.finishes("Saw the note.");
  assert.match(model.heard("user"), /my private note/);
});

scenario("a prompt that Run refuses is offered again", async () => {
  await configured("no_such_setting = 1", async () => {
    await editor.run("A long task");
    await editor.notification("no_such_setting").first().waitFor();
  });
  model.script({ text: "Took the long task." });
  await editor.command("Tandem: Run…");
  await editor.page
    .locator(".quick-input-widget input[aria-label*='should Tandem do']")
    .press("Enter");
  await editor.finishes("Took the long task.");
  assert.match(model.heard("user"), /A long task/);
});
