"""The code actions for a chat: what it leaves to the user, and all that its page offers."""

from collections.abc import Iterator

from lsprotocol import types

from tandem.app.chat_state import ChatState, QuestionItem
from tandem.app.log import Update
from tandem.app.present.status_lines import attempt_line, brief
from tandem.app.session import ChatSession
from tandem.core.events import RunStarted
from tandem.wording import counted

from ..code_actions import Pin, offer
from .editor import EditorServices
from .review_hints import RESTORE

_ATTEMPTS = 3
_RUNS, _STEPS, _CHATS = 3, 3, 5


class ChoiceActions:
    """Offers a question's options, a plan and the running jobs, in every open file."""

    def __init__(self, services: EditorServices, session: ChatSession) -> None:
        self._services, self._session = services, session
        self._question: QuestionItem | None = None
        """The latest that has options, until it is closed or the next run starts."""
        self._pinned_for: object = None, False, (), ()

    def follow(self, update: Update) -> None:
        if isinstance(update.event, RunStarted):
            self._question = None
        for change in update.changes:
            if not (isinstance(item := change.new, QuestionItem) and item.options):
                continue
            if item.open:
                self._question = item
            elif self._question and self._question.question == item.question:
                self._question = None
        state = self._session.log.state
        now = self._question, state.has_plan, state.jobs, state.previews
        if now != self._pinned_for:
            self._pinned_for = now
            self._services.pinned.pin(f"choices {self._session.id}", *self._pins())

    def remove(self) -> None:
        self._services.pinned.pin(f"choices {self._session.id}")

    def _pins(self) -> Iterator[Pin]:
        chat, state = self._session.id, self._session.log.state
        if state.has_plan:
            yield Pin([offer("carry out the plan", "proceed", chat=chat)], urgent=True)
        if asked := self._question:
            arguments = {"chat": chat, "question": asked.question}
            answers = [
                offer(f"answer {number}: {brief(option, 60)}", "answer", text=option, **arguments)
                for number, option in enumerate(asked.options, 1)
            ]
            yield Pin(answers, urgent=True)
        for each in state.previews:
            yield Pin([offer(f"open {each.url}", "show", chat=chat, url=each.url)])
        for each in state.jobs:
            title = f"stop job {each.job}: {brief(each.command, 40)}"
            yield Pin([offer(title, "stop", chat=chat, job=each.job)])


async def page_actions(
    services: EditorServices, session: ChatSession, uri: str
) -> list[types.Command]:
    chat, offers = session.id, list[types.Command]()
    if session.state == "idle":
        state = await session.read_state()
        offers += [
            offer("send, and ask for a plan", "send", chat=chat, mode="plan"),
            offer(f"send to {_ATTEMPTS} attempts", "send", chat=chat, attempts=_ATTEMPTS),
            *_rewinds(state),
        ]
        offers += [
            offer(f"open attempt {brief(attempt_line(each), 70)}", "show", chat=each.chat)
            for row in state.latest_attempts()
            if (each := row.result) and each.chat != chat
        ]
        if await session.edits.can_restore():
            offers.append(offer(RESTORE, "restore", chat=chat, wait=False))
    offers += [
        offer(f"show job {job.job}: {brief(job.command, 40)}", "show", chat=chat, job=job.job)
        for job in session.jobs
    ]
    offers.append(offer("start a new chat", "new", uri=uri))
    others = [
        each
        for each in await services.engine.summaries(session.root, 4 * _CHATS)
        if each.chat != chat and not each.attempt_of
    ]
    for each in others[:_CHATS]:
        services.pinned.name_chat(each.chat, each.title)
        staged = f" ({each.staged} staged)" if each.staged else ""
        offers.append(offer(f"go to the chat{staged}", "show", chat=each.chat))
    return offers


def comment_actions(session: ChatSession, typed: int) -> list[types.Command]:
    count = typed + sum(bool(each.path) for each in session.log.state.queued)
    return [offer(f"send {counted(count, 'comment')}", "send", chat=session.id)] if count else []


def _rewinds(state: ChatState) -> Iterator[types.Command]:
    """The latest moments. `tandem.rewind` takes any other."""
    moments = state.moments()[::-1]
    runs = [(moment.run, words) for moment, words in moments if moment.step is None]
    steps = [
        (moment, words) for moment, words in moments if moment.step and moment.run == state.runs
    ]
    for moment, words in steps[1 : _STEPS + 1]:  # the last step is where the chat is now
        title = f"rewind to after step {moment.step} ({brief(words, 30)})"
        yield offer(title, "rewind", chat=state.chat, run=moment.run, step=moment.step)
    for run, prompt in runs[:_RUNS]:
        title = f"rewind to before run {run} ({brief(prompt, 30)})"
        yield offer(title, "rewind", chat=state.chat, run=run)
