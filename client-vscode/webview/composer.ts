/** The input box, with the next run's settings and the run's controls. */

import type { ButtonName, Surroundings } from "../src/messages.ts";
import type { Offer, Panels } from "../src/protocol.ts";
import { capitalized } from "../src/wording.ts";
import { button, element, icon, iconButton, region, thumbnail } from "./dom.ts";
import { post, pressing, savedDraft, saveDraft, taking } from "./host.ts";
import { Suggestions } from "./suggestions.ts";

const CONTROLS: Partial<Record<string, string>> = { pause: "debug-pause", cancel: "stop-circle" };

export class Composer {
  private chat = "";
  private readonly input = Object.assign(element("textarea", ""), {
    ariaLabel: "Message",
    value: savedDraft(""),
  });
  readonly suggestions = new Suggestions(this.input, () => this.send());
  private readonly images = new PastedImages(this.input);
  private readonly choices = region(element("div", "choices"), choices);
  private readonly controls = region(element("div", "controls"), (offers: Offer[]) => [
    ...offers.map((offer) => {
      const name = CONTROLS[offer.command];
      return name && iconButton(name, offer.label, taking(offer));
    }),
    iconButton("send", "Send", () => this.send()),
  ]);
  readonly node = element(
    "div",
    "composer",
    this.suggestions.node,
    this.images.node,
    this.input,
    element("div", "toolbar", this.choices.node, this.controls.node),
  );

  constructor() {
    this.input.addEventListener("input", () => saveDraft(this.chat, this.input.value));
    this.input.addEventListener("keydown", (event) => {
      if (event.isComposing || event.defaultPrevented) return;
      if (!event.shiftKey && this.suggestions.press(event.key)) {
        event.preventDefault();
      } else if (event.key === "Enter" && !event.shiftKey) {
        event.preventDefault();
        this.send();
      }
    });
  }

  show({ chat, state, mode, questions, offers }: Panels, { next }: Surroundings): void {
    if (chat !== this.chat) this.switchTo(chat);
    const idle = "Describe a task. @ file, / command";
    this.input.placeholder = questions.length
      ? "Answer the question"
      : state === "idle"
        ? idle
        : "Steer the run";
    this.choices.show({ next, running: state === "idle" ? null : mode });
    this.controls.show(offers);
  }

  focus(): void {
    this.input.focus();
  }

  /** Puts a message back into a chat's draft, ahead of what has been typed since. */
  restore(chat: string, text: string, images: string[]): void {
    saveDraft(chat, [text, savedDraft(chat)].filter(Boolean).join("\n"));
    this.images.add(chat, images);
    if (chat === this.chat) this.write(savedDraft(chat));
  }

  /** The new chat has its id now, and keeps what has been typed since its first message. */
  begin(chat: string): void {
    if (this.chat) return;
    saveDraft(chat, this.input.value);
    saveDraft("", "");
    this.images.add(chat, this.images.take());
    this.switchTo(chat);
  }

  private switchTo(chat: string): void {
    this.chat = chat;
    this.images.switchTo(chat);
    this.write(savedDraft(chat));
  }

  private send(): void {
    const text = this.input.value.trim();
    const images = this.images.take();
    if (!text && !images.length) return;
    post({ type: "send", text, images });
    this.write("");
  }

  private write(text: string): void {
    if (this.input.value !== text) this.input.value = text;
    this.input.dispatchEvent(new Event("input"));
  }
}

/** `running` is the mode of the run that is going. A run keeps its mode, whatever is chosen later. */
function choices({
  next,
  running,
}: Pick<Surroundings, "next"> & { running: string | null }): HTMLElement[] {
  const { mode = "mode", model, reasoning = "auto", attempts = 1 } = next ?? {};
  const choice = (what: string, name: ButtonName, ...face: (Node | string | false)[]) =>
    Object.assign(button(`flat ${name}`, pressing(name), ...face), { title: `Choose ${what}` });
  const label = (text: string) => element("span", "title", text);
  const modes = [...new Set([running ?? mode, mode])].map(capitalized).join(" → ");
  const modelName = model?.replace(/.*\//, "") ?? "Model";
  return [
    choice("the mode", "pickMode", label(modes), icon("chevron-down")),
    choice("the model", "pickModel", label(modelName), icon("chevron-down")),
    choice("the reasoning", "pickReasoning", icon("lightbulb"), reasoning !== "auto" && reasoning),
    choice(
      "the number of attempts",
      "pickAttempts",
      icon("layers"),
      attempts > 1 && `×${attempts}`,
    ),
  ];
}

/** The images that the user pastes into a draft. */
class PastedImages {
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

const MODIFIERS = ["Control", "Alt", "Shift", "Meta"];

/** VS Code hears of a key in the view only after the page has, so a chord would type its letter. */
export function keepChordsOutOfText(): void {
  let inChord = false;
  document.addEventListener(
    "keydown",
    (event) => {
      if (MODIFIERS.includes(event.key)) return;
      if (inChord) event.preventDefault(); // VS Code still gets the key
      // Tandem's chords start with Ctrl+Alt+K, and VS Code's own with Ctrl+K, or Cmd+K on a Mac.
      const own = navigator.userAgent.includes("Mac") ? event.metaKey : event.ctrlKey;
      const held = (own || (event.ctrlKey && event.altKey)) && !event.getModifierState("AltGraph");
      inChord = !inChord && held && !event.shiftKey && (event.code === "KeyK" || event.key === "k");
    },
    { capture: true },
  );
  window.addEventListener("blur", () => (inChord = false));
}
