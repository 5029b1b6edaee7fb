/** Takes the screenshots in docs/images/, with the scripted model. `npm run pictures` runs it. */

import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Editor } from "./kit/editor.ts";
import { launch, writeFiles } from "./kit/launch.ts";
import { Model } from "./kit/model.ts";
import { configFor, edit, SHOP, write } from "./kit/shop.ts";

const TEST = `import unittest
from types import SimpleNamespace

from cart import total


class Total(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(total([SimpleNamespace(price=100)], discount=0.5), 60)
`;

const model = new Model();
model.inputTokens = 3100; // with fewer, Tandem warns that the server cuts the prompt
await model.start();
const config = configFor(model.address, 'verify = "python3 -B -m unittest"\nprove = true');
const window = await launch(SHOP, config);
await writeFiles(window.home, { "state/tandem/told-of-sandbox": "" }); // not a first-time user
const editor = new Editor(window);
const { page } = editor;

async function shoot(name: string, colorScheme: "light" | "dark"): Promise<void> {
  await page.emulateMedia({ colorScheme });
  await page.mouse.move(900, 600);
  await sleep(3000); // for the theme, and the lenses
  await page.screenshot({
    path: resolve(import.meta.dirname, `../../docs/images/vscode-${name}.png`),
  });
}

function plan(...statuses: string[]): [string, object] {
  const steps = ["Add the discount", "Test it"];
  return ["Todo", { items: steps.map((content, index) => ({ content, status: statuses[index] })) }];
}

try {
  model.script(
    {
      reasoning: "The discount has to come off before tax is added.",
      text: "I'll see how the total is worked out.",
      calls: [
        ["Read", { file_path: "cart.py" }],
        ["Grep", { pattern: "total" }],
      ],
    },
    {
      calls: [
        edit(
          "cart.py",
          "def total(items):\n    return subtotal(items) *",
          "def total(items, discount=0):\n    goods = subtotal(items) * (1 - discount)\n    return goods *",
        ),
        edit("cart.py", "A shopping cart.", "A shopping cart. Discounts come off before tax."),
        plan("completed", "in_progress"),
      ],
    },
    { calls: [["Write", { file_path: "test_cart.py", content: TEST }]] },
    { calls: [["Bash", { command: "python3 -B -m unittest -v", network: true }]] },
    {
      calls: [plan("completed", "completed")],
    },
    {
      text: "`total` now takes a **discount**, which comes off before tax. See cart.py:14.\n\n```python\ntotal(items, discount=0.1)\n```",
    },
  );
  await editor.status.waitFor();
  await editor.open("cart.py");
  await editor.command("Tandem: Open Chat");
  await editor.message.waitFor();
  await page.mouse.move(348, 400);
  await page.mouse.down();
  await page.mouse.move(440, 400);
  await page.mouse.up();
  await editor.say("Let @cart.py take a discount, and test it");
  await editor.sees("Tandem needs your approval");
  await shoot("light", "light");
  await editor.press("Allow once");
  await editor.press("Review All");
  await shoot("dark", "dark");

  await editor.press("Discard All");
  await editor.newChat();
  const models = 'attempts = 2\nattempt_models = ["openrouter/small", "openrouter/large"]';
  await writeFiles(window.home, { "config/tandem/config.toml": `${config}\n${models}` });
  const rate = edit("cart.py", "TAX = 0.2", "TAX = 0.25");
  const taxTest = (assertion: string) =>
    write(
      "test_tax.py",
      TEST.replace("test_discount", "test_tax").replace(/self\.assert.*/, assertion),
    );
  const item = "total([SimpleNamespace(price=100)])";
  model.script(
    { from: "small", calls: [rate, taxTest(`self.assertGreater(${item}, 100)`)] },
    { from: "large", calls: [rate, taxTest(`self.assertEqual(${item}, 125)`)] },
    ...["small", "large"].map((from) => ({ from, text: "The tax is now 25%, with a test." })),
  );
  await editor.say("Raise the tax to 25%");
  await editor.sees("Shown here");
  await editor.press("Review All");
  await shoot("attempts", "dark");
} finally {
  model.stop();
  await window.close();
}
