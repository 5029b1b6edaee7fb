"""Decides which of a model's streamed text the user is shown."""

import re

from tandem.wording import well_formed

from ..events import Emit, Event, Text, TextWithdrawn
from ..messages import Reply

_MARKER = re.compile(r"\s*\[[\w .:-]{1,40}\]\s*")
_MARKER_SO_FAR = re.compile(r"\s*(\[[\w .:-]{0,40}(\]\s*)?)?")


def is_marker(text: str) -> bool:
    """Some chat templates leak a bare `[TOOL_CALLS]` or the like beside a call."""
    return bool(_MARKER.fullmatch(text))


class StreamFilter:
    """Holds text back while it could still be a marker or a repeat of the last remark."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._last_remark = ""
        self._held: str | None = ""

    def on_event(self, event: Event) -> None:
        if isinstance(event, TextWithdrawn):
            self._held = ""
        if not isinstance(event, Text):
            self._emit(event)
        elif self._held is None:
            self._emit(Text(well_formed(event.text)))
        else:
            self._held += event.text
            repeating = self._last_remark.startswith(self._held.strip())
            if not repeating and not _MARKER_SO_FAR.fullmatch(self._held):
                self._release()

    def finish(self, reply: Reply) -> None:
        remark = reply.text.strip()
        if not (reply.calls and (remark == self._last_remark or is_marker(remark))):
            self._release()
            self._last_remark = remark or self._last_remark
        self._held = ""

    def _release(self) -> None:
        if self._held and self._held.strip():
            self._emit(Text(well_formed(self._held)))
        self._held = None
