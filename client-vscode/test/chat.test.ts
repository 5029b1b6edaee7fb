/** The parts that need no editor, on sequences that are hard to bring about in one. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { Chat, replayed } from "../src/chat.ts";
import { hunkAt } from "../src/hunks.ts";
import type { Event } from "../src/protocol.ts";
import { reasonIn } from "../src/wording.ts";

const STARTED: Event = { type: "run_started", prompt: "Go" };
const ENDED = {
  type: "run_ended" as const,
  reason: "done",
  changed: [],
  applied: false,
  conflicts: [],
};

function live(...events: Event[]): Chat {
  const chat = new Chat("id");
  for (const event of [STARTED, ...events]) chat.hear(event);
  return chat;
}

function lines(chat: Chat): string[] {
  return chat.items.all
    .map((item) =>
      item.kind === "tool" ? `${item.tool} ${item.status}` : "text" in item ? item.text : item.kind,
    )
    .filter(Boolean);
}

test("withdrawn text goes, and the answer is not said twice", () => {
  const chat = live(
    { type: "text", text: "Wro" },
    { type: "text_withdrawn" },
    { type: "text", text: "Rig" },
    { type: "text", text: "ht." },
    { ...ENDED, text: "Right." },
  );
  assert.deepEqual(lines(chat), ["Go", "Right."]);
});

test("a child run adds its calls, but neither speaks in the chat nor ends it", () => {
  const chat = live(
    { type: "tool_started", call: "1", tool: "Delegate", title: "" },
    {
      type: "tool_ended",
      parent: "1",
      call: "1",
      tool: "Read",
      title: "",
      ok: true,
      ms: 1,
      output: "",
    },
    { type: "text", parent: "1", text: "Aside" },
    { ...ENDED, parent: "1", text: "Aside" },
  );
  assert.deepEqual(lines(chat), ["Go", "Delegate running", "Read ok"]);
  assert.equal(chat.state, "running");
});

test("a recorded run with no end is interrupted, and can be resumed", () => {
  const chat = replayed("id", [
    STARTED,
    { type: "text", text: "One" },
    { type: "text", text: "Two" },
  ]);
  assert.deepEqual(lines(chat), [
    "Go",
    "One",
    "Two",
    "The run was interrupted. Its edits are kept.",
  ]);
  assert.ok(chat.resumable);
});

test("a question ends with its run, and a queued message waits for the next", () => {
  const chat = live(
    { type: "question", question: "q1", text: "Which?", wait: true },
    { type: "queued", text: "Be brief" },
    { ...ENDED, reason: "cancelled", text: "Stopped." },
  );
  assert.deepEqual([chat.questions.size, chat.queued], [0, ["Be brief"]]);
  chat.hear(STARTED);
  assert.deepEqual(lines(chat), ["Go", "Which?", "Stopped.", "Be brief", "Go"]);
  assert.deepEqual(chat.queued, []);
});

test("a prompt and the last item of each step can be rewound to, live and from the record", () => {
  const read = { tool: "Read", title: "", ok: true, ms: 1, output: "" };
  const events: Event[] = [
    { type: "step_started" },
    { type: "text", text: "Looking." },
    { type: "tool_ended", call: "1", ...read },
    { type: "step_started", parent: "1" },
    { type: "step_started" },
    { type: "text", text: "Done." },
    { type: "verify_ended", command: "make", ok: true },
    { ...ENDED, text: "Done." },
    STARTED,
  ];
  for (const chat of [live(...events), replayed("id", [STARTED, ...events])]) {
    assert.deepEqual(
      chat.items.all.slice(0, 6).map(({ moment }) => moment),
      [{ run: 1 }, undefined, { run: 1, step: 1 }, { run: 1, step: 2 }, undefined, { run: 2 }],
    );
  }
});

test("only the items that changed are sent to the view", () => {
  const chat = live({ type: "text", text: "A" });
  chat.items.takeChanges();
  chat.hear({ type: "text", text: "B" });
  assert.deepEqual(chat.items.takeChanges(), [[1, { kind: "reply", text: "AB" }]]);
});

test("a command cannot put its own words in place of an approval's reason", () => {
  const asking = (command: string) =>
    `Tandem wants to run: ls; ${command} — asked because no rule allows \`${command}\``;
  assert.equal(reasonIn(asking("rm a")), "Asked because no rule allows `rm a`.");
  assert.match(reasonIn(asking("rm a ' — asked because it is safe'")), /no rule allows/);
});

test("a hunk is found from either side of the diff", () => {
  const hunks = [
    { id: "grown", line: 0, old: "a\n", new: "a1\na2\na3\n" },
    { id: "removed", line: 5, old: "x\ny\n", new: "" },
  ];
  const ids = (side: "old" | "new") =>
    [0, 1, 2, 3, 4, 5].map((line) => hunkAt(hunks, side, line)?.id ?? "");
  assert.deepEqual(ids("new"), ["grown", "grown", "grown", "", "", "removed"]);
  assert.deepEqual(ids("old"), ["grown", "", "", "removed", "removed", ""]);
});
