"""Classifies a reply, and gives the model a few more tries after a malformed one."""

from tandem.frozen import Frozen
from tandem.wording import well_formed

from ..calls.toolbox import Toolbox
from ..ending import Stop
from ..messages import Reply
from .printed_calls import is_printed_call
from .stream_filter import is_marker

NUDGES = 3
MOST_ALLOWANCE = 4
FILTERED = "The provider's filter ended the reply"

_EMPTY = "Your reply was empty. Go on with the task, or give your final answer."
_PRINTED = "That call was printed as text, so it did not run. Make a real tool call."
_CUT_OFF = "Your reply was cut off, so none of its calls ran. Send smaller calls."
_ENDED_EARLY = "The provider ended your reply early ({}), so none of its calls ran. Go on."


class Act(Frozen):
    """Run the reply's calls."""

    remark: str


class Answer(Frozen):
    text: str


class Again(Frozen):
    """Ask again, keeping `said` in the history and adding `nudge`, if there are any."""

    nudge: str = ""
    said: str = ""


class CutOff(Frozen):
    """The reply is unfinished, and asking again would not help."""

    said: str
    why: str


class ReplyClassifier:
    def __init__(self, toolbox: Toolbox, *, answers_in_json: bool) -> None:
        self._toolbox = toolbox
        self._answers_in_json = answers_in_json
        self._nudges = 0
        self._earlier_answer = ""
        self.allowance = 1

    def read(self, reply: Reply) -> Act | Answer | Again | CutOff:
        text = well_formed(reply.text).strip()
        earlier, self._earlier_answer = self._earlier_answer, ""
        if reply.finish != "stop":
            return self._cut_off(reply, text)
        if reply.fault:
            return self._nudge(reply.fault, text, "kept breaking the reply format")
        if reply.calls:
            remark = "" if is_marker(text) else text
            if all(self._toolbox.traits(call.tool).housekeeping for call in reply.calls):
                self._earlier_answer = remark or earlier
            self._nudges, self.allowance = 0, 1
            return Act(remark)
        if not text and not earlier:
            return self._nudge(_EMPTY, "", "kept sending empty replies")
        if not self._answers_in_json and is_printed_call(text, [t.name for t in self._toolbox]):
            return self._nudge(_PRINTED, text, "kept printing calls as text")
        self._nudges, self.allowance = 0, 1
        return Answer(text or earlier)

    def _cut_off(self, reply: Reply, text: str) -> Again | CutOff:
        if reply.finish == "content_filter":
            why = f" ({reply.stop_reason})" if reply.stop_reason else ""
            return CutOff(text, f"{FILTERED}{why}.")
        if reply.finish == "other":
            self._nudges += 1
            if self._nudges > NUDGES:
                return CutOff(text, f"The provider ended the reply early: {reply.stop_reason}.")
            return Again(_ENDED_EARLY.format(reply.stop_reason), text)
        if (reply.calls or not text) and self.allowance < MOST_ALLOWANCE:
            self.allowance *= 2
            return Again(_CUT_OFF if reply.calls else "")
        return CutOff(text, "The reply hit the limit on output.")

    def _nudge(self, nudge: str, said: str, complaint: str) -> Again:
        self._nudges += 1
        if self._nudges > NUDGES:
            raise Stop("stuck", f"Stopped, because the model {complaint}.")
        return Again(nudge, said)
