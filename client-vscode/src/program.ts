/** Finds `tandem`. Nothing is looked for relative to the workspace, which could plant its own. */

import { access, constants, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { ProgramMissing } from "./failures.ts";

export async function findProgram(setting: string | undefined): Promise<string> {
  if (setting) {
    const path = setting.replace(/^~(?=[/\\])/, homedir);
    if (isAbsolute(path) && (await isProgram(path))) return path;
    throw new ProgramMissing(`tandem.path should be the absolute path of a program: ${setting}`);
  }
  const name = process.platform === "win32" ? "tandem.exe" : "tandem";
  for (const folder of (process.env.PATH ?? "").split(delimiter).filter(isAbsolute)) {
    if (await isProgram(join(folder, name))) return join(folder, name);
  }
  throw new ProgramMissing("The tandem program is not on PATH. Install it, or set tandem.path.");
}

async function isProgram(path: string): Promise<boolean> {
  try {
    await access(path, constants.X_OK);
    return (await stat(path)).isFile();
  } catch {
    return false;
  }
}
