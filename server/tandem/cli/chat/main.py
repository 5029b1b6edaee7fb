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

from ..detach import Parent
from ..run import settings_from_flags
from ..terminal.input import at_terminal, on_signals
from ..terminal.output import say
from .conversation import Conversation
from .draft import DraftCompleter, InputHistory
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
            chat, self.leave, lambda text: self._screen.offer_draft(text)
        )
        completer = DraftCompleter(commands.descriptions, commands.arguments, self._file_names)
        history = InputHistory(project.folder / "input-history", engine.connections.secrets)
        self._screen: Screen = Screen(self, chat.menus, completer, history)
        self._parent: Parent | None = args.parent
        self._is_leaving = self._detaches = False
        self._in_order = asyncio.Lock()
        self._files: tuple[float, Sequence[str]] = 0, ()

    async def run(self, chat_id: str | None) -> None:
        chat = self._chat
        chat.transcript.note(f"Tandem {__version__} in {chat.project.root}")
        await chat.open(chat_id)
        try:
            await chat.engine.check_key(chat.project.root, chat.flags())
        except EXPLAINED as error:
            chat.transcript.note(str(error), "yellow")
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
        session = chat.session
        if session.state != "idle":
            say(f"\nThe run goes on. To join it again: tandem chat {session.id}")
        elif await session.is_stored():
            staged = " Its edits are still staged." if await session.has_staged_edits() else ""
            say(f"\nTo go on with this chat: tandem chat {session.id}{staged}")
        if session.runs_here:
            await self._finish_run()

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
        is_running = self._chat.session.state != "idle" or self._chat.session.is_compacting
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
