/** The project that the tests work on. */

export const CART = `"""A shopping cart."""

TAX = 0.2


def subtotal(items):
    return sum(item.price for item in items)


def shipping(items):
    return 0 if subtotal(items) > 50 else 5


def total(items):
    return subtotal(items) * (1 + TAX) + shipping(items)
`;

export const SHOP = {
  "cart.py": CART,
  "notes.txt": "Prices are in euros.\n",
  "windows.txt": "\ufeffone\r\ntwo\r\n",
  "legacy.txt": "No longer needed.\n",
  "web/theme.scss": "$brand: teal;\n\na {\n  color: $brand;\n  colr: red;\n}\n",
  // A workspace's settings must count for nothing.
  ".vscode/settings.json": JSON.stringify({
    "tandem.path": "/nowhere/tandem",
    "tandem.model": "openai/from-the-workspace",
    "tandem.apply": "auto",
    "tandem.permissions": { allow: ["tool(*)"] },
  }),
};

/** PNGs that are one and two pixels wide. */
export const DOT = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==",
  "base64",
);
export const PAIR = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAYAAAD0In+KAAAADklEQVR4nGP4z8DwHwQBEPgD/U6VwW8AAAAASUVORK5CYII=",
  "base64",
);

export function configFor(address: string, more = 'verify = "grep -q subtotal cart.py"'): string {
  return `
    model = "openrouter/scripted"
    api_base = "${address}/v1"
    context_window = 100000
    ${more}
    permissions = { ask = ["run(echo *)"], allow = ["tool(EditorDef*)", "tool(EditorReferences)"] }
  `;
}

export function edit(file_path: string, old_string: string, new_string: string): [string, object] {
  return ["Edit", { file_path, old_string, new_string }];
}

export function write(file_path: string, content: string): [string, object] {
  return ["Write", { file_path, content }];
}

export function move(source: string, destination: string): [string, object] {
  return ["Move", { source, destination }];
}
