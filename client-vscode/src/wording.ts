/** Figures and states, in words. */

import type { StagedFile, Moment, Usage } from "./protocol.ts";

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function dollars(cost: number | null): string {
  return cost === null ? "" : `$${cost.toFixed(cost < 0.1 ? 3 : 2)}`;
}

export function compact(count: number): string {
  return COMPACT.format(count);
}

export function capitalized(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/** On one line, and with at most that many characters. */
export function shortened(text: string, most: number): string {
  const characters = Array.from(text.trim().replace(/\s+/g, " "));
  return characters.length > most
    ? `${characters.slice(0, most - 1).join("")}…`
    : characters.join("");
}

/** What has changed in a file that its text does not show, such as `mode 644 → mode 755`. */
export function formChange({
  old_form,
  new_form,
}: Pick<StagedFile, "old_form" | "new_form">): string {
  return [old_form, new_form].filter(Boolean).join(" → ");
}

/** A file's name, after the one that it had if it is moved. */
export function namesOf({ path, source }: Pick<StagedFile, "path" | "source">): string {
  const [folder, name] = split(path);
  if (source === null) return name;
  return `${split(source)[0] === folder ? split(source)[1] : source} → ${name}`;
}

export function momentName({ run, step }: Moment): string {
  return step === null ? `before run ${run}` : `after step ${step} of run ${run}`;
}

export function spending({ input_tokens, output_tokens, cost }: Usage): string {
  const tokens = input_tokens + output_tokens;
  return tokens ? joined(`${compact(tokens)} tokens`, dollars(cost)) : "";
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function areUnsaved(count: number): string {
  return `${counted(count, "file")} ${count === 1 ? "is" : "are"} unsaved`;
}

export function split(path: string): [folder: string, name: string] {
  const slash = path.lastIndexOf("/");
  return [path.slice(0, Math.max(slash, 0)), path.slice(slash + 1)];
}

export function joined(...facts: (string | false | null | undefined)[]): string {
  return facts.filter(Boolean).join(" · ");
}

/** Notifications turn `[label](command:…)` into a link, which would hide text and run commands. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

/** Pickers turn `$(name)` into an icon, which would hide that part of a command. */
export function withoutIcons(text: string): string {
  return text.replaceAll("$(", "$\u200b(");
}
