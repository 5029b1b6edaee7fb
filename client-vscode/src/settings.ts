/** The extension's settings and keys. Only the user's own count, never a workspace's or a default. */

import { ConfigurationTarget, type SecretStorage, workspace } from "vscode";

type TextSetting = "path" | "model" | "reasoning" | "apiBase" | "mode" | "apply" | "verify";
export type Setting = TextSetting | "attempts";

export function setting(name: TextSetting): string | undefined {
  const value = usersOwn(name);
  return typeof value === "string" && value.trim() ? value.trim() : undefined;
}

export async function changeSetting(
  name: Setting,
  value: string | number | undefined,
): Promise<void> {
  await workspace.getConfiguration("tandem").update(name, value, ConfigurationTarget.Global);
}

/** Under the server's names. What is undefined is not sent, so `config.toml` decides it. */
export function serverSettings(): object {
  return {
    model: setting("model"),
    reasoning: setting("reasoning"),
    api_base: setting("apiBase"),
    mode: setting("mode"),
    apply: setting("apply"),
    verify: setting("verify"),
    prove: usersOwn("prove") ?? undefined,
    attempts: usersOwn("attempts") ?? undefined,
    permissions: usersOwn("permissions"),
  };
}

export function usersOwn(name: string): unknown {
  return workspace.getConfiguration("tandem").inspect(name)?.globalValue;
}

/** The API keys in secret storage, each under the name of its environment variable. */
export async function storedKeys(secrets: SecretStorage): Promise<Record<string, string>> {
  const keys: Record<string, string> = {};
  for (const variable of await secrets.keys()) {
    const key = await secrets.get(variable);
    if (key) keys[variable] = key;
  }
  return keys;
}
