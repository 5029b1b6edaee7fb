/** What the chat shows, and its input box. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { FOREVER } from "../kit/model.ts";
import { write } from "../kit/shop.ts";
import { create, editor, gate, model, scenario, shows, stage } from "../kit/window.ts";

scenario("markup from the model is shown as text, and its images do not load", async () => {
  const html = `<img src="${model.address}/tag.png" onerror="document.body.remove()"><b>bold</b>`;
  model.script(
    {
      calls: [
        ["Grep", { pattern: html }],
        ["Todo", { items: [html] }],
      ],
    },
    {
      text: `${html}\n\n![picture](${model.address}/markdown.png) [go](command:tandem.ui.apply) End.`,
    },
  );
  await editor.say(html);
  await editor.finishes("End.");
  assert.ok((await editor.chat.locator(".reply").innerText()).includes(html));
  assert.ok((await editor.chat.locator(".todos").innerText()).includes(html));
  assert.equal(await editor.chat.locator("img, b, a[href^='command']").count(), 0);

  // Even an image that got into the page would be stopped by its policy.
  const load = `new Promise((done) => {
    Object.assign(new Image(), { onerror: done, onload: done, src: "${model.address}/forced.png" });
  }).then(() => true)`;
  assert.equal(await editor.message.evaluate(load), true);
  assert.deepEqual(
    model.visited.filter((path) => path.endsWith(".png")),
    [],
  );
});

scenario("code is highlighted and copied, and only the project's files are links", async () => {
  const outside = "[config](../config/tandem/config.toml), [file](file:///x.txt), gone.py:1";
  const code = 'def f():\n    return "<b>"';
  model.script({
    text: `See [notes](notes.txt), cart.py:3 and \`web/theme.scss\`. Not ${outside}.\n\n\`\`\`python\n${code}\n\`\`\`\n\nEnd.`,
  });
  await editor.say("Show me");
  await editor.finishes("End.");
  const links = editor.chat.locator(".reply").getByRole("link");
  await eventually(async () =>
    assert.deepEqual(await links.allInnerTexts(), ["notes", "cart.py:3", "web/theme.scss"]),
  );
  await links.first().click();
  await editor.activeTab("notes.txt");
  await links.nth(1).press("Enter");
  await editor.activeTab("cart.py");
  await editor.page.locator(".statusbar").getByText("Ln 3,").waitFor();

  assert.equal(await editor.chat.locator(".hljs-keyword").first().innerText(), "def");
  await editor.press("Copy");
  await eventually(async () =>
    assert.equal(await editor.page.evaluate("navigator.clipboard.readText()"), code),
  );
});

scenario("a reopened chat has all that it showed, and its own draft", async () => {
  const { until, open } = gate();
  model.script(
    {
      calls: [
        ["Todo", { items: ["Count the coins"] }],
        ["Ask", { question: "Which coins?" }],
      ],
    },
    { text: "Counting.", until, calls: [write("coins.txt", "3\n")] },
    { text: "Counted." },
    { text: "Still here.", until: FOREVER },
  );
  await editor.say("Count my coins");
  await editor.sees("Which coins?");
  await editor.say("The gold ones");
  await editor.sees("Counting.");
  open();
  await editor.press("Apply All");
  await editor.sees("Applied the edits to coins.txt.");
  await editor.message.fill("A draft about coins");
  await editor.newChat();
  await editor.drafted("");
  await editor.reopen("Count my coins");
  await editor.drafted("A draft about coins");
  for (const text of ["Count the coins", "Which coins?", "The gold ones"]) await editor.sees(text);
  await editor.chat.getByRole("button", { name: "Undo the edits to coins.txt" }).waitFor();

  await editor.say("Once more");
  await editor.sees("Still here.");
  await editor.say("And the silver");
  await editor.sees("Goes in at the next step");
  await editor.press("Stop");
  await editor.sees("Goes in with the next run");
  await editor.newChat();
  await editor.reopen("Count my coins");
  await editor.chat.locator(".queued", { hasText: "And the silver" }).waitFor();
});

scenario(
  "History tells waiting from running, and the status bar opens the chat that waits",
  async () => {
    model.script(
      { calls: [["Ask", { question: "May I?" }]] },
      { text: "Busy.", until: FOREVER },
      { text: "Thank you." },
    );
    await editor.say("Wait for me");
    await editor.sees("May I?");
    await editor.newChat();
    await editor.say("Keep going");
    await editor.sees("Busy.");
    await editor.command("Tandem: History…");
    const rows = editor.page.locator(".quick-input-list .monaco-list-row");
    await rows.filter({ hasText: /Wait for me.*needs you/ }).waitFor();
    await rows.filter({ hasText: /Keep going.*running/ }).waitFor();
    await editor.page.keyboard.press("Escape");
    await editor.press("Stop");
    await editor.status.getByText("needs you").click();
    await editor.sees("May I?");
    await editor.say("Yes");
    await editor.finishes("Thank you.");
  },
);

scenario("the model's words are no link in the notification of a run's progress", async () => {
  model.script({ calls: [["Ask", { question: "[Docs](command:tandem.ui.output)" }]] });
  await editor.say("Ask me with a link");
  await editor.page.locator(".statusbar").getByText("Waiting for your answer").click();
  const progress = editor.notification("Waiting for your answer");
  await progress.waitFor();
  assert.equal(await progress.locator("a[href^='command']").count(), 0);
  await editor.page.keyboard.press("Escape");
  await editor.press("Stop");
});

scenario("a mention is of what was typed, and may be a staged new file", async () => {
  await stage(write("fresh/brand-new.txt", "New.\n"));
  await editor.message.pressSequentially("@");
  await editor.chat.getByRole("option").first().waitFor();
  await editor.page.keyboard.type("note");
  await editor.page.keyboard.press("Tab");
  await editor.drafted("@notes.txt ");
  await editor.page.keyboard.type("@brand");
  await editor.page.keyboard.press("Tab");
  await editor.drafted("@notes.txt @fresh/brand-new.txt ");
});

scenario(
  "pickers mark the current choice, and keys and pickers leave the draft alone",
  async () => {
    await create({ "source.txt": "Untouched.\n" });
    await editor.open("source.txt");
    const { keyboard } = editor.page;
    const focused = () => editor.chat.locator("textarea:focus").waitFor();
    const current = (name: string) =>
      editor.page
        .locator(".quick-input-list .focused", { hasText: new RegExp(`${name}.*current`) })
        .waitFor();
    await editor.message.fill("One");
    await editor.press("Auto");
    await editor.pick("Read");
    await focused();
    await keyboard.type(" two");
    await editor.chord("o");
    await current("Read");
    await keyboard.press("Enter");
    await focused();
    await keyboard.type(" three");
    await editor.drafted("One two three");
    await shows("Untouched.\n");
    await editor.press("Read");
    await editor.pick("Default");

    await editor.press("scripted");
    await current("Default");
    await editor.enter("The model for", "openrouter/second");
    model.script({ text: "From the second." });
    await editor.chat.getByRole("button", { name: "second" }).waitFor();
    await editor.message.press("Enter");
    await editor.finishes("From the second.");
    assert.match(model.requests.at(-1)?.model ?? "", /second$/);
    await editor.press("second");
    await current("openrouter/second");
    await editor.pick("Default");
    await editor.chat.getByRole("button", { name: "scripted" }).waitFor();
  },
);

scenario("a narrow view keeps room for the transcript, and for the names of files", async () => {
  await create({ "a/very/long/way/down/into/the/project/needle.txt": "" });
  const items = Array.from({ length: 12 }, (_, index) => `A long step, which is number ${index}`);
  await stage(["Todo", { items }], ...items.map((_, index) => write(`n${index}.txt`, "")));
  await editor.page.setViewportSize({ width: 1280, height: 560 });
  await editor.resizeSideBar(200);
  try {
    await editor.message.fill("A line\n".repeat(20));
    assert.ok(((await editor.chat.locator("main").boundingBox())?.height ?? 0) > 140);
    await editor.message.fill("@needle");
    const name = editor.chat.getByRole("option").getByText("needle.txt");
    assert.ok(
      await name.evaluate((node: Record<string, number>) => node.scrollWidth === node.clientWidth),
    );
    await editor.message.fill("");
    await editor.press("Discard All");
  } finally {
    await editor.resizeSideBar(300);
    await editor.page.setViewportSize({ width: 1280, height: 800 });
  }
});

scenario("a steer takes the selection with it, and a queued one is taken back", async () => {
  const { until, open } = gate();
  model.script({ text: "Looking.", until, calls: [["Glob", { pattern: "*" }]] }, { text: "Seen." });
  await editor.say("Look around");
  await editor.sees("Looking.");
  await editor.say("Delete everything");
  await editor.press("Take back");
  await editor.drafted("Delete everything");
  await editor.open("notes.txt");
  await editor.page.keyboard.press("Control+a");
  await editor.say("Mind this line");
  await editor.chat.locator(".queued", { hasText: "Mind this line" }).waitFor();
  open();
  await editor.finishes("Seen.");
  assert.match(model.heard("user"), /Prices are in euros[^]*Mind this line/);
  assert.doesNotMatch(model.heard("user"), /Delete everything/);
});

scenario("the mode button shows the mode of the run that is going", async () => {
  model.script({ text: "Only reading.", until: FOREVER });
  await editor.command("Tandem: Ask…");
  await editor.enter("What do you want to know?", "What is here?");
  await editor.sees("Only reading.");
  await editor.chat.getByRole("button", { name: "Read → Auto" }).waitFor();
  await editor.press("Stop");
  // A message would go on with the unfinished run, which keeps its mode.
  await editor.chat.getByRole("button", { name: "Read", exact: true }).waitFor();
});
