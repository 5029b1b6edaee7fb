/** Which project a chat works in: with two folders, through a link, and outside the workspace. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { eventually } from "../kit/editor.ts";
import { writeFiles } from "../kit/launch.ts";
import { edit, move } from "../kit/shop.ts";
import { create, editor, model, scenario, stage, window } from "../kit/window.ts";

/** In a browser, VS Code may miss the folders of a workspace that is new to it, until it reloads. */
async function goTo(address: string, folder: string): Promise<void> {
  await eventually(async () => {
    await editor.page.goto(address);
    await editor.status.waitFor();
    await editor.command("View: Show Explorer");
    const explorer = editor.page.locator(".part.sidebar");
    await explorer.getByText(folder, { exact: true }).first().waitFor({ timeout: 5000 });
  });
  await editor.command("Tandem: Open Chat");
  await editor.message.waitFor();
}

scenario(
  "a new chat follows the active file into a folder that is opened through a link",
  async () => {
    const folders = [{ path: "first" }, { path: "linked" }];
    await writeFiles(window.home, {
      "first/.tandem/config.toml": 'mode = "read"',
      "first/cart.py": "# Not the shop's cart.\n",
      "two.code-workspace": JSON.stringify({ folders }),
    });
    execFileSync("tandem", ["trust"], {
      stdio: "ignore",
      cwd: join(window.home, "first"),
      env: window.env,
    });
    await symlink(editor.project, join(window.home, "linked"));
    await create({ "typed.txt": "first\n", "draft.txt": "draft\n" });
    const before = editor.page.url();
    const workspace = new URL(`?workspace=${join(window.home, "two.code-workspace")}`, before);
    await goTo(workspace.href, "linked");
    try {
      await editor.chat.getByRole("button", { name: "Read", exact: true }).waitFor();
      await editor.sees(`Project: ${join(window.home, "first")}`);
      await editor.open("../linked/web/theme.scss");
      await editor.sees(`Project: ${join(window.home, "linked")}`);
      await editor.chat.getByRole("button", { name: "Auto", exact: true }).waitFor();
      await editor.page.locator(".squiggly-warning").waitFor({ state: "attached" });
      const file_path = join(editor.project, "web/theme.scss");
      model.script(
        { calls: [["EditorDefinition", { file_path, line: 4, symbol: "$brand" }]] },
        { text: `It is in \`${file_path}\`, not in \`cart.py\`.` },
      );
      await editor.say("Where is the brand?");
      await editor.finishes("It is in");
      assert.match(model.heard("tool"), /theme.scss:1:1/);
      await editor.chat.getByRole("link", { name: "theme.scss" }).waitFor();
      await editor.chat.getByRole("link", { name: "cart.py" }).click();
      await editor.page.locator(".monaco-editor[data-uri$='/linked/cart.py']").waitFor();

      await editor.open("../linked/draft.txt");
      await stage(move("draft.txt", "final.txt"));
      await editor.press("Apply All");
      await editor.page.locator(".monaco-editor[data-uri$='/linked/final.txt']").waitFor();

      await stage(edit("typed.txt", "first", "FIRST"));
      await editor.open("../linked/typed.txt");
      await editor.page.keyboard.insertText("my ");
      await editor.chat.getByLabel("Conflicts with your changes").waitFor();
      await editor.press("Merge by Hand: typed.txt");
      await editor.page.locator(".codelens-decoration a", { hasText: "Accept Both" }).waitFor();
      await editor.press("Save All");
      await editor.chat.locator(".unsaved").waitFor({ state: "hidden" });
      assert.equal(await editor.page.locator(".tab", { hasText: "typed.txt" }).count(), 1);
    } finally {
      await goTo(before, "shop");
    }
  },
);

scenario("a new chat names its project for a file from another repository", async () => {
  await writeFiles(window.home, { "library/.git/HEAD": "", "library/src/lib.py": "" });
  await editor.open("../library/src/lib.py");
  await editor.sees(`Project: ${join(window.home, "library")}`);
  await editor.open("cart.py");
  await editor.chat.getByText("Project: ").waitFor({ state: "detached" });
});
