import assert from "node:assert/strict";
import { test } from "node:test";
import { hunkAt } from "../src/hunks.ts";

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
