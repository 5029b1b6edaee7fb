"""Telling a user who looks elsewhere that a run has ended or needs them: bell, notice and title."""

import os
from base64 import b64encode
from collections.abc import Callable, Mapping

from tandem.app.chat_state import ChatState
from tandem.app.present.status_lines import brief

from .output import printable

_BELL = "\a"
_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"
_WORKING, _ASKING, _IDLE = "working", "needs you", ""

# These variables reach a shell inside tmux too, where TERM_PROGRAM is tmux's own.
_TAKE_OSC_9 = ("ITERM_SESSION_ID", "KITTY_WINDOW_ID", "WEZTERM_PANE", "GHOSTTY_RESOURCES_DIR")
_TAKE_OSC_777 = ("foot", "rxvt")


class Alerts:
    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self._phase, self._title = _IDLE, ""
        self._waiting: set[str] = set()

    def follow(self, state: ChatState, name: str) -> None:
        """`name` is the chat's."""
        waiting = {each.request for each in state.approvals}
        waiting |= {each.question for each in state.questions}
        phase = _IDLE if state.state == "idle" else _ASKING if waiting else _WORKING
        name = brief(printable(name), 60)
        if waiting - self._waiting:
            self._ring(f"Tandem needs you: {name}")
        elif phase == _IDLE and self._phase != _IDLE:
            self._ring(f"Tandem has finished: {name}")
        self._phase, self._waiting = phase, waiting
        title = " · ".join(filter(None, ["Tandem", phase, name]))
        if title != self._title:
            self._write(f"{'' if self._title else _SAVE_TITLE}\x1b]2;{title}\x1b\\")
            self._title = title

    def close(self) -> None:
        if self._title:
            self._write(f"\x1b]2;\x1b\\{_RESTORE_TITLE}")
        self._phase, self._title = _IDLE, ""

    def _ring(self, text: str) -> None:
        self._write(notification(text, os.environ) + _BELL)


def notification(text: str, environ: Mapping[str, str]) -> str:
    """Nothing for a terminal that is not known to take one, since some would print it."""
    if any(name in environ for name in _TAKE_OSC_9) or environ.get("LC_TERMINAL") == "iTerm2":
        return _past_tmux(f"\x1b]9;{text}\a", environ)
    if environ.get("TERM", "").startswith(_TAKE_OSC_777):
        return f"\x1b]777;notify;Tandem;{text}\a"
    return ""


def to_clipboard(text: str) -> str:
    """The sequence that asks the terminal to copy a text, which works over SSH too."""
    sequence = f"\x1b]52;c;{b64encode(text.encode(errors='replace')).decode()}\a"
    return sequence + (_past_tmux(sequence, os.environ) if "TMUX" in os.environ else "")


def _past_tmux(sequence: str, environ: Mapping[str, str]) -> str:
    doubled = sequence.replace("\x1b", "\x1b\x1b")
    return f"\x1bPtmux;{doubled}\x1b\\" if "TMUX" in environ else sequence
