"""`tandem demo`: the real server and tools, with a scripted model and a tiny editor."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Console

from tandem.app.present.status_lines import attempt_line
from tandem.core.events import AttemptResult
from tandem.langservers.jsonrpc import HostProcess, RpcConnection, RpcError
from tandem.workspace.buffers import path_of
from tandem.workspace.text.positions import Position, splice
from tandem_tools.contract import Json

from .demo_script import (
    ATTEMPTS,
    FILES,
    PROMPT,
    SOURCE,
    TANDEM,
    TEST,
    TEST_LINE,
    TURNS,
    TYPED,
    environment,
    scratch_project,
    serve_scripts,
    settings,
)
from .terminal.output import print_patch

_OPENING = """\
The model in this demo is scripted, so it needs no key. The rest is real: the language server, the
tools and the sandbox, on a scratch project with a failing test.
"""
_CLOSING = """
That model was scripted. To use a real one, set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY:
  tandem doctor                  checks the set-up
  tandem                         starts a conversation in the current project
  tandem setup neovim            prints an editor's config (or helix, emacs)"""
_ATTEMPTS_OPENING = f"""\
Three scripted models get the same prompt, on a scratch project with a failing test. Each works on
its own stage, and the tests rank them. No key is needed.

$ tandem run "{PROMPT}" --verify "python -m unittest" --attempts 3
"""


class DemoEditor:
    """An editor with one buffer and a scripted user, which narrates what the server sends it."""

    def __init__(self, file: Path, console: Console) -> None:
        self.uri, self.text, self.version = file.as_uri(), file.read_text(), 1
        self.notify: Callable[[str, Json], None] = lambda method, params: None
        self._console = console
        self._saw_diff = False

    def handle(self, method: str, params: Any) -> Any:
        match method:
            case "tandem/event":
                self._narrate(params)
            case "window/showMessageRequest":
                return self._choose(params["message"], [a["title"] for a in params["actions"]])
            case "window/showDocument" if patch := path_of(params["uri"]):
                print_patch(patch.read_bytes())
                return {"success": True}
            case "workspace/applyEdit":
                self._apply(params["edit"]["changes"][self.uri])
                return {"applied": True}
            case _:
                pass
        return None

    def say(self, who: str, text: str, style: str = "") -> None:
        self._console.print(
            f"{who:>7}  {text.replace(TEST_LINE, 'python -m unittest')}", style=style
        )

    def _narrate(self, event: Json) -> None:
        match event["type"]:
            case "text":
                self.say("model", event["text"])
            case "tool_ended":
                failures = (line for line in event["output"].splitlines() if "FAIL" in line)
                outcome = "" if event["ok"] else f": {next(failures, event['output'])}"
                self.say(
                    "✓" if event["ok"] else "✗", f"{event['tool']} {event['title']}{outcome}", "dim"
                )
                if event["tool"] == "Read":
                    self.say("you", f"(type in {SOURCE} meanwhile, and do not save)", "cyan")
                    self._changed(self.text.replace(*TYPED))
            case "verify_ended":
                mark, style = ("✓", "green") if event["ok"] else ("✗", "red")
                self.say(mark, f"verify, on the staged edit: {event['command']}", style)
            case "notice" if "sandbox" in event["text"]:
                self.say("note", event["text"], "yellow")
            case _:
                pass

    def _choose(self, message: str, choices: list[str]) -> Json:
        if "Apply" not in choices:
            choice = "Allow once"
        else:
            choice = "Apply" if self._saw_diff else "Show diff"
            self._saw_diff = True
        self.say("editor", f"{message}  [{' | '.join(choices)}]", "bold")
        self.say("you", choice, "cyan")
        return {"title": choice}

    def _apply(self, edits: list[Json]) -> None:
        text = self.text
        for edit in reversed(edits):
            start, end = (Position(**edit["range"][side]) for side in ("start", "end"))
            text = splice(text, start, end, edit["newText"], "utf-16")
        self._changed(text)

    def _changed(self, text: str) -> None:
        self.text, self.version = text, self.version + 1
        document = {"uri": self.uri, "version": self.version}
        params = {"textDocument": document, "contentChanges": [{"text": text}]}
        self.notify("textDocument/didChange", params)


def demo() -> int:
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    console.print(_OPENING)
    try:
        with scratch_project() as root:
            editor = DemoEditor(root / SOURCE, console)
            ended = asyncio.run(_play(editor, root))
            if not ended["applied"]:
                editor.say("error", f"The demo failed: {ended['text']}", "red")
                return 1
            worked = _check(editor, root)
    except ConnectionError as error:
        print(f"tandem: the demo lost its server: {error}", file=sys.stderr)
        return 1
    except RpcError as error:
        print(f"tandem: the demo could not run: {error}", file=sys.stderr)
        return 1
    console.print(_CLOSING)
    return 0 if worked else 1


async def _play(editor: DemoEditor, root: Path) -> Json:
    async with await serve_scripts({"scripted": TURNS}) as model:
        options = {"events": True, **settings(model)}
        command = [*TANDEM, "serve"]
        server = RpcConnection(
            await HostProcess.start(command, root, environment(root)), editor.handle
        )
        editor.notify = server.notify
        try:
            hello = {"rootUri": root.as_uri(), "capabilities": {}, "initializationOptions": options}
            await server.request("initialize", {"processId": os.getpid(), **hello})
            server.notify("initialized", {})
            document = {
                "uri": editor.uri,
                "languageId": "python",
                "version": 1,
                "text": editor.text,
            }
            server.notify("textDocument/didOpen", {"textDocument": document})
            editor.say("you", PROMPT, "cyan")
            run = {"command": "tandem.run", "arguments": [{"prompt": PROMPT, "wait": True}]}
            return await server.request("workspace/executeCommand", run)
        finally:
            await server.close(5)


def _check(editor: DemoEditor, root: Path) -> bool:
    untouched = (root / SOURCE).read_text() == FILES[SOURCE]
    (root / SOURCE).write_text(editor.text)
    passes = subprocess.run(TEST, cwd=root, capture_output=True).returncode == 0
    checks = {
        "The disk stayed as it was: the edit went to your buffer.": untouched,
        "What you typed meanwhile is still there.": TYPED[1] in editor.text,
        "Once you save, the tests pass.": passes,
    }
    for claim, holds in checks.items():
        editor.say("✓" if holds else "✗", claim, "green" if holds else "red")
    return all(checks.values())


def demo_attempts() -> int:
    """A wrong fix, a weakened test and a right fix compete."""
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    console.print(_ATTEMPTS_OPENING)
    with scratch_project() as root:
        return asyncio.run(_compete(root, console))


async def _compete(root: Path, console: Console) -> int:
    async with await serve_scripts(ATTEMPTS) as model:
        _configure(root, settings(model) | {"attempt_models": [f"openai/{m}" for m in ATTEMPTS]})
        events = await _tandem(root, "run", PROMPT, "--attempts", str(len(ATTEMPTS)), "--json")
    ended: Json = json.loads(events.splitlines()[-1]) if events else {}
    if not ended.get("attempts"):
        console.print(f"The demo failed. {ended.get('text', '')}", style="red")
        return 1
    for place, attempt in zip(("best", "then", "last"), ended["attempts"], strict=True):
        style = "green" if attempt["proven"] else "yellow" if attempt["verified"] else "red"
        console.print(f"{place}: attempt {attempt_line(AttemptResult(**attempt))}", style=style)
    console.print("\nThe one review is of the best:\n")
    print_patch(await _tandem(root, "diff"))
    return 0 if ended["proven"] else 1


def _configure(root: Path, values: Json) -> None:
    file = root.parent / "config" / "tandem" / "config.toml"
    file.parent.mkdir(parents=True)
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    file.write_text("".join(lines), encoding="utf-8")


async def _tandem(root: Path, *arguments: str) -> bytes:
    process = await asyncio.create_subprocess_exec(
        *TANDEM,
        *arguments,
        cwd=root,
        env=environment(root),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
    )
    return (await process.communicate())[0]
