"""Joins the screen, the conversation and the commands, and runs until the user leaves."""

import asyncio
import sys
import time
from argparse import Namespace
from collections.abc import Sequence

from tandem import __version__
from tandem.app.engine import EXPLAINED, Engine
from tandem.app.project import Project
from tandem.errors import ConfigError, Refused

from ..flags import settings_from_flags
from ..terminal.input import at_terminal
from ..terminal.output import say
from ..terminal.signals import on_signals
from .completion import DraftCompleter
from .conversation import Conversation
from .input_history import InputHistory
from .screen import Screen
from .slash_commands import SlashCommands

_FRAME_SECONDS = 0.2
_FILE_LIST_SECONDS = 10


async def chat(engine: Engine, project: Project, args: Namespace) -> int:
    if not (at_terminal() and sys.stdout.isatty()):
        raise ConfigError("`tandem chat` needs a terminal. In a script, use `tandem run`.")
    await TerminalChat(engine, project, args).run(args.chat)
    return 0


class TerminalChat:
    """Implements `screen.Chat`."""

    def __init__(self, engine: Engine, project: Project, args: Namespace) -> None:
        chat = self._chat = Conversation(
            engine,
            project,
            settings_from_flags(args),
            write=lambda lines: self._screen.write(lines),
            redraw=lambda: self._screen.redraw(),
        )
        commands = self._commands = SlashCommands(
            chat, lambda: self._screen.leave(), lambda text: self._screen.offer_draft(text)
        )
        completer = DraftCompleter(commands.descriptions, commands.arguments, self._file_names)
        history = InputHistory(project.folder / "input-history", engine.connections.secrets)
        self._screen: Screen = Screen(self, chat.menus, completer, history)
        self._in_order = asyncio.Lock()
        self._files: tuple[float, Sequence[str]] = 0, ()

    async def run(self, chat_id: str | None) -> None:
        chat = self._chat
        chat.transcript.note(f"Tandem {__version__} in {chat.project.root}")
        await chat.open(chat_id)
        try:
            chat.project.check_key(chat.flags())
        except EXPLAINED as error:
            chat.transcript.note(str(error), "yellow")
        chat.spawn(self._animate())
        try:
            with on_signals(self._screen.leave, "SIGTERM", "SIGHUP"):
                await self._screen.run()
        finally:
            await chat.close()
            self._screen.flush()
        if await chat.session.is_stored():
            staged = " Its edits are still staged." * await chat.session.has_staged_edits()
            say(f"\nTo go on with this chat: tandem chat {chat.session.id}{staged}")

    def unfinished_reply(self) -> list[str]:
        return self._chat.transcript.unfinished()

    def above_draft(self) -> list[str]:
        return self._chat.status.above_draft()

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
        is_running = self._chat.session.state != "idle"
        if is_running:
            self._chat.session.cancel()
        return is_running

    async def _perform(self, text: str, begun_at: float) -> None:
        async with self._in_order:
            if await self._commands.perform(text):
                return
            try:
                await self._chat.send(text, begun_at)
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
