"""The choices that wait for the user. No key that was meant for the draft picks one.

A choice is picked in the menu, which takes a key of its own to enter, or by sending its number.
That counts only if it was typed once the menu had been in sight for a moment.
"""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tandem.errors import Refused
from tandem.frozen import Frozen

from .rendering import Renderer

_SECONDS_TO_NOTICE = 0.5
_TITLE_LINES = 6
_NUMBER_AND_TEXT = re.compile(r"(\d{1,3})(?::\s*(.*))?", re.DOTALL)


class Picked(Frozen):
    index: int
    text: str = ""
    """What followed the number and a colon."""


@dataclass(eq=False)
class _Menu:
    title: str
    choices: Sequence[str]
    hint: str
    takes_text: bool
    """The first choice can be sent as `1: text`."""
    is_browsing: bool
    """The user opened it, so sending anything else closes it."""
    picked: asyncio.Future[Picked | None]
    shown_at: float = field(default_factory=time.monotonic)
    is_printed: bool = False
    """Its title has been put in the scrollback."""


class Menus:
    """One is shown at a time, the oldest first."""

    def __init__(
        self, renderer: Renderer, write: Callable[[Sequence[str]], None], redraw: Callable[[], None]
    ) -> None:
        self.selected: int | None = None
        """None while keys go to the draft."""
        self._renderer, self._write, self._redraw = renderer, write, redraw
        self._waiting: list[_Menu] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    async def ask(
        self, title: str, choices: Sequence[str], hint: str = "", *, takes_text: bool = False
    ) -> Picked | None:
        """None if it is dismissed. Cancelling takes the menu away."""
        picked = asyncio.get_running_loop().create_future()
        return await self._wait(_Menu(title, choices, hint, takes_text, False, picked))

    async def browse(self, title: str, choices: Sequence[str], hint: str = "") -> int | None:
        """For a menu that the user has just asked for: it comes first, and has the keys."""
        picked = asyncio.get_running_loop().create_future()
        found = await self._wait(_Menu(title, choices, hint, False, True, picked, shown_at=0))
        return found and found.index

    async def text(self, title: str, hint: str) -> str:
        """The next line that is sent. Empty if the user goes back instead."""
        picked = asyncio.get_running_loop().create_future()
        found = await self._wait(_Menu(title, (), hint, True, True, picked, shown_at=0))
        return found.text if found else ""

    def stop_browsing(self) -> bool:
        is_browsing = bool(self and self._waiting[0].is_browsing)
        if is_browsing:
            self.dismiss()
        return is_browsing

    def move(self, by: int) -> None:
        if count := len(self._waiting[0].choices):
            self.selected = 0 if self.selected is None else (self.selected + by) % count

    def confirm(self) -> None:
        self._settle(None if self.selected is None else Picked(self.selected))

    def dismiss(self) -> None:
        self._settle(None)

    def take_line(self, line: str, begun_at: float) -> bool:
        """Whether a sent line picked a choice. `begun_at` is when its first key was typed."""
        menu, found = self._waiting[0] if self else None, _NUMBER_AND_TEXT.fullmatch(line.strip())
        if menu and not menu.choices:
            self._settle(Picked(0, line.strip()))
            return True
        if not (menu and found):
            return False
        if not 1 <= int(found[1]) <= len(menu.choices):
            raise Refused(f"There is no choice {found[1]}. To send a number, put a word before it.")
        if found[2] is not None and not (menu.takes_text and found[1] == "1"):
            raise Refused(f"Choice {found[1]} takes no text. Send the number alone.")
        if begun_at < menu.shown_at + _SECONDS_TO_NOTICE:
            raise Refused("That was typed before the question came up, so it is no answer.")
        self._settle(Picked(int(found[1]) - 1, found[2] or ""))
        return True

    def lines(self) -> list[str]:
        if not self:
            return []
        menu, text = self._waiting[0], self._renderer.text
        lines = self._title_lines(menu)
        for index, choice in enumerate(menu.choices):
            mark, style = ("▸", "bold cyan") if index == self.selected else (" ", "")
            lines += text(choice, style, prefix=f"{mark} {index + 1}  ")
        keys = "Send a number, or press Shift+Tab to pick." if self.selected is None else ""
        more = f"{len(self._waiting) - 1} more waiting." if len(self._waiting) > 1 else ""
        keys = keys or "↑ ↓ move, Enter picks, Esc goes back."
        hints = [keys if menu.choices else "", menu.hint, more]
        return lines + text(" ".join(filter(None, hints)), "dim")

    def _title_lines(self, menu: _Menu) -> list[str]:
        """What does not fit the terminal would be cut, so a long title goes to the scrollback."""
        lines = self._renderer.text(menu.title, "bold yellow")
        if len(lines) <= _TITLE_LINES:
            return lines
        if not menu.is_printed:
            menu.is_printed = True
            self._write(lines)
        return [*lines[:2], *self._renderer.text("… The whole of it is printed above.", "bold red")]

    async def _wait(self, menu: _Menu) -> Picked | None:
        self._waiting.insert(0 if menu.is_browsing else len(self._waiting), menu)
        self.selected = (0 if menu.choices else None) if menu.is_browsing else self.selected
        self._redraw()
        try:
            return await menu.picked
        finally:
            was_shown = self._waiting[0] is menu
            self._waiting.remove(menu)
            if was_shown:
                self.selected = None
                for each in self._waiting:
                    each.shown_at = time.monotonic()
            self._redraw()

    def _settle(self, picked: Picked | None) -> None:
        if self and not self._waiting[0].picked.done():
            self._waiting[0].picked.set_result(picked)
