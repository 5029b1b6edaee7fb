/** Real VS Code: code-server with the packaged extension, in Chromium. Nothing leaves loopback. */

import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { promisify } from "node:util";
import { type Browser, chromium, type Page } from "playwright-core";

const EXTENSION = resolve(import.meta.dirname, "../..");
export const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);

const QUIET = {
  "chat.disableAIFeatures": true,
  "extensions.autoCheckUpdates": false,
  "extensions.autoUpdate": false,
  "extensions.ignoreRecommendations": true,
  "json.schemaDownload.enable": false,
  "telemetry.telemetryLevel": "off",
  "update.mode": "none",
  "workbench.enableExperiments": false,
  "workbench.settings.enableNaturalLanguageSearch": false,
  "editor.minimap.enabled": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "remote.autoForwardPorts": false,
  "window.autoDetectColorScheme": true,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
  "workbench.welcomePage.walkthroughs.openOnInstall": false,
};

export const USER_SETTINGS = { "code/User/settings.json": JSON.stringify(QUIET) };

/** F9 leaves the window as a scenario expects to find it, in a new chat. F7 saves all. */
const KEYS = [
  { key: "f7", command: "workbench.action.files.saveFiles" },
  {
    key: "f9",
    command: "runCommands",
    args: {
      commands: [
        "workbench.action.closeQuickOpen",
        "notifications.clearAll",
        ...Array<string>(6).fill("workbench.action.revertAndCloseActiveEditor"),
        "tandem.ui.newChat",
      ],
    },
  },
];

export interface Launched {
  page: Page;
  /** Holds `shop`, which is the project, and all that VS Code and Tandem store. */
  home: string;
  /** The environment in which another `tandem` shares the window's config and chats. */
  env: Record<string, string>;
  /** The id of this window's `tandem serve`. Throws if there is none. */
  serverPid: () => number;
  close: () => Promise<void>;
}

export async function writeFiles(
  folder: string,
  files: Record<string, string | Buffer>,
): Promise<void> {
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), text);
  }
}

export async function launch(project: Record<string, string>, config: string): Promise<Launched> {
  const home = await realpath(await mkdtemp(join(tmpdir(), "tandem-vscode-")));
  await writeFiles(join(home, "shop"), project);
  const PATH = [resolve(EXTENSION, "../.venv/bin"), process.env.PATH].join(delimiter);
  await writeFiles(home, {
    // VS Code takes its extensions' environment from a login shell.
    ".profile": `export PATH='${PATH}'`,
    "config/tandem/config.toml": config,
    ...USER_SETTINGS,
    "code/User/keybindings.json": JSON.stringify(KEYS),
  });
  const env = {
    PATH,
    SHELL: "/bin/sh",
    HOME: home,
    XDG_CONFIG_HOME: join(home, "config"),
    XDG_STATE_HOME: join(home, "state"),
    EXTENSIONS_GALLERY: "{}",
  };
  const common = [
    ...["--user-data-dir", join(home, "code"), "--extensions-dir", join(home, "extensions")],
    ...["--disable-telemetry", "--disable-update-check"],
  ];
  const install = ["--install-extension", join(EXTENSION, "tandem.vsix")];
  await promisify(execFile)("code-server", [...common, ...install], { env });

  const serve = [
    "--auth",
    "none",
    "--bind-addr",
    "127.0.0.1:0",
    "--disable-workspace-trust",
    "--disable-proxy",
  ];
  const server = spawn("code-server", [...common, ...serve], {
    env,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const ended = once(server, "exit");
  const stopServer = () => {
    if (server.pid && server.exitCode === null) process.kill(-server.pid, "SIGKILL");
  };
  process.once("exit", stopServer);
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

  const [address, browser] = await Promise.all([addressIn(server.stdout), launchBrowser()]);
  const page = await browser.newPage({
    viewport: { width: 1280, height: 800 },
    colorScheme: "dark",
    permissions: ["clipboard-read", "clipboard-write"],
  });
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("dialog", (dialog) => void dialog.accept());
  await page.goto(`${address}?folder=${encodeURIComponent(join(home, "shop"))}`, {
    timeout: 180_000,
  });

  async function close(): Promise<void> {
    await browser.close();
    process.off("exit", stopServer);
    stopServer();
    await ended;
    await rm(home, { recursive: true, force: true, maxRetries: 10 });
  }
  function serverPid(): number {
    const pgrep = (...options: string[]) =>
      execFileSync("pgrep", options, { encoding: "utf8" }).trim();
    const ours = pgrep("--delimiter", ",", "--pgroup", String(server.pid));
    return Number(pgrep("--parent", ours, "--newest", "--full", "/tandem serve$"));
  }
  return { page, home, env, serverPid, close };
}

export function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}

async function addressIn(log: Readable): Promise<string> {
  for await (const line of createInterface(log)) {
    const address = /listening on (http:\S+)/.exec(line)?.[1];
    if (address) {
      setImmediate(() => log.resume());
      return address;
    }
  }
  throw new Error("code-server ended before it listened.");
}
