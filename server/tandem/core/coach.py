"""Decides what a reply amounts to, and gives a model that fumbles a few more tries."""

import re
from dataclasses import dataclass

from .ending import Stop
from .messages import Reply
from .narrator import is_marker
from .repair import well_formed
from .toolbox import Toolbox

NUDGES = 3
MOST_ALLOWANCE = 4

_EMPTY = "Your reply was empty. Go on with the task, or give your final answer."
_PRINTED = "That call was printed as text, so it did not run. Make a real tool call."
_CUT_OFF = "Your reply was cut off, so none of its calls ran. Send smaller calls."


@dataclass(frozen=True)
class Act:
    """Run the reply's calls."""

    remark: str


@dataclass(frozen=True)
class Answer:
    text: str


@dataclass(frozen=True)
class Again:
    """Ask again, keeping `said` in the history and adding `nudge`, if there are any."""

    nudge: str = ""
    said: str = ""


class Coach:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._printed_call = _printed_call_pattern(toolbox)
        self._nudges = 0
        self._standing_answer = ""
        self.allowance = 1

    def read(self, reply: Reply) -> Act | Answer | Again:
        text = well_formed(reply.text).strip()
        standing, self._standing_answer = self._standing_answer, ""
        if reply.finish != "stop":
            return self._cut_off(reply, text)
        if reply.fault:
            return self._nudge(reply.fault, text, "kept breaking the reply format")
        if reply.calls:
            remark = "" if is_marker(text) else text
            if all(self._toolbox.traits(call.tool).housekeeping for call in reply.calls):
                self._standing_answer = remark or standing
            self._nudges, self.allowance = 0, 1
            return Act(remark)
        if not text and not standing:
            return self._nudge(_EMPTY, "", "kept sending empty replies")
        if self._printed_call.search(text):
            return self._nudge(_PRINTED, text, "kept printing calls as text")
        self._nudges, self.allowance = 0, 1
        return Answer(text or standing)

    def _cut_off(self, reply: Reply, text: str) -> Again:
        if reply.finish == "content_filter":
            raise Stop("incomplete", f"{text}\n\n[The provider's filter ended the reply.]".strip())
        if (reply.calls or not text) and self.allowance < MOST_ALLOWANCE:
            self.allowance *= 2
            return Again(_CUT_OFF if reply.calls else "")
        raise Stop("incomplete", f"{text}\n\n[The reply hit the limit on output.]".strip())

    def _nudge(self, nudge: str, said: str, complaint: str) -> Again:
        self._nudges += 1
        if self._nudges > NUDGES:
            raise Stop("stuck", f"Stopped, because the model {complaint}.")
        return Again(nudge, said)


def _printed_call_pattern(toolbox: Toolbox) -> re.Pattern[str]:
    """Matches a reply that ends in a call, but not prose that only mentions one."""
    name = f"(?:{'|'.join(re.escape(tool.name) for tool in toolbox)})"
    start, fence = r"(?:^|\n)[ \t]*", r"\s*(?:```)?\s*\Z"
    forms = [
        r"<(?:tool_call|function_calls)>\s*(?:[{\[<]|" + name + ")",
        r"<\|(?:tool_call|python_tag)[^|]*\|>|\[TOOL_CALLS\]",
        r"<(?:function=|invoke name=\")" + name,
        start + r"\[?\s*\{[^\0]{0,120}?\"(?:name|tool)\"\s*:\s*\"" + name + r"\".*[}\]]" + fence,
        r"\A(?:```\w*\s*)?" + name + r"\(\s*(?:\w+\s*=|[{\"']).*\)" + fence,
    ]
    return re.compile("|".join(forms), re.DOTALL)
