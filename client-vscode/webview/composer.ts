/** The input box, with the mode, the model and the run's controls. */

import type { Panels } from "../src/messages.ts";
import { button, element, icon, iconButton, region } from "./dom.ts";
import { post, pressing, savedDraft, saveDraft } from "./host.ts";
import { Mentions } from "./mentions.ts";

export class Composer {
  private chat = "";
  /** A first message has been sent, so the chat that comes next is this one, with its id. */
  private starting = false;
  private readonly input = Object.assign(element("textarea", ""), {
    ariaLabel: "Message",
    value: savedDraft(""),
  });
  readonly mentions = new Mentions(this.input);
  private readonly choices = region(element("div", "choices"), choices);
  private readonly controls = region(element("div", "controls"), (state: Panels["state"]) => [
    state === "running" && iconButton("debug-pause", "Pause", pressing("pause")),
    state !== "idle" && iconButton("debug-stop", "Stop", pressing("stop")),
    iconButton("send", "Send", () => this.send()),
  ]);
  readonly node = element(
    "div",
    "composer",
    this.mentions.node,
    this.input,
    element("div", "toolbar", this.choices.node, this.controls.node),
  );

  constructor() {
    this.input.addEventListener("input", () => saveDraft(this.chat, this.input.value));
    this.input.addEventListener("keydown", (event) => {
      if (event.isComposing || event.defaultPrevented) return;
      if (this.mentions.press(event.key)) {
        event.preventDefault();
      } else if (event.key === "Enter" && !event.shiftKey) {
        event.preventDefault();
        this.send();
      }
    });
  }

  show({ chat, state, asking, mode, model }: Panels): void {
    if (chat !== this.chat) this.switchTo(chat);
    const idle = "Describe a task, or @ a file";
    this.input.placeholder = asking
      ? "Answer the question"
      : state === "idle"
        ? idle
        : "Steer the run";
    this.choices.show({ mode, model });
    this.controls.show(state);
  }

  focus(): void {
    this.input.focus();
  }

  /** Puts back a message that could not be sent. */
  restore(text: string): void {
    this.starting = false;
    this.write([text, this.input.value].filter(Boolean).join("\n"));
  }

  private switchTo(chat: string): void {
    const draft = this.starting ? this.input.value : savedDraft(chat);
    if (this.starting) saveDraft("", "");
    this.starting = false;
    this.chat = chat;
    this.write(draft);
  }

  private send(): void {
    const text = this.input.value.trim();
    if (!text) return;
    post({ type: "send", text });
    this.starting = !this.chat;
    this.write("");
  }

  private write(text: string): void {
    if (this.input.value !== text) this.input.value = text;
    this.input.dispatchEvent(new Event("input"));
  }
}

function choices({ mode, model }: Pick<Panels, "mode" | "model">): HTMLElement[] {
  const choice = (title: string, text: string, action: () => void) =>
    Object.assign(button("flat", action, element("span", "title", text), icon("chevron-down")), {
      title,
    });
  return [
    choice(
      "Choose the mode",
      mode ? mode.charAt(0).toUpperCase() + mode.slice(1) : "Mode",
      pressing("pickMode"),
    ),
    choice("Choose the model", model.replace(/.*\//, "") || "Model", pressing("pickModel")),
  ];
}
