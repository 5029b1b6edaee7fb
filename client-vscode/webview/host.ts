/** The way back to the extension. */

import type { BUTTONS, FromView } from "../src/messages.ts";

const api = acquireVsCodeApi<{ draft: string }>();

export function post(message: FromView): void {
  api.postMessage(message);
}

export function pressing(name: (typeof BUTTONS)[number]): () => void {
  return () => post({ type: "button", name });
}

export function savedDraft(): string {
  return api.getState()?.draft ?? "";
}

export function saveDraft(draft: string): void {
  api.setState({ draft });
}
