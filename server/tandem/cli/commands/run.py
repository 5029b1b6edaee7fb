"""`tandem run`: one run, headless or at a terminal."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import cast

from tandem.app.engine import Engine
from tandem.app.events import ChatEvent
from tandem.app.frontend import PROMPT_CHARACTERS, Frontend, RunRequest
from tandem.app.plan import writing_mode
from tandem.app.project import Project
from tandem.app.prompt.images import load_images
from tandem.app.session import ChatSession
from tandem.config.sources import read_file
from tandem.core.events import Event, RunEnded
from tandem.errors import ConfigError
from tandem.workspace.text.file_text import FileText
from tandem_tools.contract import Json

from ..flags import settings_from_flags
from ..terminal.input import Keyboard, at_terminal
from ..terminal.output import print_changes, print_json, say
from ..terminal.progress import ProgressPrinter
from ..terminal.prompts import TerminalPrompts
from ..terminal.signals import on_signals


async def run(engine: Engine, project: Project, args: Namespace) -> int:
    request = RunRequest(
        _prompt(args.prompt),
        settings_from_flags(args),
        folder=Path.cwd(),
        images=await load_images([Path(name) for name in args.image or ()]),
        schema=_schema(args),
    )
    printer, interactive = ProgressPrinter(), at_terminal()
    prompts: TerminalPrompts | None = None

    def on_event(chat: str, event: Event) -> None:
        if not args.json:
            printer(event)
        elif not isinstance(event, ChatEvent):
            print_json(event.to_json())
        if prompts:
            prompts.on_event(event)

    frontend = Frontend(on_event, interactive)
    if args.chat:
        session = await engine.open_chat(project.root, args.chat, frontend)
    else:
        session = await engine.new_chat(project.root, frontend)
    prompts = TerminalPrompts(Keyboard(printer.paused), session) if interactive else None
    await session.start(request)
    with on_signals(session.cancel, "SIGINT", "SIGTERM", "SIGHUP"):  # so that it can be resumed
        ended = await session.wait()

    if not args.json and await session.has_plan():
        mode = writing_mode(project.config().settings.mode)
        say(f'To carry it out: tandem run --chat {session.id} --mode {mode} "Go ahead."')
    if not args.json and ended.changed and not ended.applied:
        print_changes((await session.edits.pending()).changes, session.root)
        decided = await session.review() if session.review_is_due and sys.stdout.isatty() else None
        say(decided.text if decided else f"To take these edits: tandem apply {session.id}")
        if decided and not decided.ok:
            return 3 if decided.conflicts else 1
    return _exit_code(ended, session)


def _exit_code(ended: RunEnded, session: ChatSession) -> int:
    if ended.reason != "done":
        return {"error": 1, "cancelled": 130}.get(ended.reason, 3)
    if ended.conflicts:
        return 3
    refused = session.applies_by_itself and ended.changed and not ended.applied
    return 1 if refused else 0


def _prompt(argument: str) -> str:
    if argument != "-":
        return argument
    return FileText.decode(sys.stdin.buffer.read(4 * PROMPT_CHARACTERS + 4)).plain


def _schema(args: Namespace) -> Json | None:
    if args.schema is None:
        return None
    if (data := read_file(Path(args.schema))) is None:
        raise ConfigError(f"--schema: there is no file {args.schema}")
    try:
        schema = json.loads(data)
    except ValueError as error:
        raise ConfigError(f"{args.schema}: {error}") from error
    if not isinstance(schema, dict):
        raise ConfigError(f"{args.schema}: a schema should be a JSON object")
    return cast(Json, schema)
