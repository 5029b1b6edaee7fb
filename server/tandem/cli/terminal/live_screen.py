"""Coloured lines on a terminal, above a spinner that says what is happening now."""

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from .plain_screen import Screen


class LiveScreen(Screen):
    def __init__(self) -> None:
        self._console = Console(
            stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True
        )
        self._spinner = Spinner("dots", "Starting", style="cyan")
        self._live = Live(
            self._spinner, console=self._console, transient=True, redirect_stdout=False
        )

    def line(self, text: str, style: str) -> None:
        self._console.print(text, style=style)

    def doing(self, text: str) -> None:
        self._spinner.update(text=Text(text, style="dim"))

    def start(self) -> None:
        if self._console.is_terminal:
            self._live.start()

    def stop(self) -> bool:
        was_spinning = self._live.is_started
        self._live.stop()
        return was_spinning
