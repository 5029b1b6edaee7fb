"""The one closing request of a run that ran out of steps or got stuck."""

import logging
from dataclasses import replace

from tandem.wording import well_formed
from tandem_tools.contract import ToolError

from .calls.toolbox import Toolbox, validate
from .deps import RunDeps
from .ending import Ending
from .events import Event, Text, TextWithdrawn
from .history.history import History
from .messages import Assistant, Reply, Request, User
from .ports import RecordingFailed
from .replies.repair import repair_calls
from .replies.request import ModelRequester

log = logging.getLogger(__name__)

_REQUEST = (
    "{why} Do no more work. Tell the user briefly what is done, what is not, and what is in the "
    "way. If you need something from them, ask."
)
_NO_SUMMARY = "The model gave no summary, so the work may be unfinished."


async def summarize(
    ending: Ending, deps: RunDeps, history: History, requester: ModelRequester
) -> Ending:
    question_tools = deps.toolbox.where(lambda traits: traits.asks_user)

    def emit_except_text(event: Event) -> None:
        if not isinstance(event, Text | TextWithdrawn):
            deps.emit(event)

    summary = ""
    try:
        deps.budget.check()
        await history.append(User(_REQUEST.format(why=ending.text)))
        reply = await requester.ask(
            Request(tuple(history.messages), question_tools.specs), emit_except_text
        )
        if reply.finish == "stop" and not reply.fault:
            summary = "\n\n".join(
                [well_formed(reply.text), *_questions(reply, question_tools)]
            ).strip()
    except RecordingFailed:
        raise
    except Exception:
        log.info("no closing summary", exc_info=True)
    if summary:
        await history.append(Assistant(summary))
    return replace(ending, text=f"{ending.text}\n\n{summary or _NO_SUMMARY}")


def _questions(reply: Reply, question_tools: Toolbox) -> list[str]:
    """Nothing runs any more: a question becomes text, and the next prompt answers it."""
    questions: list[str] = []
    for repaired in repair_calls(reply.calls, ()):
        try:
            tool = question_tools.find(repaired.call.tool)
            questions.append(tool.title(validate(tool, repaired.arguments)))
        except ToolError:
            continue
    return questions
