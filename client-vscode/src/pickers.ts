/** Choosing a key, a model, a mode or a chat. */

import { type QuickPickItem, type SecretStorage, window } from "vscode";
import { storedKeys } from "./keys.ts";
import type { ChatSummary, Provider } from "./protocol.ts";
import { changeSetting, setting } from "./settings.ts";
import { counted, joined } from "./wording.ts";

interface Choice extends QuickPickItem {
  value: string | undefined;
}

const DEFAULT = { label: "Default", description: "As in config.toml", value: undefined };
const STATES = { running: "running", paused: "paused", waiting: "needs you" };

/** Resolves to whether a key was stored or removed. */
export async function setKey(secrets: SecretStorage, providers: Provider[]): Promise<boolean> {
  const stored = await storedKeys(secrets);
  const provider = await window.showQuickPick(
    providers.map(({ name, variable }) => ({
      label: name,
      description: joined(variable, variable in stored && "stored"),
      variable,
    })),
    { placeHolder: "Whose API key?" },
  );
  if (!provider) return false;
  const key = await window.showInputBox({
    title: `${provider.label} API key`,
    prompt: "It is kept in VS Code's secret storage. Leave it empty to remove the stored key.",
    placeHolder: provider.variable,
    password: true,
    ignoreFocusOut: true,
  });
  if (key === undefined) return false;
  await (key.trim()
    ? secrets.store(provider.variable, key.trim())
    : secrets.delete(provider.variable));
  return true;
}

export async function pickModel(providers: Provider[]): Promise<void> {
  const other = { label: "Another model…", description: "Any litellm name", value: undefined };
  const suggested = providers.map(({ model, has_key }) => ({
    label: model,
    description: has_key ? "" : "needs a key",
    value: model,
  }));
  const own = setting("model");
  if (own && !suggested.some(({ value }) => value === own)) {
    suggested.unshift({ label: own, description: "", value: own });
  }
  const picked = await choose([DEFAULT, ...suggested, other], own, "The model for the next runs");
  if (picked === other) {
    const name = await window.showInputBox({ title: "Model name", value: setting("model") });
    if (name?.trim()) await changeSetting("model", name.trim());
  } else if (picked) {
    await changeSetting("model", picked.value);
  }
}

export async function pickMode(): Promise<void> {
  const modes = [
    { label: "Auto", description: "Stages edits and runs sandboxed commands", value: "auto" },
    { label: "Ask", description: "Asks before each edit and command", value: "ask" },
    { label: "Read", description: "Changes nothing", value: "read" },
  ];
  const picked = await choose([DEFAULT, ...modes], setting("mode"), "The mode for the next runs");
  if (picked) await changeSetting("mode", picked.value);
}

/** The current choice is marked and selected, so that Enter changes nothing. */
function choose(
  choices: Choice[],
  current: string | undefined,
  placeholder: string,
): Promise<Choice | undefined> {
  const chosen = choices.find(({ value }) => value === current);
  const items = choices.map((choice) => ({
    label: choice.label,
    description: joined(choice === chosen && "$(check) current", choice.description),
    choice,
  }));
  const picker = Object.assign(window.createQuickPick<(typeof items)[number]>(), {
    items,
    placeholder,
  });
  picker.activeItems = items.filter(({ choice }) => choice === chosen);
  return new Promise((resolve) => {
    picker.onDidAccept(() => picker.hide());
    picker.onDidHide(() => {
      resolve(picker.selectedItems[0]?.choice);
      picker.dispose();
    });
    picker.show();
  });
}

export async function pickChat(chats: ChatSummary[]): Promise<string | undefined> {
  const items = chats.map(({ chat, title, updated, reason, staged, state }) => ({
    label: title,
    description: joined(
      new Date(updated * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
      state === "idle"
        ? reason !== "done" && (reason?.replace("_", " ") ?? "unfinished")
        : STATES[state],
      staged > 0 && `${counted(staged, "file")} staged`,
    ),
    chat,
  }));
  const placeHolder = chats.length ? "Open a chat" : "This project has no chats yet";
  return (await window.showQuickPick(items, { placeHolder }))?.chat;
}
