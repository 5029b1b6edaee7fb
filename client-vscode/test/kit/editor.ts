/** What a user does and sees in the window. */

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { FrameLocator, Locator, Page } from "playwright-core";
import { type Launched, PATIENCE_MS } from "./launch.ts";

export class Editor {
  readonly page: Page;
  readonly project: string;
  readonly chat: FrameLocator;
  readonly message: Locator;
  readonly status: Locator;

  constructor({ page, home }: Launched) {
    this.page = page;
    this.project = join(home, "shop");
    this.chat = page
      .frameLocator("iframe.webview[src*='purpose=webviewView']")
      .frameLocator("#active-frame");
    this.message = this.chat.getByLabel("Message");
    this.status = page.locator("[id='tandem.tandem.status']");
  }

  async command(title: string): Promise<void> {
    await this.quickOpen(`>${title}`, title);
  }

  async open(path: string): Promise<void> {
    // By its whole path, since VS Code's list of files may lack a new one.
    await this.quickOpen(join(this.project, path), basename(path));
    const name = basename(path);
    await this.page.locator(".tab.active", { hasText: name }).waitFor();
    await this.page.locator(`.monaco-editor.focused[data-uri$='${name}']`).waitFor();
  }

  /** Fills in the input box that has this placeholder or label. */
  async enter(label: string, text: string): Promise<void> {
    const box = this.page.locator(`.quick-input-widget input[aria-label*="${label}"]`);
    await box.fill(text);
    await box.press("Enter");
  }

  async pick(label: string): Promise<void> {
    await this.page
      .locator(".quick-input-list .label-name:visible", { hasText: label })
      .first()
      .click();
  }

  async run(prompt: string): Promise<void> {
    await this.command("Tandem: Run…");
    await this.enter("What should Tandem do?", prompt);
  }

  async newChat(): Promise<void> {
    await this.chord("n");
    await this.sees("Work in tandem");
  }

  async reopen(title: string): Promise<void> {
    await this.chord("h");
    await this.pick(title);
    await this.chat.locator(".user", { hasText: title }).waitFor();
  }

  async reload(): Promise<void> {
    await Promise.all([this.page.waitForEvent("load"), this.command("Developer: Reload Window")]);
    await this.status.waitFor();
  }

  /** The text of each row in the transcript. */
  async rows(): Promise<string[]> {
    return this.chat.locator(".row:visible").allInnerTexts();
  }

  async drafted(text: string): Promise<void> {
    await eventually(async () => assert.equal(await this.message.inputValue(), text));
  }

  /** Pastes a PNG into the input box, through the clipboard. */
  async paste(png: Buffer): Promise<void> {
    await this.message.click();
    await this.page.evaluate(`navigator.clipboard.write([new ClipboardItem({
      "image/png": new Blob([new Uint8Array([${png.join()}])], { type: "image/png" }),
    })])`);
    await this.page.keyboard.press("Control+v");
  }

  async say(text: string): Promise<void> {
    await this.message.fill(text);
    await this.message.press("Enter");
  }

  async press(name: string): Promise<void> {
    await this.chat.getByRole("button", { name, exact: true }).click();
  }

  /** Presses Ctrl+Alt+K, and then the key. */
  async chord(key: string): Promise<void> {
    await this.page.keyboard.press("Control+Alt+k");
    await this.page.locator(".statusbar").getByText("Waiting for second key").waitFor();
    await this.page.keyboard.press(key);
  }

  async resizeSideBar(width: number): Promise<void> {
    const box = await this.page.locator(".part.sidebar").boundingBox();
    if (!box) throw new Error("The side bar is hidden.");
    await this.page.mouse.move(box.x + box.width, 300);
    await this.page.mouse.down();
    await this.page.mouse.move(box.x + width, 300, { steps: 3 });
    await this.page.mouse.up();
  }

  async activeTab(name: string): Promise<void> {
    await this.page.locator(".tab.active", { hasText: name }).waitFor();
  }

  async sees(text: string | RegExp): Promise<void> {
    await this.chat.getByText(text).filter({ visible: true }).last().waitFor();
  }

  /** Waits for the run that ends with this text. */
  async finishes(text: string): Promise<void> {
    await this.sees(text);
    await this.chat
      .getByRole("button", { name: "Stop", exact: true })
      .waitFor({ state: "detached" });
  }

  notification(text: string): Locator {
    return this.page.locator(".notification-list-item", { hasText: text });
  }

  /** The text in the active editor. The files here are short, so all of it is on screen. */
  async text(): Promise<string> {
    const lines = await this.page.locator(".editor-instance .view-lines > .view-line").all();
    const placed = await Promise.all(
      lines.map(async (line) => ({
        top: (await line.boundingBox({ timeout: 1000 }))?.y ?? 0,
        text: await line.textContent({ timeout: 1000 }),
      })),
    );
    return placed
      .sort((a, b) => a.top - b.top)
      .map(({ text }) => text)
      .join("\n")
      .replaceAll("\u00a0", " ");
  }

  /** Undefined if there is no such file. */
  async onDisk(name: string): Promise<string | undefined> {
    return readFile(join(this.project, name), "utf8").catch(() => undefined);
  }

  private async quickOpen(typed: string, label: string): Promise<void> {
    const box = this.page.locator(".quick-input-widget input");
    const row = this.page
      .locator(".quick-input-list .label-name")
      .getByText(label, { exact: true });
    await eventually(async () => {
      if (!(await box.isVisible())) await this.page.keyboard.press("F1");
      await box.fill(typed, { timeout: 3000 });
      await row.first().waitFor({ timeout: 5000 });
    });
    await row.first().click();
  }
}

/** Tries the check until it passes, or the time is up. */
export async function eventually(check: () => unknown): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      await check();
      return;
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}
