/** A model's review, the user's comments, and their own edits to the staged side. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { eventually } from "../kit/editor.ts";
import { writeFiles } from "../kit/launch.ts";
import { CART, edit, write } from "../kit/shop.ts";
import {
  create,
  editor,
  landed,
  look,
  model,
  saved,
  scenario,
  stage,
  window,
} from "../kit/window.ts";

const staged = () => editor.page.locator(".monaco-diff-editor .modified").first();

const lenses = (text: string) => editor.page.locator(".codelens-decoration a", { hasText: text });

async function openDiff(name: string): Promise<void> {
  await editor.chat.getByTitle(`Open the diff of ${name}`).click();
  await editor.page.locator(`.monaco-editor.focused[data-uri*='${name}']`).waitFor();
}

scenario("a finding on a staged line leads to an applied fix", async () => {
  await stage(edit("cart.py", "0.2", "2"));
  const finding = { file_path: "cart.py", line: 3, severity: "error", message: "That is 200%." };
  model.script({ calls: [["Finding", finding]] }, { text: "Checked the rate." });
  await editor.command("Tandem: Code Review");
  await editor.finishes("Checked the rate.");
  await editor.sees("cart.py:3: error: That is 200%.");
  await openDiff("cart.py");
  await staged().locator(".squiggly-error").waitFor();
  await look("finding");
  model.script({ calls: [edit("cart.py", "TAX = 2", "TAX = 0.25")] }, { text: "Fixed the rate." });
  await editor.page.keyboard.press("Control+.");
  await editor.page.locator(".action-widget").getByText("Tandem: fix “That is 200%.”").waitFor();
  await editor.page.keyboard.press("Enter");
  await editor.finishes("Fixed the rate.");
  await editor.press("Apply All");
  await landed("cart.py", CART.replace("0.2", "0.25"));
  await editor.page.locator(".statusbar a[aria-label^='No Problems']").waitFor();
});

scenario("comments on staged lines are sent together", async () => {
  await stage(write("list.txt", "apples\npears\nplums\n"));
  await openDiff("list.txt");
  for (const [word, comment] of [
    ["apples", "Which kind?"],
    ["plums", "Out of season."],
  ] as const) {
    await staged().locator(".view-line", { hasText: word }).click();
    await editor.command("Comments: Add Comment on Current Selection");
    await editor.page.locator(".review-widget .monaco-editor.focused").waitFor();
    await editor.page.keyboard.type(comment);
    await editor.page.locator(".review-widget .monaco-button:not(.disabled):visible").click();
    await editor.page.locator(".review-widget .comment-body", { hasText: comment }).waitFor();
  }
  await look("comments");
  model.script({ text: "Noted both." });
  await editor.page.locator(".editor-actions").getByLabel("Send Comments").click();
  await editor.finishes("Noted both.");
  assert.match(
    JSON.stringify(model.requests.at(-1)),
    /line 1.*apples.*kind.*line 3.*plums.*season/,
  );
  await eventually(async () =>
    assert.equal(await editor.page.locator(".review-widget").count(), 0),
  );
  await editor.press("Discard All");
  await editor.command("View: Toggle Panel Visibility"); // VS Code has opened its Comments
});

scenario("what is typed on the staged side is applied, saved or not", async () => {
  await stage(edit("windows.txt", "two", "three"));
  await openDiff("windows.txt");
  await editor.page.keyboard.type("and ");
  await editor.page.keyboard.press("Control+s");
  await editor.page.locator(".tab.dirty").waitFor({ state: "detached" });
  await editor.page.keyboard.type("then ");
  await editor.page.locator(".tab.dirty").waitFor();
  await editor.press("Apply All");
  await saved("windows.txt", "\ufeffone\r\nand then three\r\n");
  await editor.page.locator(".tab").first().waitFor({ state: "detached" });
});

scenario("Code Review takes the project that is named, and no other chat's edits", async () => {
  const cwd = join(window.home, "reviewed");
  await writeFiles(cwd, { "mine.txt": "Before.\n" });
  const git = (...words: string[]) =>
    execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...words], {
      cwd,
      env: window.env,
      stdio: "ignore",
    });
  git("init");
  git("add", ".");
  git("commit", "-m", "Start");
  await writeFiles(cwd, { "mine.txt": "Uncommitted words.\n" });
  await editor.open("../reviewed/mine.txt");
  await stage(write("rejected.txt", "Rejected words.\n"));
  await editor.newChat();
  await editor.open("notes.txt");
  await editor.page.locator(".tab", { hasText: "mine.txt" }).click();
  await editor.sees(`Project: ${cwd}`);
  model.script({ text: "Nothing wrong." });
  await editor.command("Tandem: Code Review");
  await editor.finishes("Nothing wrong.");
  assert.match(model.heard("user"), /Uncommitted words/);
  assert.doesNotMatch(model.heard("user"), /Rejected words/);

  // History lists that project too, though it is outside the workspace.
  await editor.newChat();
  await editor.reopen("Make the change");
  await editor.chat.getByTitle("Open the diff of rejected.txt").waitFor();
});

scenario("no hunk is decided by its line while typing has moved the lines", async () => {
  await create({ "moved.txt": "one\n-\n--\n---\ntwo\n" });
  await stage(edit("moved.txt", "one", "ONE"), edit("moved.txt", "two", "TWO"));
  await openDiff("moved.txt");
  await lenses("Apply hunk").first().waitFor();
  await editor.page.keyboard.insertText("a\nb\nc\nd\n"); // the cursor is now where TWO was
  await lenses("Apply hunk").first().waitFor({ state: "detached" });
  await editor.command("Tandem: Discard Hunk at Cursor");
  await editor.notification("Save your typing first.").waitFor();
  await editor.page.keyboard.press("Control+s");
  await lenses("Apply hunk").first().waitFor();
  await editor.command("Tandem: Discard Hunk at Cursor");
  await editor.chat.locator(".file", { hasText: "+1−1" }).waitFor();
  await editor.press("Apply All");
  await saved("moved.txt", "one\n-\n--\n---\nTWO\n");
});

scenario("unsaved staged typing outlasts a reload, and keeps a later change on disk", async () => {
  await create({ "pulled.txt": "one\n-\n--\n---\ntwo\n" });
  await stage(edit("pulled.txt", "one", "ONE"));
  await openDiff("pulled.txt");
  await editor.page.keyboard.insertText("my ");
  await editor.page.locator(".tab.dirty").waitFor();
  await create({ "pulled.txt": "one\n-\n--\n---\npulled\n" });
  await editor.page.waitForTimeout(3000); // nothing shows when VS Code has made its backup
  await editor.reload();
  await staged().getByText("my ONE").waitFor();
  await editor.press("Apply All");
  await saved("pulled.txt", "my ONE\n-\n--\n---\npulled\n");
});

scenario(
  "staged typing that cannot be saved holds up only its chat, and loses no comment",
  async () => {
    await create({ "stuck.txt": "one\n" });
    await stage(edit("stuck.txt", "one", "ONE"));
    await openDiff("stuck.txt");
    // VS Code looks whether a line takes comments only as the cursor moves.
    await staged().locator(".comment-range-glyph").first().waitFor({ state: "attached" });
    await editor.page.keyboard.insertText("my ");
    await editor.command("Comments: Add Comment on Current Selection");
    await editor.page.locator(".review-widget .monaco-editor.focused").waitFor();
    await editor.page.keyboard.type("Keep these words");
    await create({ "stuck.txt": "another one\n" });
    await editor.chat.getByLabel("Conflicts with your changes").waitFor();
    await editor.page.locator(".review-widget .monaco-button:not(.disabled):visible").click();
    await editor.notification("staged side of stuck.txt could not be saved").waitFor();
    await editor.page.locator(".review-widget").getByText("Keep these words").waitFor();

    await editor.newChat();
    model.script({ text: "Not held up." });
    await editor.say("Something else");
    await editor.finishes("Not held up.");
    // VS Code asks about the typing, as the other chat's diff is closed.
    await editor.page.getByRole("button", { name: "Don't Save" }).click();
  },
);
