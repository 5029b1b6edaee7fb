"""`tandem run`: one run, headless or at a terminal."""

import asyncio
import json
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from tandem.app.engine import Engine
from tandem.app.frontend import PROMPT_CHARACTERS, Frontend, RunRequest
from tandem.app.project import Project
from tandem.app.run.active import ActiveRun
from tandem.config.sources import SettingsSource, read_file
from tandem.core.events import Asked, Event, RunEnded
from tandem.errors import ConfigError
from tandem.workspace.text.file_text import FileText
from tandem_tools.contract import Json

from ..terminal.input import Keyboard, at_terminal
from ..terminal.output import print_changes, print_json, say
from ..terminal.progress import ProgressPrinter

_KEEP, _APPLY, _DISCARD = "Keep staged", "Apply", "Discard"


async def run(engine: Engine, project: Project, args: Namespace) -> int:
    job = RunRequest(
        project.root, _prompt(args.prompt), args.chat, _flags(args), schema=_schema(args)
    )
    report = ProgressPrinter()
    keyboard = Keyboard(report.hushed) if at_terminal() else None
    questions: asyncio.Queue[Asked] = asyncio.Queue()

    def emit(event: Event) -> None:
        if args.json:
            print_json(event.to_json())
        else:
            report(event)
        if isinstance(event, Asked):
            questions.put_nowait(event)

    active = await engine.start(job, Frontend(emit, keyboard.approve if keyboard else None))
    answering = keyboard and asyncio.create_task(_answer(questions, keyboard, active))
    with _on_interrupt(active.cancel):
        ended = await active.ended
    if answering:
        answering.cancel()

    if not args.json and ended.changed and not ended.applied:
        print_changes((await active.view.pending()).changes, active.view.root)
        settings = active.config.settings
        if keyboard and sys.stdout.isatty() and settings.apply == "ask" and not ended.conflicts:
            return await _review(engine, active, keyboard) or _exit_code(ended, active)
        say(f"To take these edits: tandem apply {ended.chat}")
    return _exit_code(ended, active)


async def _answer(questions: asyncio.Queue[Asked], keyboard: Keyboard, active: ActiveRun) -> None:
    while True:
        asked = await questions.get()
        answer = await keyboard.line(f"Your answer to {asked.question} > ")
        await active.questions.answer(answer or "(The user gave no answer.)", asked.question)


async def _review(engine: Engine, active: ActiveRun, keyboard: Keyboard) -> int:
    choice = await keyboard.choose("Take these edits?", [_KEEP, _APPLY, _DISCARD])
    if choice not in (_APPLY, _DISCARD):
        say(f"To take them later: tandem apply {active.chat.id}")
        return 0
    async with engine.review(active.chat) as review:
        review.must_be(active.view.stage.fingerprint())
        outcome = await (review.apply() if choice == _APPLY else review.discard())
    say(outcome.summary)
    return 0 if outcome.ok else 3 if outcome.conflicts else 1


def _exit_code(ended: RunEnded, active: ActiveRun) -> int:
    if ended.reason != "done":
        return {"error": 1, "cancelled": 130}.get(ended.reason, 3)
    if ended.conflicts:
        return 3
    refused = active.applies_by_itself and ended.changed and not ended.applied
    return 1 if refused else 0


def _prompt(argument: str) -> str:
    if argument != "-":
        return argument
    return FileText.decode(sys.stdin.buffer.read(4 * PROMPT_CHARACTERS + 4)).plain


def _flags(args: Namespace) -> list[SettingsSource]:
    given: dict[str, dict[str, Any]] = {
        "--model": {"model": args.model},
        "--mode": {"mode": args.mode},
        "--verify": {"verify": args.verify},
        "--apply": {"apply": "auto" if args.apply else None},
        "--allow": {"permissions": args.allow and {"allow": args.allow}},
    }
    return [
        SettingsSource(flag, values)
        for flag, values in given.items()
        if None not in values.values()
    ]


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


@contextmanager
def _on_interrupt(cancel: Callable[[], None]) -> Generator[None]:
    """Ctrl-C, or a polite kill, parks the run instead of ending the process."""
    loop = asyncio.get_running_loop()

    def handle(number: int, frame: object) -> None:
        loop.call_soon_threadsafe(cancel)

    numbers = [getattr(signal, name, signal.SIGINT) for name in ("SIGINT", "SIGTERM", "SIGHUP")]
    before = {
        number: signal.signal(number, handle)
        for number in set(numbers)
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
