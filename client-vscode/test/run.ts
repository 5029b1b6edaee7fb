/**
 * Runs the tests. A browser's timing fails one now and then, so those that fail are run once more,
 * in a new window. Both runs are printed.
 */

import { globSync } from "node:fs";
import { finished } from "node:stream/promises";
import { run } from "node:test";
import { spec } from "node:test/reporters";

/** More than this many failures are no accident. */
const MOST_REPEATED = 3;

async function play(only?: string[]): Promise<{ passed: string[]; failed: string[] }> {
  const [passed, failed]: [string[], string[]] = [[], []];
  const events = run({
    files: globSync("test/*.test.ts"),
    forceExit: true,
    testNamePatterns: only?.map((name) => `^${name.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")}$`),
  });
  events.on("test:pass", ({ name }) => passed.push(name));
  events.on("test:fail", ({ name }) => failed.push(name));
  const report = events.compose<NodeJS.ReadableStream>(new spec());
  report.pipe(process.stdout);
  await finished(report);
  return { passed, failed };
}

let { failed } = await play();
const hasCrashed = failed.some((name) => name.endsWith(".test.ts"));
if (failed.length && failed.length <= MOST_REPEATED && !hasCrashed) {
  console.log(`\nOnce more: ${failed.join("; ")}\n`);
  const again = await play(failed);
  failed = [...again.failed, ...failed.filter((name) => !again.passed.includes(name))];
}
process.exitCode = failed.length ? 1 : 0;
