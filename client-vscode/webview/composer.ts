/** The input box, with the next run's settings and the run's controls. */

import type { ButtonName, Panels } from "../src/messages.ts";
import { capitalized } from "../src/wording.ts";
import { button, element, icon, iconButton, region } from "./dom.ts";
import { post, pressing, savedDraft, saveDraft } from "./host.ts";
import { PastedImages } from "./images.ts";
import { Suggestions } from "./suggestions.ts";

export class Composer {
  private chat = "";
  /** A first message has been sent, so the chat that comes next is this one, with its id. */
  private starting = false;
  private readonly input = Object.assign(element("textarea", ""), {
    ariaLabel: "Message",
    value: savedDraft(""),
  });
  readonly suggestions = new Suggestions(this.input, () => this.send());
  private readonly images = new PastedImages(this.input);
  private readonly choices = region(element("div", "choices"), choices);
  private readonly controls = region(element("div", "controls"), (state: Panels["state"]) => [
    state === "running" && iconButton("debug-pause", "Pause", pressing("pause")),
    state !== "idle" && iconButton("stop-circle", "Stop", pressing("stop")),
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

  show({ chat, state, asking, next }: Panels): void {
    if (chat !== this.chat) this.switchTo(chat);
    const idle = "Describe a task. @ file, / command";
    this.input.placeholder = asking
      ? "Answer the question"
      : state === "idle"
        ? idle
        : "Steer the run";
    this.choices.show(next);
    this.controls.show(state);
  }

  focus(): void {
    this.input.focus();
  }

  /** Puts a message back into a chat's draft, ahead of what has been typed since. */
  restore(chat: string, text: string, images: string[]): void {
    this.starting = false;
    saveDraft(chat, [text, savedDraft(chat)].filter(Boolean).join("\n"));
    this.images.add(chat, images);
    if (chat === this.chat) this.write(savedDraft(chat));
  }

  private switchTo(chat: string): void {
    const draft = this.starting ? this.input.value : savedDraft(chat);
    if (this.starting) {
      saveDraft("", "");
      this.images.add(chat, this.images.take());
    }
    this.starting = false;
    this.chat = chat;
    this.images.switchTo(chat);
    this.write(draft);
  }

  private send(): void {
    const text = this.input.value.trim();
    const images = this.images.take();
    if (!text && !images.length) return;
    post({ type: "send", text, images });
    this.starting = !this.chat;
    this.write("");
  }

  private write(text: string): void {
    if (this.input.value !== text) this.input.value = text;
    this.input.dispatchEvent(new Event("input"));
  }
}

function choices(next: Panels["next"]): HTMLElement[] {
  const { mode = "mode", model, reasoning = "auto", attempts = 1 } = next ?? {};
  const choice = (what: string, name: ButtonName, ...face: (Node | string | false)[]) =>
    Object.assign(button(`flat ${name}`, pressing(name), ...face), { title: `Choose ${what}` });
  const label = (text: string) => element("span", "title", text);
  const modelName = model?.replace(/.*\//, "") ?? "Model";
  return [
    choice("the mode", "pickMode", label(capitalized(mode)), icon("chevron-down")),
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
