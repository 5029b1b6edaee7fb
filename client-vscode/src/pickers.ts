/** Choosing a key, a chat, a moment to rewind to, or a setting of the next runs. */

import { type QuickPickItem, type SecretStorage, window } from "vscode";
import type { Item } from "./messages.ts";
import type { ChatSummary, ListedModel, ListedProvider, Moment, SavedRules } from "./protocol.ts";
import { setting, storedKeys, usersOwn } from "./settings.ts";
import { capitalized, compact, counted, joined, momentName, withoutIcons } from "./wording.ts";

export interface Choice extends QuickPickItem {
  value: string | number | undefined;
}

const DEFAULT = { label: "Default", description: "As in config.toml", value: undefined };
const LEVELS = ["auto", "off", "low", "medium", "high", "max"];
const STATES = { running: "running", paused: "paused", waiting: "needs you" };

/** Resolves to whether a key was stored or removed. */
export async function setKey(
  secrets: SecretStorage,
  providers: ListedProvider[],
): Promise<boolean> {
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

/** The list is given as a promise, so that keys go to the picker while the server is still at it. */
export async function pickModel(models: Promise<ListedModel[]>): Promise<Choice | undefined> {
  const own = setting("model");
  const choices = models.then((all) => {
    const listed = all.map((model) => ({
      label: model.name,
      description: factsOf(model),
      value: model.name,
    }));
    // An unfinished run can keep another model than the setting's.
    const isListed = !own || listed.some(({ value }) => value === own);
    return [DEFAULT, ...(isListed ? [] : [{ label: own, value: own }]), ...listed];
  });
  const placeholder = "The model for the next runs: pick one, or type any litellm name";
  return choose(choices, own, placeholder, { takesTyped: true });
}

function factsOf({ window: tokens, input_price, output_price }: ListedModel): string {
  const isPriced = input_price !== null && output_price !== null;
  return joined(
    tokens !== null && `${compact(tokens)} tokens`,
    isPriced && `$${input_price} in, $${output_price} out per million`,
  );
}

export async function pickReasoning(models: Promise<ListedModel[]>): Promise<Choice | undefined> {
  const own = setting("reasoning");
  const choices = models.then((all) => {
    const model = all.find(({ current }) => current);
    const taken = model?.reasoning ?? [];
    // The server does not know every model's levels, so then the user may try any.
    const levels = LEVELS.filter(
      (level) => !taken.length || taken.includes(level) || level === own,
    );
    const unknown = `Not known to make a difference to ${model?.name ?? "the model"}`;
    const listed = levels.map((level) => ({
      label: capitalized(level),
      description: taken.includes(level) ? "" : unknown,
      value: level,
    }));
    return [DEFAULT, ...listed];
  });
  return choose(choices, own, "How much the model thinks");
}

export async function pickAttempts(): Promise<Choice | undefined> {
  const own = usersOwn("attempts");
  const current = typeof own === "number" ? own : undefined;
  const listed = [...new Set([1, 2, 3, 4, current ?? 1])].map((count) => ({
    label: counted(count, "attempt"),
    description: count > 1 ? `About ${count} times the cost` : "",
    value: count,
  }));
  return choose([DEFAULT, ...listed], current, "Attempts at each task, side by side");
}

export async function pickMode(): Promise<Choice | undefined> {
  const modes = [
    { label: "Auto", description: "Stages edits and runs sandboxed commands", value: "auto" },
    { label: "Ask", description: "Asks before each edit and command", value: "ask" },
    { label: "Plan", description: "Answers with a plan, for you to approve", value: "plan" },
    { label: "Read", description: "Changes nothing", value: "read" },
  ];
  return choose([DEFAULT, ...modes], setting("mode"), "The mode for the next runs");
}

/** The current choice is marked and selected, so that Enter changes nothing. */
async function choose(
  choices: Choice[] | Promise<Choice[]>,
  current: Choice["value"],
  placeholder: string,
  { takesTyped } = { takesTyped: false },
): Promise<Choice | undefined> {
  const picker = window.createQuickPick<QuickPickItem & { choice: Choice }>();
  const typed = (): Choice | undefined => {
    const name = picker.value.trim();
    return takesTyped && name ? { label: name, value: name } : undefined;
  };
  const picked = new Promise<Choice | undefined>((resolve) => {
    picker.onDidAccept(() => {
      const choice = picker.selectedItems[0]?.choice ?? typed();
      if (choice) resolve(choice);
    });
    picker.onDidHide(() => resolve(undefined));
  });
  Object.assign(picker, { placeholder, busy: true }).show();
  try {
    const all = await choices;
    const chosen = all.find(({ value }) => value === current);
    const listed = all.map((choice) => ({
      label: choice.label,
      description: joined(choice === chosen && "$(check) current", choice.description),
      choice,
    }));
    const list = () => {
      const choice = typed();
      const words = choice?.label.toLowerCase() ?? "";
      // Without a provider, it is only a search for as long as it finds something.
      const isListed = listed.some(({ label }) =>
        /\/./.test(words) ? label === choice?.label : label.toLowerCase().includes(words),
      );
      const own =
        choice && !isListed ? [{ label: choice.label, description: "Use this name", choice }] : [];
      if (own.length || picker.items.length !== listed.length) picker.items = [...own, ...listed];
    };
    list();
    picker.onDidChangeValue(list);
    if (!picker.value) picker.activeItems = listed.filter(({ choice }) => choice === chosen);
    picker.busy = false;
    return await picked;
  } finally {
    picker.dispose();
  }
}

export async function pickRule({ root, rules }: SavedRules): Promise<string | undefined> {
  const items = rules.map((rule) => ({ label: withoutIcons(rule), rule }));
  const placeHolder = rules.length ? "Pick a rule to withdraw it" : "No rule has been saved";
  const title = `Always allowed in ${root}`;
  return (await window.showQuickPick(items, { title, placeHolder }))?.rule;
}

export async function pickChat(chats: ChatSummary[]): Promise<string | undefined> {
  const items = chats.map(({ chat, title, updated, reason, staged, running, state, jobs }) => ({
    label: withoutIcons(title),
    // On a line of its own, where a long title cannot push it out of sight.
    detail: joined(
      new Date(updated * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
      state === "idle"
        ? reason !== "done" &&
            (reason?.replace("_", " ") ?? (running ? "running elsewhere" : "unfinished"))
        : STATES[state],
      jobs > 0 && counted(jobs, "job"),
      staged > 0 && `${counted(staged, "file")} staged`,
    ),
    chat,
  }));
  const placeHolder = chats.length ? "Open a chat" : "This project has no chats yet";
  return (await window.showQuickPick(items, { placeHolder, matchOnDetail: true }))?.chat;
}

export async function pickMoment(items: Item[]): Promise<Moment | undefined> {
  const choices = items.toReversed().flatMap((item) => {
    const { moment } = item;
    return moment
      ? [{ label: `To ${momentName(moment)}`, description: wordsOf(item), moment }]
      : [];
  });
  const placeHolder = "Rewind to where? This makes a new chat, and leaves your files alone";
  return (await window.showQuickPick(choices, { placeHolder, matchOnDescription: true }))?.moment;
}

function wordsOf(item: Item): string {
  const words = item.kind === "tool" ? `${item.tool} ${item.title}` : "text" in item && item.text;
  return words ? withoutIcons(words.slice(0, 200)) : "";
}
