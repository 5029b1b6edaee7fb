/** Bundles the extension and the chat view into dist/, with the licences of what they include. */

import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

await rm("dist", { recursive: true, force: true });

const common = { bundle: true, minify: true, metafile: true, logLevel: "warning" } as const;
const bundles = await Promise.all([
  build({
    ...common,
    entryPoints: ["src/extension.ts"],
    outfile: "dist/extension.cjs",
    platform: "node",
    target: "node20",
    external: ["vscode"],
  }),
  build({
    ...common,
    entryPoints: ["webview/main.ts", "webview/style.css"],
    outdir: "dist",
    loader: { ".ttf": "file" },
  }),
]);

const inputs = bundles.flatMap((bundle) => Object.keys(bundle.metafile.inputs));
const packages = inputs.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
const licences = [await readFile("../LICENSE", "utf8")];
for (const folder of new Set(packages)) {
  for (const name of (await readdir(folder)).filter((name) => /^licen[cs]e/i.test(name))) {
    licences.push(`${folder}\n\n${await readFile(`${folder}/${name}`, "utf8")}`);
  }
}
await writeFile("dist/LICENSES.txt", licences.join("\n\n----\n\n"));
