"""`!COMMAND`: runs the user's command on the chat's view, and shows its output as it comes."""

from typing import TYPE_CHECKING

from tandem.errors import Refused
from tandem_tools.command_output import plain_text

from .conversation import Conversation

if TYPE_CHECKING:
    from tandem.app.users_command import UsersCommand


class ShellLine:
    def __init__(self, chat: Conversation) -> None:
        self._chat = chat
        self._running: UsersCommand | None = None
        self._unfinished = ""
        """The last line so far."""

    async def run(self, line: str) -> None:
        if not line.strip():
            raise Refused("Put a command after the `!`. For a shell, use `tandem exec`.")
        self._running = self._chat.session.users_command(line)
        self._chat.transcript.note(f"$ {line}", "bold")
        try:
            await self._running.run(self._show)
        finally:
            self._running = None
            self._show("\n" if self._unfinished else "")

    def stop(self) -> bool:
        """False if none is running."""
        if self._running:
            self._running.stop()
        return self._running is not None

    def status(self) -> list[str]:
        if not self._running:
            return []
        texts = [plain_text(self._unfinished), "Your command is running · Esc stops"]
        return [self._chat.renderer.row((text, "dim")) for text in texts if text]

    def _show(self, output: str) -> None:
        *lines, self._unfinished = (self._unfinished + output).split("\n")
        text = self._chat.renderer.text
        self._chat.transcript.lines([row for line in lines for row in text(plain_text(line))])
        self._chat.redraw()
