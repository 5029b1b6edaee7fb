/** A model's review, the user's comments, and their own edits to the staged side. */

import assert from "node:assert/strict";
import { eventually } from "../kit/editor.ts";
import { CART, edit, write } from "../kit/shop.ts";
import { editor, landed, look, model, saved, scenario, stage } from "../kit/window.ts";

const staged = () => editor.page.locator(".monaco-diff-editor .modified").first();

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
