/** The way back to the extension. */

import type { ButtonName, FromView } from "../src/messages.ts";
import type { Offer } from "../src/protocol.ts";

const api = acquireVsCodeApi<{ drafts?: Record<string, string> }>();

export function post(message: FromView): void {
  api.postMessage(message);
}

export function pressing(name: ButtonName): () => void {
  return () => post({ type: "button", name });
}

export function taking(offer: Offer): () => void {
  return () => post({ type: "offer", offer });
}

/** Each chat has its own draft, and so has each approval. A new chat's id is empty. */
export function savedDraft(id: string): string {
  return drafts()[id] ?? "";
}

export function saveDraft(id: string, draft: string): void {
  const all = Object.entries({ ...drafts(), [id]: draft });
  api.setState({ drafts: Object.fromEntries(all.filter(([, text]) => text)) });
}

function drafts(): Record<string, string> {
  return api.getState()?.drafts ?? {};
}
