/** Finds `tandem`. Nothing is looked for relative to the workspace, which could plant its own. */

import { execFile, type ExecFileException } from "node:child_process";
import { access, constants, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { promisify } from "node:util";

const CHECK_MS = 10_000;

export class ProgramMissing extends Error {}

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

/** The language client would report only that its connection closed, and would try four more times. */
export async function checkItStarts(program: string): Promise<void> {
  try {
    await promisify(execFile)(program, ["--version"], { timeout: CHECK_MS });
  } catch (error) {
    const { code, killed, stderr, message } = error as ExecFileException & { stderr?: string };
    if (killed) return; // it is slow, which is not to say broken
    const lastLine = (stderr?.trim() ? stderr : message).trim().split("\n").at(-1);
    const why = code === "ENOENT" ? "The Python that it was installed with is gone." : lastLine;
    throw new ProgramMissing(`${program} does not start, so install it again. ${why ?? ""}`);
  }
}

async function isProgram(path: string): Promise<boolean> {
  try {
    await access(path, constants.X_OK);
    return (await stat(path)).isFile();
  } catch {
    return false;
  }
}
