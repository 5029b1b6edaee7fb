"""Joins the screen, the conversation and the commands, and runs until the user leaves."""

import asyncio
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from tandem import __version__
from tandem.app.engine import EXPLAINED, Engine, Summary
from tandem.app.present.status_lines import brief
from tandem.app.project import Project
from tandem.core.ports import RecordingFailed
from tandem.errors import ConfigError, NoKey, Refused
from tandem.wording import counted

from ..detach import Parent
from ..run import settings_from_flags
from ..terminal.alerts import Alerts
from ..terminal.input import at_terminal, on_signals
from ..terminal.output import say
from .conversation import Conversation
from .draft import DraftCompleter, InputHistory
from .model_setup import ModelSetup
from .screen import Screen
from .shell_line import ShellLine
from .slash_commands import SlashCommands

_FRAME_SECONDS = 0.2
_FILE_LIST_SECONDS = 10
_RECENT_CHATS = 10
_MENTIONED_CHATS = 3


async def chat(engine: Engine, project: Project, args: Namespace) -> int:
    if not (at_terminal() and sys.stdout.isatty()):
        raise ConfigError("`tandem chat` needs a terminal. In a script, use `tandem run`.")
    if args.goes_on and args.chat:
        raise ConfigError("Give either a chat's id or --continue.")
    await TerminalChat(engine, project, args).run(
        "last" if args.goes_on else args.chat, args.prompt
    )
    return 0


class TerminalChat:
    """Implements `screen.Chat`."""

    def __init__(self, engine: Engine, project: Project, args: Namespace) -> None:
        chat = self._chat = Conversation(
            engine,
            project,
            settings_from_flags(args),
            write=lambda lines: self._screen.write(lines),
            redraw=self._redraw,
        )
        completer = DraftCompleter(
            lambda: self._commands.descriptions(),
            lambda name: self._commands.arguments(name),
            self._file_names,
        )
        history = InputHistory(project.folder / "input-history", engine.connections.secrets)
        self._screen: Screen = Screen(self, chat.menus, completer, history)
        self._commands: SlashCommands = SlashCommands(chat, self._screen, self.leave)
        self._shell = ShellLine(chat)
        self._alerts = Alerts(self._screen.control)
        self._parent: Parent | None = args.parent
        self._is_leaving = self._detaches = False
        self._in_order = asyncio.Lock()
        self._files: tuple[float, Sequence[str]] = 0, ()

    async def run(self, chat_id: str | None, prompt: str | None) -> None:
        chat = self._chat
        chat.transcript.note(f"Tandem {__version__} in {chat.project.root}")
        await chat.open(chat_id)
        if chat_id is None:
            await self._mention_open_work()
        chat.spawn(self._begin(prompt))
        chat.spawn(self._animate())
        if self._parent:
            asyncio.get_running_loop().add_reader(self._parent.link, self._screen.leave)
        try:
            with on_signals(self._screen.leave, "SIGTERM", "SIGHUP"):
                await self._screen.run()
        finally:
            if self._parent:
                asyncio.get_running_loop().remove_reader(self._parent.link)
            await chat.close(keep_running=self._detaches)
            self._screen.flush()
            self._alerts.close()
        session = chat.session
        if session.state != "idle":
            say(f"\nThe run goes on. To join it again: tandem chat {session.id}")
        elif await session.is_stored():
            staged = " Its edits are still staged." if await session.has_staged_edits() else ""
            say(f"\nTo go on with this chat: tandem chat {session.id}{staged}")
        if session.runs_here:
            await self._finish_run()

    async def _mention_open_work(self) -> None:
        chat = self._chat
        with suppress(RecordingFailed):  # the first prompt reports it
            latest = await chat.engine.summaries(chat.project.root, _RECENT_CHATS)
            notes = [_open_work(each) for each in latest if not each.attempt_of]
            for note in [*filter(None, notes)][:_MENTIONED_CHATS]:
                chat.transcript.note(note, "yellow")

    async def _begin(self, prompt: str | None) -> None:
        if prompt:
            self._screen.remember(prompt)
            await self._perform(prompt, 0)
        else:
            await self._has_model()

    async def _has_model(self) -> bool:
        """Offers to set one up if there is none."""
        chat = self._chat
        try:
            await chat.engine.check_key(chat.project.root, chat.flags())
        except NoKey as error:
            chat.transcript.note(str(error), "yellow")
            return await ModelSetup(chat, self._screen).ask()
        return True

    def _redraw(self) -> None:
        if self._chat.has_alerts:
            session = self._chat.session
            self._alerts.follow(session.log.state, session.title or session.root.name)
        self._screen.redraw()

    def leave(self) -> None:
        """During a run it asks first. Asked twice, it stops the run and leaves."""
        if self._chat.session.runs_here and not self._is_leaving:
            self._is_leaving = True
            self._chat.spawn(self._offer_to_detach())
        else:
            self._screen.leave()

    async def _offer_to_detach(self) -> None:
        choices = ["Detach: let the run go on, and leave", "Stop the run, and leave", "Stay"]
        index = await self._chat.menus.browse("A run is going.", choices)
        self._is_leaving, self._detaches = False, index == 0
        if index in (0, 1):
            self._screen.leave()

    async def _finish_run(self) -> None:
        if self._parent:
            self._parent.release()
        else:
            say("It needs this window until it ends.")
        with on_signals(self._chat.session.cancel, "SIGINT", "SIGTERM"):
            await self._chat.session.wait_for_all()

    def unfinished_reply(self) -> list[str]:
        return self._chat.transcript.unfinished()

    def above_draft(self) -> list[str]:
        return [*self._shell.status(), *self._chat.status.above_draft()]

    def below_draft(self) -> list[str]:
        return self._chat.status.below_draft()

    def submit(self, text: str, begun_at: float) -> None:
        try:
            if not self._chat.menus.take_line(text, begun_at):
                self._chat.menus.stop_browsing()
                self._chat.spawn(self._perform(text, begun_at))
        except Refused as refusal:
            self._chat.transcript.note(str(refusal), "yellow")

    def stop(self) -> bool:
        is_running = self._chat.session.state != "idle" or self._chat.session.works_aside
        if is_running:
            self._chat.session.cancel()
        return self._shell.stop() or is_running

    async def _perform(self, text: str, begun_at: float) -> None:
        async with self._in_order:
            if await self._commands.perform(text):
                return
            try:
                if text.startswith("!"):
                    await self._shell.run(text[1:])
                elif self._chat.session.state != "idle" or await self._has_model():
                    await self._chat.send(text, begun_at)
                else:
                    self._chat.transcript.note("Your prompt was not sent. Up brings it back.")
            except EXPLAINED:
                self._screen.offer_draft(text)  # nothing has recorded it
                raise

    async def _animate(self) -> None:
        while True:
            await asyncio.sleep(_FRAME_SECONDS)
            if self._chat.session.state != "idle":
                self._screen.redraw()

    async def _file_names(self) -> Sequence[str]:
        if time.monotonic() >= self._files[0]:
            names = await self._chat.session.edits.file_names()
            self._files = time.monotonic() + _FILE_LIST_SECONDS, names
        return self._files[1]


def _open_work(chat: Summary) -> str:
    facts = [
        "is running" if chat.running else "was interrupted" if chat.reason is None else "",
        f"has {counted(chat.staged, 'file')} staged" if chat.staged else "",
    ]
    said = " and ".join(filter(None, facts))
    return said and f"“{brief(chat.title, 40)}” {said}: /chats {chat.chat}"
