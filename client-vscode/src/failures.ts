/** How a failure reaches the user. */

import { commands, window } from "vscode";
import { withoutLinks } from "./wording.ts";

export class ProgramMissing extends Error {}

/** Does the work, and shows its failure. Resolves to whether it succeeded. */
export async function attempt(work: () => unknown): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    void show(error);
    return false;
  }
}

async function show(error: unknown): Promise<void> {
  const message = withoutLinks(error instanceof Error ? error.message : String(error));
  const offers = error instanceof ProgramMissing ? ["How to Install"] : [];
  if (await window.showErrorMessage(message, ...offers)) {
    await commands.executeCommand("tandem.ui.setUp");
  }
}
