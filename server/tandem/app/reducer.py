"""The one place where a chat's events become what is shown. No event costs more in a long chat."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, TypeVar, cast

from tandem.core import events
from tandem.core.events import AttemptResult, Event
from tandem.core.messages import Usage
from tandem.wording import listed

from . import events as chat_events
from .chat_state import (
    AttemptRow,
    AttemptsItem,
    ChatState,
    DecisionItem,
    EndingItem,
    Item,
    ItemChange,
    JobItem,
    Moment,
    NoticeItem,
    Offer,
    QuestionItem,
    SummaryItem,
    TextItem,
    Todo,
    ToolItem,
    UserItem,
    Verdict,
    rival_among,
)
from .events import Decided, JobEnded, JobListening, JobStarted, Reopened, StageChanged
from .present.status_lines import (
    KEEP_AS_VERIFY,
    TEST_AGAIN,
    activity,
    apply_with,
    brief,
    ending_facts,
    finding_line,
    not_applied,
    spending,
)
from .waiting import late_answer

T = TypeVar("T")
Level = Literal["info", "warning", "error"]
Stream = Literal["reply", "reasoning"]

_VERIFY = ToolItem("verify", "Verify", "", "execute")
_PROVE = ToolItem("prove", "Prove", "the tests, without the change", "execute")
_ENDING_LEVELS: dict[str, Level] = {"done": "info", "cancelled": "info", "error": "error"}


class Reducer:
    def __init__(self, chat: str) -> None:
        self.state = ChatState(chat)
        self._before: dict[int, Item | None] = {}
        """The items that the current event has changed, as they were."""
        self._step = self._tools_size = 0
        self._reply = ""
        """The model's latest, which a run's ending repeats."""
        self._usage_before_run = Usage()
        self._late_answers: set[str] = set()
        self._reversible: set[int] = set()
        self._missing: set[tuple[int, str]] = set()
        self._applied_attempts: set[tuple[int, int]] = set()
        self._stage = StageChanged((), None, ())
        self._offered_for: object = None

        # These are indexes of the items that may yet change.
        self._prompt = self._last_of_step = 0
        self._streams: dict[Stream, int] = {}
        self._calls: dict[tuple[str | None, str], int] = {}
        self._questions: dict[str, int] = {}
        self._decisions: dict[int, int] = {}
        self._stuck_undo: int | None = None
        self._attempts: dict[int, int] = {}
        """By the number of their run."""

    @property
    def is_replying(self) -> bool:
        return "reply" in self._streams

    def apply(self, event: Event) -> list[ItemChange]:
        """Returns the items that it changed, in their order."""
        if not event.parent:
            self._follow_run(event)
            self._follow_reply(event)
        self._follow_calls(event)
        self._follow_activity(event)
        self._follow_messages(event)
        self._follow_requests(event)
        self._follow_remarks(event)
        self._follow_attempts(event)
        self._follow_edits(event)
        self._renew_offers()
        before, self._before = self._before, {}
        return [ItemChange(at, before[at], self.state.items[at]) for at in sorted(before)]

    def end_reply(self) -> None:
        self._streams.clear()

    # Runs

    def _follow_run(self, event: Event) -> None:
        state = self.state
        match event:
            case events.RunStarted():
                self._start_run(event)
            case chat_events.Attached():
                self._update(self._prompt, images=event.images)
            case chat_events.ModeSet():
                state.mode = event.mode
            case events.TodosChanged():
                todos = cast(list[dict[str, Any]], event.items)
                state.todos = tuple(Todo(each["content"], each["status"]) for each in todos)
            case events.RunEnded():
                self._end_run(event)
            case Reopened():
                self._reopen(event)
            case _:
                pass

    def _start_run(self, started: events.RunStarted) -> None:
        state = self.state
        self._interrupt()
        if not state.unfinished:
            state.todos = ()
        state.state, state.activity, state.has_plan = "running", "Starting", False
        state.verdict = Verdict()
        self._reply, self._usage_before_run = "", state.usage
        if not started.review:
            for queued in state.queued:
                if not queued.held:
                    self._add(UserItem(queued.text, queued.images))
            state.queued = tuple(each for each in state.queued if each.held)
        state.runs += 1
        self._prompt = self._add(UserItem(started.prompt, moment=Moment(state.runs)))
        if state.runs - 1 in self._attempts:
            self._show_attempts(state.runs - 1)

    def _end_run(self, ended: events.RunEnded) -> None:
        state, is_done = self.state, ended.reason == "done"
        self._rest(unfinished=not is_done)
        if ended.attempts:
            self._rank_attempts(ended.attempts)
            self._set_usage(self._usage_before_run + ended.usage)  # the journal has only the best's
        reply = self._reply.strip()
        unsaid = ended.text.strip().removeprefix(reply).removesuffix(reply).strip()
        if is_done and unsaid:
            self._add(TextItem("reply", unsaid))
        if ended.conflicts:
            self._add(NoticeItem("warning", not_applied(ended.conflicts)))
        level = "warning" if ended.interrupted else _ENDING_LEVELS.get(ended.reason, "warning")
        why = "" if is_done else unsaid
        self._add(EndingItem(ended.reason, level, why, ending_facts(ended), ended.disk_diff))
        state.unstaged = ended.unstaged
        state.has_plan = is_done and state.mode == "plan"

    def _reopen(self, reopened: Reopened) -> None:
        state = self.state
        if not reopened.running:
            self._interrupt()
            if (index := self._calls.pop((None, _VERIFY.call), None)) is not None:
                self._update(index, status="unknown")  # the user ran it, between runs
        state.mode = reopened.mode
        state.has_plan = state.state == "idle" and not state.unfinished and state.mode == "plan"
        state.jobs = tuple(each for each in state.jobs if each.job in reopened.jobs)
        state.previews = tuple(each for each in state.previews if each.job in reopened.jobs)

    def _interrupt(self) -> None:
        """For a run whose end will never be reported."""
        if self.state.state != "idle":
            self._rest(unfinished=True)
            self._add(NoticeItem("warning", "The run was interrupted. Its edits are kept."))

    def _rest(self, *, unfinished: bool) -> None:
        state = self.state
        for index in self._calls.values():
            self._update(index, status="unknown")
        for asked in state.questions:
            if asked.wait or asked.of_attempt:
                self._update(self._questions.pop(asked.question), open=False)
        self._calls.clear()
        self.end_reply()
        self._step = 0
        state.approvals = state.questions = ()
        state.state, state.activity, state.unfinished = "idle", "", unfinished

    def _follow_activity(self, event: Event) -> None:
        state = self.state
        if isinstance(event, events.ModelCalled):
            state.model_calls += 1
            self._set_usage(state.usage + event.usage)
            if not event.parent:
                state.model, self._tools_size = event.model, event.tools_size
                state.context_tokens = event.usage.input_tokens + event.usage.output_tokens
        if state.state == "idle":
            return
        match event:
            case chat_events.Pausing() if state.state == "running":
                state.state = "pausing"
            case events.Paused():
                state.state = "paused"
            case chat_events.Resumed():
                state.state, state.activity = "running", "Working"
            case chat_events.ApprovalSettled() | events.Answered() if state.state == "running":
                waiting = [*state.approvals, *(each for each in state.questions if each.wait)]
                if len(waiting) == 1:  # it is this one
                    state.activity = "Working"
            case _:
                pass
        if isinstance(event, events.AttemptStarted):
            state.activity = "Comparing attempts"
        state.activity = activity(event) or state.activity

    def _set_usage(self, usage: Usage) -> None:
        self.state.usage, self.state.spending = usage, spending(usage)

    # Steps

    def _follow_reply(self, event: Event) -> None:
        match event:
            case events.StepStarted():
                self.end_reply()
                self._step += 1
                self._reply, self._last_of_step = "", 0
            case events.Text():
                self._reply = self._stream("reply", event.text)
            case events.Reasoning():
                self._stream("reasoning", event.text)
            case events.TextWithdrawn():
                for index in self._streams.values():
                    self._update(index, text="")
                self._reply = ""
                self.end_reply()
            case _:
                pass

    def _stream(self, kind: Stream, piece: str) -> str:
        """Returns the text so far."""
        if kind not in self._streams:
            self._streams[kind] = self._add_to_step(TextItem(kind, piece))
            if self._step:  # it may have said that the request is being tried again
                self.state.activity = activity(events.StepStarted(self._step)) or ""
            return piece
        text = self._item(self._streams[kind], TextItem).text + piece
        self._update(self._streams[kind], text=text)
        return text

    def _follow_calls(self, event: Event) -> None:
        match event:
            case events.ToolStarted():
                self._start_call(event, _tool_item(event))
            case events.ToolEnded():
                status = "denied" if event.denied else _status(event.ok)
                self._end_call(event, _tool_item(event), status, output=event.output, ms=event.ms)
            case events.VerifyStarted():
                self._start_call(event, replace(_VERIFY, title=event.command))
            case events.VerifyEnded():
                item = replace(_VERIFY, title=event.command)
                self._end_call(event, item, _status(event.ok), output=event.output)
            case events.ProofStarted():
                self._start_call(event, _PROVE)
            case events.ProofEnded():
                self._end_call(event, _PROVE, _status(event.proven is True), output=event.text)
            case _:
                pass

    def _start_call(self, event: Event, item: ToolItem) -> None:
        if event.parent:
            item = replace(item, nested=not event.of_attempt, attempt=event.of_attempt)
        else:
            self.end_reply()
        is_of_step = isinstance(event, events.ToolStarted | events.ToolEnded) and not item.attempt
        index = self._add_to_step(item) if is_of_step else self._add(item)
        self._calls[event.parent, item.call] = index

    def _end_call(self, event: Event, item: ToolItem, status: str, **result: object) -> None:
        if (event.parent, item.call) not in self._calls:  # an older Tandem did not record starts
            self._start_call(event, item)
        index = self._calls.pop((event.parent, item.call))
        self._update(index, status=status, **result)

    def _add_to_step(self, item: Item) -> int:
        """The step's moment moves to its newest item."""
        if not self._step:
            return self._add(item)
        if self._last_of_step:
            self._update(self._last_of_step, moment=None)
        self._last_of_step = self._add(replace(item, moment=Moment(self.state.runs, self._step)))
        return self._last_of_step

    # What passes between the user and the run

    def _follow_messages(self, event: Event) -> None:
        match event:
            case chat_events.Queued():
                self.state.queued += (event,)
            case chat_events.Unqueued():
                self._take_queued(event.text)
            case events.Steered():
                if queued := self._take_queued(event.text):
                    self._add(UserItem(queued.text, queued.images))
                elif not event.parent and event.text not in self._late_answers:
                    self._add(UserItem(event.text))
            case _:
                pass

    def _take_queued(self, text: str) -> chat_events.Queued | None:
        queued = next((each for each in self.state.queued if each.text == text), None)
        self.state.queued = tuple(each for each in self.state.queued if each is not queued)
        return queued

    def _follow_requests(self, event: Event) -> None:
        state = self.state
        match event:
            case chat_events.ApprovalRequested():
                state.approvals += (event,)
            case chat_events.ApprovalSettled():
                state.approvals = tuple(a for a in state.approvals if a.request != event.request)
            case chat_events.ReviewRequested():
                state.review = event
            case chat_events.ReviewSettled() if state.review:
                state.review = None if state.review.request == event.request else state.review
            case events.Asked():
                item = QuestionItem(event.question, event.text, event.options)
                self._questions[event.question] = self._add(item)
                if state.state != "idle":
                    state.questions += (event,)
            case events.Answered():
                state.questions = tuple(q for q in state.questions if q.question != event.question)
                if (index := self._questions.pop(event.question, None)) is not None:
                    self._update(index, open=False)
                    question = self._item(index, QuestionItem).text
                    self._late_answers.add(late_answer(event.question, question, event.text))
                self._add(UserItem(event.text))
            case _:
                pass

    def _follow_remarks(self, event: Event) -> None:
        state = self.state
        match event:
            case events.Notice():
                self._add(NoticeItem(event.level, event.text))
            case chat_events.Found(of_attempt=None):
                self._add(NoticeItem(event.severity, f"Finding {event.id}: {finding_line(event)}"))
            case events.ModelSwitched():
                text = f"Going on with {event.model}: {brief(event.why, 300)}"
                self._add(NoticeItem("warning", text))
            case events.Compacting(parent=None) if state.state == "idle":
                self._add(NoticeItem("info", "Summarizing the chat…"))
            case events.Compacted(parent=None):
                self._follow_compaction(event)
            case JobStarted(of_attempt=None):
                state.jobs += (event,)
                self._add(JobItem(event.job, event.command, f"Job {event.job} started", ok=True))
            case JobListening(of_attempt=None):
                state.previews += (event,)
                command = next((each.command for each in state.jobs if each.job == event.job), "")
                text = f"Job {event.job} serves {event.url} while it runs"
                self._add(JobItem(event.job, command, text, ok=True))
            case JobEnded(of_attempt=None):
                state.previews = tuple(each for each in state.previews if each.job != event.job)
                state.jobs = tuple(each for each in state.jobs if each.job != event.job)
                how = "was stopped" if event.code is None else f"ended with exit code {event.code}"
                text = f"Job {event.job} {how}"
                self._add(JobItem(event.job, event.command, text, ok=not event.code))
            case _:
                pass

    def _follow_compaction(self, event: events.Compacted) -> None:
        state, tools = self.state, self._tools_size
        share = (event.after + tools) / max(event.before + tools, 1)
        state.context_tokens = round(state.context_tokens * share)
        if event.summary:
            self._add(SummaryItem("Older messages were replaced by this summary", event.summary))
        else:
            self._add(NoticeItem("info", "Older messages were removed to make room."))
        if self._step:
            state.activity = activity(events.StepStarted(self._step)) or ""

    # Attempts

    def _follow_attempts(self, event: Event) -> None:
        match event:
            case events.AttemptStarted():
                self._put_row(AttemptRow(event.attempt, event.model, "Starting"))
            case events.AttemptEnded(result=result):
                self._put_row(AttemptRow(result.attempt, result.model, result=result))
            case chat_events.AttemptsRanked():
                self._rank_attempts(event.attempts)
            case Event(of_attempt=int(number)):
                doing = activity(replace(event, parent=None, of_attempt=None))
                row = next(
                    (each for each in self._rows(self.state.runs) if each.attempt == number), None
                )
                if row and doing:
                    self._put_row(replace(row, activity=doing))
            case _:
                pass

    def _rows(self, run: int) -> tuple[AttemptRow, ...]:
        return self._item(self._attempts[run], AttemptsItem).rows if run in self._attempts else ()

    def _put_row(self, row: AttemptRow) -> None:
        others = [each for each in self._rows(self.state.runs) if each.attempt != row.attempt]
        self._set_rows(sorted([*others, row], key=lambda each: each.attempt), ranked=False)

    def _rank_attempts(self, results: tuple[AttemptResult, ...]) -> None:
        rows = [AttemptRow(each.attempt, each.model, result=each) for each in results]
        self._set_rows(rows, ranked=True)
        self._show_attempts(self.state.runs)

    def _set_rows(self, rows: list[AttemptRow], *, ranked: bool) -> None:
        run = self.state.runs
        if run in self._attempts:
            self._update(self._attempts[run], rows=tuple(rows), ranked=ranked)
        else:
            index = self._add(AttemptsItem(run, tuple(rows), ranked))
            self._attempts[run] = self.state.attempts_at = index

    def _show_attempts(self, run: int) -> None:
        """Say of each attempt at that run whether it is applied, and where its edits are."""

        def review(chat: str) -> Offer | None:
            if chat != self.state.chat:
                return Offer("Review", "show", {"chat": chat})
            if run < self.state.runs:  # this chat's edits have moved on
                return Offer("Review", "rewind", {"chat": chat, "run": run + 1})
            return None

        rows = tuple(
            replace(
                row,
                applied=(run, row.attempt) in self._applied_attempts,
                review=row.result and review(row.result.chat),
            )
            for row in self._rows(run)
        )
        self._update(self._attempts[run], rows=rows)

    # The edits

    def _follow_edits(self, event: Event) -> None:
        state = self.state
        match event:
            case Decided(action, ok, text, files):
                index = self._add(DecisionItem(action, ok, text, tuple(files), event.decision))
                self._offer_way_on(event, index)
                if event.decision is not None:
                    self._decisions[event.decision] = index
                    self._offer_way_back(event.decision)
                if action in ("apply", "undo"):
                    state.unsaved = (*_without(state.unsaved, files), *event.unsaved)
                if action == "undo":
                    state.unstaged = _without(state.unstaged, files)
            case chat_events.Saved():
                state.unsaved = _without(state.unsaved, event.files)
            case StageChanged():
                self._follow_stage(event)
            case _:
                pass

    def _follow_stage(self, stage: StageChanged) -> None:
        self.state.staged, self._stage = stage.staged, stage
        self.state.verdict = Verdict(
            stage.verified, stage.proven, stage.proof, stage.verdict, stage.checked
        )
        was_reversible, self._reversible = self._reversible, set(stage.reversible)
        for decision in (was_reversible ^ self._reversible) & self._decisions.keys():
            self._offer_way_back(decision)
        were_missing, self._missing = self._missing, set(stage.missing)
        for decision in {each for each, _ in were_missing ^ self._missing} & self._decisions.keys():
            self._show_missing(decision)
        were_applied, self._applied_attempts = self._applied_attempts, set(stage.applied_attempts)
        for run in {run for run, _ in were_applied ^ self._applied_attempts}:
            if run in self._attempts:
                self._show_attempts(run)

    def _offer_way_on(self, event: Decided, index: int) -> None:
        """An undo that met a conflict can be staged, until the next decision."""
        if self._stuck_undo is not None:
            self._update(self._stuck_undo, way_on=None)
        self._stuck_undo = index if event.action == "undo" and event.conflicts else None
        if self._stuck_undo is not None:
            which = {"chat": self.state.chat, "decision": event.undoing, "paths": event.conflicts}
            self._update(index, way_on=Offer("Stage the undo", "undo", which | {"stage": True}))

    def _show_missing(self, decision: int) -> None:
        names = sorted(name for each, name in self._missing if each == decision)
        since = f"Since taken back in {listed(names, 5)}." if names else ""
        offer = Offer("Restore", "restore", {"chat": self.state.chat, "decision": decision})
        self._update(self._decisions[decision], since=since, way_on=offer if names else None)

    def _offer_way_back(self, decision: int) -> None:
        index, offer = self._decisions[decision], None
        if decision in self._reversible:
            command = "undo" if self._item(index, DecisionItem).action == "apply" else "restore"
            arguments = {"chat": self.state.chat, "decision": decision}
            offer = Offer(command.capitalize(), command, arguments)
        self._update(index, take_back=offer)

    # What the user can do

    def _renew_offers(self) -> None:
        state = self.state
        rival = rival_among(self._rows(self.state.runs), state.chat)
        situation = state.state, state.unfinished, state.has_plan, bool(state.staged), rival
        stage = self._stage
        if (situation, stage) == self._offered_for:
            return
        self._offered_for, chat = (situation, stage), {"chat": state.chat}
        offers = [Offer(*each, chat) for each in self._offers(rival)]
        if stage.packages and any(each.command == "apply" for each in offers):
            offers.insert(-1, Offer(apply_with(stage.packages), "apply", chat | {"packages": True}))
        if state.state == "idle" and state.staged and stage.checked:
            offers.append(Offer(KEEP_AS_VERIFY, "verify", chat | {"keep": True}))
        elif state.state == "idle" and state.staged and stage.can_verify and not stage.verified:
            offers.append(Offer(TEST_AGAIN, "verify", chat))
        state.offers = tuple(offers)

    def _offers(self, rival: AttemptRow | None) -> Iterator[tuple[str, str]]:
        state = self.state
        if state.state != "idle":
            yield ("Pause", "pause") if state.state == "running" else ("Resume", "resume")
            yield "Stop", "cancel"
            return
        if state.unfinished:
            yield "Resume", "resume"
        if state.has_plan:
            yield "Carry it out", "proceed"
        if state.staged:
            yield (f"Replace attempt {rival.attempt}", "swap") if rival else ("Apply", "apply")
            yield "Discard", "discard"

    # Items

    def _item(self, index: int, kind: type[T]) -> T:
        item = self.state.items[index]
        assert isinstance(item, kind)
        return item

    def _add(self, item: Item) -> int:
        index = len(self.state.items)
        self.state.items.append(item)
        self._before[index] = None
        return index

    def _update(self, index: int, **values: Any) -> None:
        old = self.state.items[index]
        self._before.setdefault(index, old)
        self.state.items[index] = replace(old, **values)


def _status(ok: bool) -> str:
    return "ok" if ok else "failed"


def _tool_item(event: events.ToolStarted | events.ToolEnded) -> ToolItem:
    return ToolItem(event.call, event.tool, event.title, event.kind, event.paths)


def _without(names: tuple[str, ...], gone: list[str] | tuple[str, ...]) -> tuple[str, ...]:
    dropped = set(gone)
    return tuple(name for name in names if name not in dropped)
