"""Sets the demo up in a scratch folder, plays it, and checks that it did what it says."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from rich.console import Console

from tandem.langservers.jsonrpc import RpcConnection, RpcError
from tandem_tools.contract import Json

from .editor import DemoEditor
from .model import serve_scripts
from .scratch_project import TANDEM, environment, scratch_project, settings
from .script import FILES, PROMPT, SOURCE, TEST, TURNS, TYPED

_OPENING = """\
The model in this demo is scripted, so it needs no key. The rest is real: the language server, the
tools and the sandbox, on a scratch project with a failing test.
"""
_CLOSING = """
That model was scripted. To use a real one, set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY:
  tandem doctor                  checks the set-up
  tandem                         starts a conversation in the current project
  tandem setup neovim            prints an editor's config (or helix, emacs)"""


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
        server = await RpcConnection.start(command, root, editor.handle, environment(root))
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
