"""Reads a reply of the model: as calls, as an answer, or as malformed."""

import json
import re
from collections.abc import Container, Iterable, Sequence
from typing import Any, cast

from tandem.frozen import Frozen
from tandem.wording import well_formed
from tandem_tools.contract import Json

from .calls.toolbox import Toolbox
from .events import Emit, Event, Text, TextWithdrawn
from .messages import Call, Reply
from .ports import Stop

NUDGES = 3
MOST_ALLOWANCE = 4

_EMPTY = "Your reply was empty. Go on with the task, or give your final answer."
_PRINTED = "That call was printed as text, so it did not run. Make a real tool call."
_CUT_OFF = "Your reply was cut off, so none of its calls ran. Send smaller calls."
_ENDED_EARLY = "The provider ended your reply early ({}), so none of its calls ran. Go on."

_MARKER = re.compile(r"\s*\[[\w .:-]{1,40}\]\s*")
_MARKER_SO_FAR = re.compile(r"\s*(\[[\w .:-]{0,40}(\]\s*)?)?")

_VALID_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_INVALID_IN_NAME = re.compile(r"[^\w-]", re.ASCII)

_INLINE_CODE = re.compile(r"(?<=[ (])`[^`\n]+`")
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.MULTILINE)
_LINE_START = r"(?:^|\n)[ \t]*"
_SHORT_REMARK = r"\s*[^\n]{0,80}\s*\Z"
_JSON_CALL = (
    r"\[?\s*\{{[^\0]{{0,120}}?\"(?:name|tool)\"\s*:\s*\"{name}\"\s*,"
    r"\s*\"(?:arguments|args|parameters|input)\"\s*:.*\}}\]?"
)
_TAIL = 20_000
"""How much of a reply's end is looked at for the forms that need a search."""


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
    filtered: bool = False


class ReplyClassifier:
    """Classifies a reply, and gives the model a few more tries after a malformed one."""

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
            return CutOff(text, f"The provider's filter ended the reply{why}.", filtered=True)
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


def is_marker(text: str) -> bool:
    """Some chat templates leak a bare `[TOOL_CALLS]` or the like beside a call."""
    return bool(_MARKER.fullmatch(text))


class StreamFilter:
    """Decides which of a model's streamed text the user is shown.

    Holds text back while it could still be a marker or a repeat of the last remark.
    """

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


class RepairedCall(Frozen):
    call: Call
    """Fit for the history, whatever the model sent."""
    arguments: Json
    fault: str | None = None
    """Why it cannot run."""


def repair_calls(calls: Iterable[Call], used_ids: Container[str]) -> list[RepairedCall]:
    """Repairs malformed tool calls, so that the history stays valid."""
    repaired: list[RepairedCall] = []
    taken: set[str] = set()
    for call in calls:
        call_id, serial = call.id, len(taken)
        while not _VALID_ID.fullmatch(call_id) or call_id in used_ids or call_id in taken:
            serial += 1
            call_id = f"call{serial:05}"  # nine letters and digits, as the strictest provider wants
        taken.add(call_id)
        tool = _INVALID_IN_NAME.sub("_", call.tool.strip())[:64] or "unnamed"
        text, arguments, fault = _repair_arguments(call.arguments)
        repaired.append(RepairedCall(Call(call_id, tool, text), arguments, fault))
    return repaired


def _repair_arguments(raw: str) -> tuple[str, Json, str | None]:
    try:
        value = _decode(raw)
        if isinstance(value, str):  # encoded twice
            value = _decode(value)
        text = well_formed(json.dumps(value, ensure_ascii=False, allow_nan=False))
    except (ValueError, RecursionError) as error:
        return "{}", {}, f"The arguments are not valid JSON ({error}). Send the call again."
    if not isinstance(value, dict):
        return "{}", {}, "The arguments must be a JSON object. Send the call again."
    return text, cast(Json, json.loads(text)), None


def _decode(text: str) -> Any:
    value = json.loads(text, strict=False) if text.strip() else None
    return {} if value is None else value


def is_printed_call(text: str, tools: Sequence[str]) -> bool:
    """Tells a call that a model printed as text from an answer that only mentions one."""
    name = f"(?:{'|'.join(map(re.escape, tools))})"
    text = _FENCE.sub("", _INLINE_CODE.sub("", text)).strip()
    anywhere = [
        r"<(?:tool_call|function_calls)>\s*(?:[{\[<]|" + name + ")",
        r"<\|(?:tool_call|python_tag)[^|]*\|>|\[TOOL_CALLS\]",
        r"<(?:function=|invoke name=\")" + name,
        r"\A" + _JSON_CALL.format(name=r"[\w.-]+") + r"\Z",
    ]
    at_the_end = [
        _LINE_START + _JSON_CALL.format(name=name) + _SHORT_REMARK,
        _LINE_START + name + r"\(\s*(?:\w+\s*=|[{\"']).*\)\Z",
    ]
    return any(
        re.search(form, searched, re.DOTALL)
        for forms, searched in ((anywhere, text), (at_the_end, text[-_TAIL:]))
        for form in forms
    )
