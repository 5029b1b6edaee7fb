/** Rewinding, proof and attempts. */

import assert from "node:assert/strict";
import { CART, edit, write } from "../kit/shop.ts";
import { configured, editor, gate, model, landed, saved, scenario } from "../kit/window.ts";

const VERIFY = 'verify = "sh test_tax.sh"';
const RAISE = edit("cart.py", "0.2", "0.25");
const taxTest = (text: string) => write("test_tax.sh", `grep -q '${text}' cart.py\n`);

scenario("a chat is rewound to a step by click, and to before a prompt by key", async () => {
  model.script(
    { calls: [write("w1.txt", "1")] },
    { text: "And another.", calls: [write("w2.txt", "2")] },
    { text: "Wrote both." },
  );
  await editor.say("Write two files");
  await editor.press("Apply All");
  await saved("w2.txt", "2");
  await editor.press("Rewind to after step 1 of run 1");
  await editor.sees("Apply takes back the later edits to w2.txt.");
  assert.equal(await editor.chat.getByText("And another.").count(), 0);
  assert.equal(await editor.onDisk("w2.txt"), "2");
  await editor.press("Apply All");
  await saved("w2.txt", undefined);
  assert.equal(await editor.onDisk("w1.txt"), "1");

  await editor.chord("u");
  await editor.pick("To before run 1");
  await editor.sees("as things stood before run 1");
  await editor.drafted("Write two files");
});

scenario("a change is proven, until a part of it is discarded", async () => {
  await configured(`${VERIFY}\nprove = true`, async () => {
    model.script({ calls: [RAISE, taxTest("0.25")] }, { text: "Raised it." });
    await editor.say("Raise the tax, and prove it");
    await editor.sees("Verified, proven");
    await editor.newChat();
    await editor.reopen("and prove it");
    await editor.sees("Verified, proven");
    await editor.press("Discard test_tax.sh");
    await editor.sees("Not verified");
  });
});

scenario("attempts stand side by side, and one that is not the best is taken", async () => {
  const models = 'attempt_models = ["openrouter/weak", "openrouter/strong"]';
  await configured(`${VERIFY}\n${models}`, async () => {
    await editor.chat.getByTitle("Choose the number of attempts").click();
    await editor.pick("2 attempts");
    await editor.sees("×2");
    const { until, open } = gate();
    model.script(
      { from: "weak", calls: [edit("cart.py", "0.2", "0.3"), taxTest("TAX")] },
      { from: "weak", text: "A weak try." },
      { from: "strong", calls: [RAISE, taxTest("0.25")], until },
      { from: "strong", text: "A strong try." },
    );
    await editor.say("Raise the tax twice");
    const card = (number: number) => editor.chat.getByRole("region", { name: `Attempt ${number}` });
    await card(1).getByText("Passes without the change too").waitFor();
    await card(2).getByText("Thinking").waitFor();
    await editor.press("×2");
    await editor.pick("Default");
    open();

    await card(2).getByText("best").waitFor();
    await card(2).getByText("Verified, proven").waitFor();
    await editor.sees("A strong try.");
    await editor.chat.locator(".tool", { hasText: "test_tax.sh" }).first().waitFor();
    await editor.sees("8.4K tokens");
    const [left, right] = await Promise.all([card(2).boundingBox(), card(1).boundingBox()]);
    assert.equal(left?.y, right?.y);

    await editor.press("Review attempt 1");
    await editor.sees("A weak try.");
    await editor.page.locator(".multiDiffEditor .modified").getByText("0.3").waitFor();
    await editor.chat.getByRole("button", { name: "Review attempt 2" }).waitFor();
    await editor.press("Apply All");
    await landed("cart.py", CART.replace("0.2", "0.3"));
    await card(1).getByText("Applied").waitFor();

    await editor.press("Review attempt 2");
    await editor.sees("A strong try.");
    await card(1).getByText("Applied").waitFor();
    await editor.chord("y");
    await editor.notification("Attempt 1 at this prompt is applied already").waitFor();
    await editor.press("Replace attempt 1");
    await landed("cart.py", CART.replace("0.2", "0.25"));
    await card(2).getByText("Applied").waitFor();
    await card(1).getByText("Applied").waitFor({ state: "detached" });
  });
});

scenario("Review on an earlier prompt's attempt opens that attempt", async () => {
  await configured('attempts = 2\nattempt_models = ["openrouter/a", "openrouter/b"]', async () => {
    for (const round of ["first", "second"]) {
      model.script(
        ...["a", "b"].flatMap((from) => {
          const calls = [write("round.txt", `${round} by ${from}\n`)];
          return [
            { from, calls },
            { from, text: `The ${round} is written.` },
          ];
        }),
      );
      await editor.say(`Write the ${round}`);
      await editor.finishes(`The ${round} is written.`);
    }
    const modified = editor.page.locator(".monaco-diff-editor .modified");
    for (const [attempt, by] of ["a", "b"].entries()) {
      const earlier = editor.chat.locator(".attempts").first();
      await earlier.getByRole("button", { name: `Review attempt ${attempt + 1}` }).click();
      await modified.getByText(`first by ${by}`).first().waitFor();
      assert.equal(await editor.chat.getByText("Write the second").count(), 0);
    }
  });
});
