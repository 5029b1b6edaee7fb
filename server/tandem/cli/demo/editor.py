"""An editor with one buffer and a scripted user, which narrates what the server sends it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Console

from tandem.workspace.buffers import path_of
from tandem.workspace.text.positions import Position, splice
from tandem_tools.contract import Json

from ..terminal.output import print_patch
from .script import SOURCE, TEST_LINE, TYPED


class DemoEditor:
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
