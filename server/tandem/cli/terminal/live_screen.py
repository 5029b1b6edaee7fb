"""Coloured lines on a terminal, above a spinner that says what is happening now."""

from collections.abc import Sequence

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.style import Style
from rich.text import Text

from .progress import PlainScreen


class LiveScreen(PlainScreen):
    def __init__(self) -> None:
        self._console = Console(stderr=True, soft_wrap=True)
        self._spinner = Spinner("dots", "Starting", style="cyan")
        self._live = Live(
            self._spinner, console=self._console, transient=True, redirect_stdout=False
        )

    def write(self, lines: Sequence[str]) -> None:
        self._console.print(*map(Text.from_ansi, lines), sep="\n")

    def styled(self, text: str, style: str) -> str:
        return Style.parse(style).render(text)

    def doing(self, text: str) -> None:
        self._spinner.update(text=Text(text, style="dim"))

    def spin(self, *, on: bool) -> bool:
        was_spinning = self._live.is_started
        if on and self._console.is_terminal:
            self._live.start()
        else:
            self._live.stop()
        return was_spinning
