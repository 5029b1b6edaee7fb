"""A run from start to end. However it ends, it emits exactly one `run_ended`."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import replace
from typing import Any

from tandem.frozen import Frozen
from tandem.wording import well_formed
from tandem_tools.contract import ToolError

from .calls.toolbox import Toolbox, validate
from .deps import RunDeps
from .events import Emit, RunEnded, RunStarted
from .history.history import History, missing_results
from .history.read_ledger import ReadLedger
from .loop import Loop
from .messages import Assistant, Message, Reply, Request, System, User
from .ports import Ending, ModelError, RecordingFailed, Stop
from .reply import repair_calls
from .requester import ModelRequester

log = logging.getLogger(__name__)

_REQUEST = (
    "{why} Do no more work, and call no tool. Tell the user briefly what is done, what is not, and "
    "what is in the way. If you need something from them, ask."
)
_NO_SUMMARY = "The model gave no summary, so the work may be unfinished."


class Opening(Frozen):
    """What the model is told before the prompt."""

    messages: Sequence[Message]
    on_record: bool
    """The messages are the chat's history, just as the journal has it."""
    ledger: ReadLedger
    context: User = User("")
    """The prompt is added to this. It has the file and selection in focus, say, and the images."""
    secrets_read: tuple[str, ...] = ()
    """The secret files that `messages` quote, which any later answer may quote too."""
    follows_up: bool = False
    """The messages are those of finished runs."""
    system: System | None = None
    """The system prompt as it would be written now, which may differ from the first message."""
    reminder: str = ""
    """What the model must still know after compaction."""


Work = Callable[[], Coroutine[Any, Any, Ending]]
Settle = Callable[[Ending], Awaitable[RunEnded]]


class Run:
    def __init__(self, started: RunStarted, work: Work, settle: Settle, emit: Emit) -> None:
        self._started, self._start_work, self._settle, self._emit = started, work, settle, emit
        self._work: asyncio.Task[Ending] | None = None
        self._cancelled = False

    def cancel(self) -> None:
        """Stop at once. Only the first call counts, so that tidying up is never cut short."""
        if self._work and not self._cancelled:
            self._work.cancel()
        self._cancelled = True

    async def execute(self) -> RunEnded:
        self._emit(self._started)
        ending = await self._ending()
        try:
            ended = await self._settle(ending)
        except Exception as error:
            ended = RunEnded(self._started.chat, "error", f"{ending.text}\n\n{_explain(error)}")
        self._emit(ended)
        return ended

    async def _ending(self) -> Ending:
        work = self._work = asyncio.create_task(self._start_work())
        if self._cancelled:
            work.cancel()
        while not work.done():
            try:
                await asyncio.wait([work])
            except asyncio.CancelledError:
                self.cancel()
        if work.cancelled():
            return Ending("cancelled", "Cancelled.")
        if error := work.exception():
            return error.ending if isinstance(error, Stop) else Ending("error", _explain(error))
        return work.result()


async def run_with_middleware(deps: RunDeps, opening: Opening, prompt: str) -> Ending:
    try:
        async with deps.budget.timed():
            ending = await _run_loop(deps, opening, prompt)
    except Stop as stop:
        ending = stop.ending
    except ModelError as error:
        ending = Ending("error", str(error))
    except asyncio.CancelledError:
        ending = Ending("cancelled", "Cancelled.")
    ending = await deps.middleware.after_run(ending)
    return replace(ending, text=ending.text.strip() or f"({ending.reason})")


async def _run_loop(deps: RunDeps, opening: Opening, prompt: str) -> Ending:
    history = History(
        deps.recorder, opening.messages, opening.system, opening.reminder, deps.redact
    )
    loop = Loop(deps, history, opening.ledger)
    history.sources.update(opening.secrets_read)
    typed = prompt = well_formed(await deps.middleware.before_run(prompt))
    calls = loop.calls_for_prompt()
    if deps.expand_prompt:
        prompt = well_formed(await deps.expand_prompt(typed, calls.call))
    context = opening.context
    text = f"{well_formed(context.text)}\n\n{prompt}".lstrip()
    # The user's words outlast compaction and deny rules, so no file's text may be among them.
    said = (*context.said, typed if calls.sources else prompt)
    sources = tuple(sorted({*context.sources, *map(str, calls.sources)}))
    message = replace(context, text=text, said=said, sources=sources)
    await history.begin(message, on_record=opening.on_record)
    if opening.follows_up:
        await loop.requester.compact_if_cheaper()
    try:
        return Ending("done", await loop.run())
    except Stop as stop:
        if stop.ending.reason not in ("max_steps", "stuck"):
            raise
        return await summarize(stop.ending, deps, history, loop.requester)


async def compact_now(deps: RunDeps, opening: Opening, focus: str) -> None:
    """Between runs. Raises `ModelError` if the model writes no summary."""
    messages = [*opening.messages, *missing_results(opening.messages)]
    history = History(deps.recorder, messages, opening.system, opening.reminder, deps.redact)
    await Loop(deps, history, opening.ledger).requester.compact_now(deps.redact(focus))


def _explain(error: BaseException) -> str:
    if isinstance(error, RecordingFailed):
        return str(error)
    log.error("a run failed", exc_info=error)
    return f"Tandem failed: {type(error).__name__}: {error}"


async def summarize(
    ending: Ending, deps: RunDeps, history: History, requester: ModelRequester
) -> Ending:
    """The one closing request of a run that ran out of steps or got stuck."""
    question_tools = deps.toolbox.where(lambda traits: traits.asks_user)
    summary = ""
    try:
        await deps.budget.check()
        await history.append(User(_REQUEST.format(why=ending.text)))
        # All the tools stay on offer, since they come first in the provider's cache.
        request = Request(tuple(history.messages), deps.toolbox.specs)
        reply = await requester.ask_aside(replace(request, outlasts_pause=deps.has_pauses))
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
