"""Many local models open their reply with `<think>…</think>`. That is reasoning, not the answer."""

import re
from dataclasses import replace
from typing import Literal

from tandem.core.messages import Native, Reply

from .assembly import Progress
from .json_values import as_object

_OPEN, _CLOSE = "<think>", "</think>"
_WITH_TAGS = re.compile(rf"\s*{_OPEN}.*?({_CLOSE}\s*|\Z)", re.DOTALL)
# Some chat templates write the opening tag themselves. Then the closing one has a line of its own.
_WITHOUT_OPENING = re.compile(rf"((?:(?!{_OPEN}|```).)*?)\n{_CLOSE}(\n\s*|\Z)", re.DOTALL)


class ThinkTags:
    """Sorts a stream of text into reasoning and answer. A tag may be split between pieces."""

    def __init__(self) -> None:
        self._state: Literal["start", "thinking", "after", "answer"] = "start"
        self._held = ""

    def sort(self, progress: Progress) -> Progress:
        if self._state == "answer":
            return progress
        text, reasoning, self._held = self._held + progress.text, progress.reasoning, ""
        if self._state == "start":
            opening = text.lstrip()
            if opening.startswith(_OPEN):
                self._state, text = "thinking", opening.removeprefix(_OPEN)
            elif _OPEN.startswith(opening):
                self._held, text = text, ""
            else:
                self._state = "answer"
        if self._state == "thinking":
            thought, closed, text = text.partition(_CLOSE)
            if closed:
                self._state = "after"
            elif (tag := thought.rfind("<")) >= 0 and _CLOSE.startswith(thought[tag:]):
                thought, self._held = thought[:tag], thought[tag:]
            reasoning += thought
        if self._state == "after" and (text := text.lstrip()):
            self._state = "answer"
        return Progress(text, reasoning)

    def finish(self, reply: Reply) -> tuple[Reply, Progress]:
        """The reply without its tagged text, which the model gets back; and the rest to show."""
        last = Progress(self._held) if self._state == "start" else Progress("", self._held)
        tagged = _WITH_TAGS.match(reply.text)
        if not tagged and _CLOSE in reply.text and (tagged := _WITHOUT_OPENING.match(reply.text)):
            last = Progress(reply.text[tagged.end() :], tagged[1], withdraws_text=True)
        if not tagged:
            return reply, last
        data = as_object(reply.native and reply.native.data) | {"tagged": tagged[0]}
        answer = reply.text[tagged.end() :]
        return replace(reply, text=answer, native=Native(reply.model, data)), last
