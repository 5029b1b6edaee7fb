/** The providers whose keys the extension keeps, with a model of each to suggest. */

import type { SecretStorage } from "vscode";

export const PROVIDERS = [
  { name: "Anthropic", variable: "ANTHROPIC_API_KEY", model: "anthropic/claude-sonnet-5-5" },
  { name: "OpenAI", variable: "OPENAI_API_KEY", model: "openai/gpt-5.5" },
  { name: "Gemini", variable: "GEMINI_API_KEY", model: "gemini/gemini-2.5-pro" },
  {
    name: "OpenRouter",
    variable: "OPENROUTER_API_KEY",
    model: "openrouter/anthropic/claude-sonnet-4.5",
  },
  { name: "DeepSeek", variable: "DEEPSEEK_API_KEY", model: "deepseek/deepseek-chat" },
  { name: "Mistral", variable: "MISTRAL_API_KEY", model: "mistral/devstral-latest" },
  { name: "xAI", variable: "XAI_API_KEY", model: "xai/grok-4.7" },
  { name: "Groq", variable: "GROQ_API_KEY", model: "groq/openai/gpt-oss-120b" },
];

/** By the environment variable that the server reads each from. */
export async function storedKeys(secrets: SecretStorage): Promise<Record<string, string>> {
  const keys: Record<string, string> = {};
  for (const { variable } of PROVIDERS) {
    const key = await secrets.get(variable);
    if (key) keys[variable] = key;
  }
  return keys;
}
