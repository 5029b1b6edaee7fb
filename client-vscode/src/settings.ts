/** The extension's settings. Only the user's own count, never a workspace's or a default. */

import { ConfigurationTarget, workspace } from "vscode";

type TextSetting = "path" | "model" | "apiBase" | "mode" | "apply" | "verify";

export function setting(name: TextSetting): string | undefined {
  const value = usersOwn(name);
  return typeof value === "string" && value.trim() ? value.trim() : undefined;
}

export async function changeSetting(name: TextSetting, value: string | undefined): Promise<void> {
  await workspace.getConfiguration("tandem").update(name, value, ConfigurationTarget.Global);
}

/** Under the server's names. What is undefined is not sent, so `config.toml` decides it. */
export function serverSettings(): object {
  return {
    model: setting("model"),
    api_base: setting("apiBase"),
    mode: setting("mode"),
    apply: setting("apply"),
    verify: setting("verify"),
    permissions: usersOwn("permissions"),
  };
}

function usersOwn(name: string): unknown {
  return workspace.getConfiguration("tandem").inspect(name)?.globalValue;
}
