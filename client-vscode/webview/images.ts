/** The images that the user pastes into a draft. */

import { element, iconButton } from "./dom.ts";

export function thumbnail(source: string, index: number): HTMLElement {
  return Object.assign(element("img", "thumbnail"), { src: source, alt: `Image ${index + 1}` });
}

export class PastedImages {
  readonly node = element("div", "images");
  /** Too large for the view's saved state, so they do not outlast a reload. */
  private readonly byChat = new Map<string, string[]>();
  private chat = "";

  constructor(private readonly input: HTMLTextAreaElement) {
    input.addEventListener("paste", ({ clipboardData }) => {
      const { chat } = this;
      for (const file of clipboardData?.files ?? []) {
        if (!file.type.startsWith("image/")) continue;
        const reader = new FileReader();
        reader.onload = () => this.add(chat, [reader.result as string]);
        reader.readAsDataURL(file);
      }
    });
  }

  switchTo(chat: string): void {
    this.chat = chat;
    this.draw();
  }

  add(chat: string, images: string[]): void {
    this.byChat.set(chat, [...(this.byChat.get(chat) ?? []), ...images]);
    this.draw();
  }

  take(): string[] {
    const images = this.byChat.get(this.chat) ?? [];
    this.byChat.delete(this.chat);
    this.draw();
    return images;
  }

  private draw(): void {
    const tiles = (this.byChat.get(this.chat) ?? []).map((source, index) => {
      const remove = iconButton("close", `Remove image ${index + 1}`, () => {
        this.add(this.chat, this.take().toSpliced(index, 1));
        this.input.focus();
      });
      return element("div", "", thumbnail(source, index), remove);
    });
    this.node.replaceChildren(...tiles);
  }
}
