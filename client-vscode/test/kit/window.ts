/** The one window that all scenarios share, and the steps that many of them take. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Editor, eventually } from "./editor.ts";
import { launch, type Launched, USER_SETTINGS, writeFiles } from "./launch.ts";
import { Model } from "./model.ts";
import { configFor, SHOP } from "./shop.ts";

export const model = new Model();
export let window: Launched;
export let editor: Editor;

before(async () => {
  await model.start();
  window = await launch(SHOP, configFor(model.address));
  editor = new Editor(window);
  await editor.status.waitFor({ timeout: 180_000 });
  await editor.command("Tandem: Open Chat");
  await editor.message.waitFor({ timeout: 180_000 });
});

after(async () => {
  model.stop();
  await window.close();
});

/** A test in a new chat. If it fails, a screenshot is left in test/failures/. */
export function scenario(name: string, steps: () => Promise<void>): void {
  test(name, async () => {
    try {
      await startAfresh();
      await steps();
    } catch (error) {
      await editor.page.screenshot({
        path: join(import.meta.dirname, "../failures", `${name}.png`),
      });
      await editor.page.keyboard.press("Escape");
      await writeFiles(window.home, USER_SETTINGS);
      await editor.command("Tandem: Stop");
      throw error;
    }
  });
}

async function startAfresh(): Promise<void> {
  await eventually(async () => {
    await editor.page.keyboard.press("F9");
    await editor.chat.getByText("Work in tandem").waitFor({ timeout: 5000 });
    await editor.page.locator(".tab").first().waitFor({ state: "detached", timeout: 5000 });
  });
  await create(SHOP);
  await editor.message.fill("");
}

/** Does the steps with these settings in `config.toml` as well. */
export async function configured(settings: string, steps: () => Promise<void>): Promise<void> {
  const save = (text: string) => writeFiles(window.home, { "config/tandem/config.toml": text });
  await save(configFor(model.address, settings));
  try {
    await steps();
  } finally {
    await save(configFor(model.address));
  }
}

/** With `SHOTS=FOLDER`, leaves a light and a dark screenshot there. */
export async function look(name: string): Promise<void> {
  const folder = process.env.SHOTS;
  if (!folder) return;
  for (const colorScheme of ["light", "dark"] as const) {
    await editor.page.emulateMedia({ colorScheme });
    await editor.page.waitForTimeout(1000);
    await editor.page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`) });
  }
}

export function gate(): { until: Promise<void>; open: () => void } {
  let open!: () => void;
  const until = new Promise<void>((resolve) => (open = resolve));
  return { until, open };
}

export async function shows(text: string): Promise<void> {
  await eventually(async () => assert.equal(await editor.text(), text));
}

export async function saved(name: string, text: string | undefined): Promise<void> {
  await eventually(async () => assert.equal(await editor.onDisk(name), text));
}

/** VS Code may keep a file open for minutes after its tab has closed, so this saves first. */
export async function landed(name: string, text: string): Promise<void> {
  await eventually(async () => {
    await editor.page.keyboard.press("F7");
    assert.equal(await editor.onDisk(name), text);
  });
}

export async function create(files: Record<string, string | Buffer>): Promise<void> {
  await writeFiles(editor.project, files);
}

/** Has the model make these calls, and waits for its edits to be listed. */
export async function stage(...calls: [string, object][]): Promise<void> {
  const text = `Staged, after request ${model.requests.length}.`;
  model.script({ calls }, { text });
  await editor.say("Make the change");
  await editor.finishes(text);
  await editor.sees(/files? staged/);
}
