"""`tandem run` and `tandem attach`: one run, headless or at a terminal."""

import asyncio
import json
import os
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from tandem.app.engine import Engine
from tandem.app.events import ApprovalRequested, ApprovalSettled, ChatEvent
from tandem.app.frontend import Frontend, RunRequest
from tandem.app.log import Update
from tandem.app.plan import writing_mode
from tandem.app.present.status_lines import finding_line
from tandem.app.project import Project
from tandem.app.prompt.images import load_images
from tandem.app.session import ChatSession
from tandem.config.folders import why_unusable
from tandem.config.paths import UserPaths
from tandem.config.settings import SettingsSource, read_file
from tandem.core.events import Event, Judged, RunEnded, RunStarted
from tandem.errors import ConfigError, Refused
from tandem.wording import listed
from tandem.workspace.text.file_text import FileText
from tandem_tools.contract import Json, fenced

from .detach import return_with
from .terminal.alerts import Alerts
from .terminal.input import Keyboard, at_terminal, on_signals, piped_input
from .terminal.output import print_changes, print_json, say
from .terminal.progress import ProgressPrinter, TerminalPrompts

_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP")


async def run(engine: Engine, project: Project, args: Namespace) -> int:
    request = RunRequest(
        _prompt(args.prompt),
        settings_from_flags(args),
        folder=Path.cwd(),
        images=await load_images([Path(name) for name in args.image or ()]),
        schema=_schema(args),
    )
    frontend = Frontend(interactive=args.detach or at_terminal())
    if args.chat:
        session = await engine.open_chat(project.root, args.chat, frontend)
    else:
        session = await engine.new_chat(project.root, frontend)
    if args.detach:
        session.detach()
    await session.start(request)
    if not args.detach:
        return await show_run(session, project, as_json=args.json)
    with on_signals(session.cancel, *_STOPPING):
        return_with(json.dumps({"chat": session.id}) if args.json else session.id)
        return _exit_code(await session.wait(), session)


async def attach(engine: Engine, project: Project, args: Namespace) -> int:
    frontend = Frontend(interactive=at_terminal())
    served = [] if args.chat else await engine.served_chats([project.root], frontend)
    running = [each for each in served if each.state != "idle"]
    session = running[-1] if running else await engine.open_chat(project.root, args.chat, frontend)
    await session.attach()
    if session.state != "idle":
        return await show_run(session, project, as_json=args.json)
    state = await session.read_state()
    printer = _RunPrinter(session, as_json=args.json, asks=False)
    if printer.ended:
        return await _conclude(printer.ended, session, project, as_json=args.json)
    if state.state != "idle":
        raise Refused(f"The process that runs chat {session.id} cannot be reached.")
    if not state.unfinished:
        raise Refused(f"Chat {session.id} has had no run.")
    raise Refused(f"The run was interrupted. To go on: tandem resume {session.id}")


async def show_run(session: ChatSession, project: Project, *, as_json: bool) -> int:
    """The run that is going, from its start to its end. Returns the exit code."""
    printer = _RunPrinter(session, as_json=as_json, asks=session.frontend.interactive)
    # While the spinner runs, rich stands in for `sys.stderr`, and would print these as text.
    alerts = Alerts(lambda sequence: print(sequence, end="", file=sys.__stderr__, flush=True))
    wants_alerts = at_terminal() and project.config().settings.alerts
    unsubscribe = session.log.subscribe(
        lambda _: alerts.follow(session.log.state, session.title) if wants_alerts else None
    )
    ending = asyncio.create_task(session.wait())
    # A run of this process is stopped, so that it can be resumed. Any other is only left.
    left = asyncio.Event()
    leaving = asyncio.create_task(left.wait())
    with on_signals(session.cancel if session.runs_here else left.set, *_STOPPING):
        await asyncio.wait([ending, leaving], return_when=asyncio.FIRST_COMPLETED)
    unsubscribe()
    alerts.close()
    if not ending.done():
        printer.is_done = True
        say(f"\nThe run goes on. To stop it: tandem cancel {session.id}")
        return 130
    return await _conclude(ending.result(), session, project, as_json=as_json)


class _RunPrinter:
    """Prints a chat's latest run: what the log has of it, and then what comes."""

    def __init__(self, session: ChatSession, *, as_json: bool, asks: bool) -> None:
        self.ended: RunEnded | None = None
        self.is_done = False
        """The run has ended, or the user has left it."""
        self._session, self._as_json, self._is_own = session, as_json, session.runs_here
        self._progress = ProgressPrinter(session)
        self._prompts = TerminalPrompts(Keyboard(self._progress.paused), session) if asks else None
        events = session.log.events
        starts = [at for at, each in enumerate(events) if isinstance(each, RunStarted)]
        has_begun = starts and not (self._is_own and session.log.state.state == "idle")
        session.log.subscribe(self._show, after=starts[-1] if has_begun else None)

    def _show(self, update: Update) -> None:
        event = update.event
        if self._prompts:
            self._prompts.follow()
        if self.is_done:
            return
        if isinstance(event, RunEnded):
            self.ended, self.is_done = event, True
        if not self._as_json:
            self._print(update)
        elif self._is_of_stream(event):
            print_json(event.to_json())

    def _print(self, update: Update) -> None:
        self._progress.follow(update)
        if isinstance(event := update.event, ApprovalRequested) and not self._prompts:
            chat, request = self._session.id, event.request
            self._progress.note(f"{event.message}. To allow it: tandem approve {chat} {request}")

    def _is_of_stream(self, event: Event) -> bool:
        """A program that watches another process's run is the one to answer its approvals."""
        if isinstance(event, ApprovalRequested | ApprovalSettled):
            return not self._is_own
        return not isinstance(event, ChatEvent | Judged)


async def _conclude(
    ended: RunEnded, session: ChatSession, project: Project, *, as_json: bool
) -> int:
    started = (each for each in reversed(session.log.events) if isinstance(each, RunStarted))
    if next(started).review:
        if not as_json:
            await print_findings(session, numbered=False)
        return _exit_code(ended, session)
    if not as_json and await session.has_plan():
        mode = writing_mode(project.config().settings.mode)
        say(f'To carry it out: tandem run --chat {session.id} --mode {mode} "Go ahead."')
    if not as_json and ended.changed and not ended.applied and await session.has_staged_edits():
        print_changes((await session.edits.pending()).changes, session.root)
        decided = await session.review() if session.review_is_due and sys.stdout.isatty() else None
        say(decided.text if decided else f"To take these edits: tandem apply {session.id}")
        if not decided and (packages := await session.edits.packages()):
            say(f"To take {listed(packages, 3)} too: tandem apply {session.id} --packages")
        if decided and not decided.ok:
            return 3 if decided.conflicts else 1
    return _exit_code(ended, session)


async def print_findings(session: ChatSession, *, numbered: bool) -> int:
    """Only they go to standard output, named from the user's folder, as a quickfix list needs.

    Without numbers, they are a review's own.
    """
    from tandem.app.findings.actions import open_findings

    found = [each for each in await open_findings(session) if numbered or each.origin == "review"]
    for each in found:
        name = os.path.relpath(each.file)  # noqa: ASYNC240
        line = finding_line(replace(each.event(), path=name))
        print(f"{line} [{each.id}]" if numbered else line)
    say(f"To have them fixed: tandem fix {session.id} [NUMBER]" if found else "No open findings.")
    return 0


def _exit_code(ended: RunEnded, session: ChatSession) -> int:
    if ended.reason != "done":
        return {"error": 1, "cancelled": 130}.get(ended.reason, 3)
    if ended.conflicts:
        return 3
    refused = session.applies_by_itself and ended.changed and not ended.applied
    return 1 if refused else 0


def _prompt(argument: str) -> str:
    piped = FileText.decode(piped_input(is_expected=argument == "-")).plain
    if argument == "-":
        return piped
    if "\0" in piped:
        raise ConfigError("Standard input is not text. For a picture, use --image.")
    return f"{argument}\n\n{fenced(piped)}" if piped.strip() else argument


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


def _added_folder(name: str) -> str:
    folder = Path(os.path.realpath(os.path.expanduser(name)))
    if why := why_unusable(folder, UserPaths.of_user()):
        raise ConfigError(f"--add-dir: {name} cannot be added, since {why}.")
    return str(folder)


def settings_from_flags(args: Namespace) -> list[SettingsSource]:
    """One source for each flag that was given, so that an error names the flag."""
    given: dict[str, dict[str, Any]] = {
        "--model": {"model": args.model},
        "--reasoning": {"reasoning": args.reasoning},
        "--mode": {"mode": args.mode},
        "--verify": {"verify": args.verify},
        "--prove": {"prove": args.prove or None},
        "--attempts": {"attempts": args.attempts},
        "--apply": {"apply": "auto" if args.apply else None},
        "--add-dir": {"folders": args.add_dir and [*map(_added_folder, args.add_dir)]},
        "--allow": {"permissions": args.allow and {"allow": args.allow}},
    }
    return [
        SettingsSource(flag, values)
        for flag, values in given.items()
        if None not in values.values()
    ]
