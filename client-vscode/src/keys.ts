/** API keys in VS Code's secret storage. Each is stored under its environment variable's name. */

import type { SecretStorage } from "vscode";

export async function storedKeys(secrets: SecretStorage): Promise<Record<string, string>> {
  const keys: Record<string, string> = {};
  for (const variable of await secrets.keys()) {
    const key = await secrets.get(variable);
    if (key) keys[variable] = key;
  }
  return keys;
}
