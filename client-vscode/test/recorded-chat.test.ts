/** The chat view draws the recorded chat that the server's other front ends are tested on. */

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { test } from "node:test";
import type { Update } from "../src/messages.ts";
import type { ChatState } from "../src/protocol.ts";
import { launchBrowser } from "./kit/launch.ts";

const at = (path: string) => resolve(import.meta.dirname, path);

test("the recorded chat has the rows that every front end shows, in their order", async (t) => {
  const recording = await readFile(at("../../tests/recorded_chat.json"), "utf8");
  const { rows, state } = JSON.parse(recording) as { rows: string[]; state: ChatState };
  const { items, ...panels } = state;
  const update: Update = {
    type: "update",
    reset: true,
    items: [...items.entries()],
    panels,
    around: {
      missing: false,
      project: undefined,
      next: undefined,
      files: [],
      ignored: [],
      unsaved: [],
      others: [],
    },
  };

  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.evaluate(
    "void (acquireVsCodeApi = () => ({ postMessage() {}, getState() {}, setState() {} }))",
  );
  await page.addStyleTag({ path: at("../dist/style.css") });
  await page.addScriptTag({ path: at("../dist/main.js") });
  await page.evaluate(`postMessage(${JSON.stringify(update)}, "*")`);
  await page.locator(".row").first().waitFor();

  const drawn = await page.locator(".row:visible").allInnerTexts();
  const shown = drawn.flatMap((text) =>
    rows.filter((row) => text.replace(/\s+/g, " ").includes(row)),
  );
  assert.deepEqual(shown, rows);
});
