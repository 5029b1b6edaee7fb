"""Several copies of a chat work on one prompt, and the best one becomes the chat's own run."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count, cycle
from typing import Any, NoReturn, Protocol

from tandem.config.settings import Settings
from tandem.core import events
from tandem.core.deps import Steering
from tandem.core.messages import Reply, Request
from tandem.core.middleware import CallModel, CallTool, Middleware
from tandem.core.ports import Ending, Proposal, RecordingFailed
from tandem.errors import Refused
from tandem.journal.chat import Chat
from tandem.journal.database import Statement
from tandem.journal.forks import adopt_run, fork_attempt
from tandem.journal.questions_and_queue import Mailbox, Question
from tandem.policy.authorizer import Approval, Approver, Denial
from tandem.sandbox import fs
from tandem.sandbox.shell import ChatShell
from tandem.workspace.merge.git_patch import line_counts
from tandem.workspace.snapshots import contents_digest, fingerprint
from tandem.workspace.stage import Stage
from tandem_tools.contract import Result

from .chat_folders import copy_of, inherit, remove_copy, remove_temporary_files
from .events import AttemptsRanked
from .jobs import ChatJobs
from .log import store
from .middleware.verify import altered_tests, staged_tests
from .project import model_options
from .resources import ChatResources
from .run.context import RunContext
from .run.preflight import settings_to_record
from .waiting import Questions

_WEAK_RANKING = "Without `verify` the ranking is weak: the smallest finished change comes first."
_WITH_CALL = (events.ToolStarted, events.ToolEnded)
_WITH_QUESTION = (events.Asked, events.Answered)


class StartedRun(Protocol):
    ended: asyncio.Task[events.RunEnded]

    def cancel(self) -> None: ...


StartRun = Callable[[RunContext, ExitStack], StartedRun]


class Attempt:
    def __init__(
        self, number: int, model: str, chat: Chat, steering: Steering, parent: RunContext
    ) -> None:
        self.number, self.model, self.chat, self.steering = number, model, chat, steering
        self.questions = Questions(Mailbox(chat), self._emit, parent.questions.patience)
        shell = ChatShell(parent.project.user_paths.for_sandbox(chat.id), _no_view_after_the_run)
        jobs = ChatJobs(chat, self._emit, is_idle=lambda: False)
        self.resources = ChatResources(chat, parent.project, shell, jobs, parent.resources.output)
        self.ended = events.RunEnded(chat.id, "cancelled", "Cancelled.")
        self.run_id = 0
        self._parent = parent
        self._context: RunContext | None = None
        self._run: StartedRun | None = None
        self._is_cancelled = False
        self._changed_lines = 0
        self._made_edits = self._alters_tests = False
        self._verified_contents: str | None = None

    @property
    def rank(self) -> tuple[int, ...]:
        """Lower is better. Doing nothing is the smallest change, but solves nothing."""
        ended = self.ended
        faults = not ended.proven, not ended.verified, ended.reason != "done"
        return *faults, not self._made_edits, self._alters_tests, self._changed_lines

    @property
    def result(self) -> events.AttemptResult:
        ended = self.ended
        return events.AttemptResult(
            self.chat.id,
            self.model,
            ended.reason,
            ended.verified,
            ended.proven,
            ended.changed,
            self.number,
            ended.proof,
        )

    def cancel(self) -> None:
        self._is_cancelled = True
        if self._run:
            self._run.cancel()

    async def run(self, start: StartRun, turns: asyncio.Lock | None) -> None:
        """With `turns`, it works only while it holds that lock."""
        turn = turns and Turn(turns, lambda: self.resources.shell.is_busy)
        self._parent.emit(events.AttemptStarted(self.number, self.model))
        try:
            if turn:
                await turn.take()
            await self._work(start, await self._begin(turn), takes_turns=bool(turn))
        finally:
            await self.resources.close()
            if turn:
                turn.release()
        folder_of = self._parent.project.user_paths.for_chat
        with suppress(OSError):  # its long output is in the parent's folder
            await asyncio.to_thread(
                inherit, folder_of(self.chat.id), folder_of(self._parent.chat.id)
            )
        self._parent.emit(events.AttemptEnded(self.result))

    async def renew_verification(self) -> None:
        """Other attempts have had their edits on the disk since, which changed files' times."""
        view = self._context and self._context.view
        if view and self._verified_contents:
            stamp = await fingerprint(view)
            if await contents_digest(view) == self._verified_contents:
                await self.chat.renew_verified(stamp.serialized())

    async def _begin(self, turn: "Turn | None") -> RunContext:
        parent, chat = self._parent, self.chat
        config = replace(parent.config, settings=_own_settings(parent.settings, self.model))
        middleware = [*filter(None, [turn]), *parent.request.middleware]
        self.run_id = await chat.begin_run(
            parent.request.prompt, settings_to_record(parent.request, config)
        )
        self._context = replace(
            parent,
            request=replace(parent.request, middleware=middleware),
            run=self.run_id,
            config=config,
            stage=await chat.stage(),
            todos=await chat.todos(),
            steering=self.steering,
            is_attempt=True,
            chat=chat,
            emit=self._emit,
            approver=parent.approver and _labelled_approver(parent.approver, self.number),
            questions=self.questions,
            resources=self.resources,
        )
        return self._context

    async def _work(self, start: StartRun, context: RunContext, *, takes_turns: bool) -> None:
        staged_before = context.stage.fingerprint()
        lock = ExitStack()
        lock.enter_context(self.chat.locked(context.project.user_paths.for_chat(self.chat.id)))
        self._run = start(context, lock)
        if self._is_cancelled:
            self._run.cancel()
        self.ended = await self._run.ended
        changes = (await context.view.pending()).changes
        self._made_edits = bool(changes) and context.stage.fingerprint() != staged_before
        self._changed_lines = await asyncio.to_thread(
            lambda: sum(sum(line_counts(change)) for change in changes)
        )
        tests = staged_tests(changes, context.view, context.settings.test_files)
        self._alters_tests = bool(await asyncio.to_thread(altered_tests, tests))
        if takes_turns and self.ended.verified:
            self._verified_contents = await contents_digest(context.view)

    def _emit(self, event: events.Event) -> None:
        store(self.chat, event)
        if not isinstance(event, events.RunStarted | events.RunEnded):
            self._parent.emit(_labelled(event, self.number))


def _own_settings(settings: Settings, model: str) -> Settings:
    """Only the best attempt's edits are ever applied, and by the parent run."""
    apply = "ask" if settings.apply == "auto" else settings.apply
    own: dict[str, Any] = {"attempts": 1, "prove": bool(settings.verify), "apply": apply}
    usual = model_options(settings)
    if model != usual.model:
        options = usual.for_fallback(model)
        names = ("model", "api_base", "api", "headers", "key_command", "context_window")
        own |= {name: getattr(options, name) for name in names} | {"fallback_models": ()}
    return settings.model_copy(update=own)


def _no_view_after_the_run() -> NoReturn:
    raise Refused("An attempt's commands end with its run.")


class Attempts:
    def __init__(self, context: RunContext, start: StartRun) -> None:
        self._context, self._start = context, start
        self._attempts: list[Attempt] = []
        self._is_cancelled = False

    @property
    def questions(self) -> "AttemptQuestions":
        return AttemptQuestions([attempt.questions for attempt in self._attempts])

    async def run(self) -> tuple[Ending, Stage]:
        """The best one's ending and stage. Cancelling stops all, and the best is still kept."""
        work = asyncio.create_task(self._compete())
        while not work.done():
            try:
                await asyncio.wait([work])
            except asyncio.CancelledError:
                self._is_cancelled = True
                for attempt in self._attempts:
                    attempt.cancel()
        best, stage = work.result()
        if self._is_cancelled:
            return Ending("cancelled", "Cancelled."), stage
        return Ending(best.reason, best.text, best.output, best.filtered), stage

    def complete(self, ended: events.RunEnded) -> events.RunEnded:
        """Add the ranking to the chat's `run_ended`, and to the other attempts' chats."""
        if not self._attempts:
            return ended
        best, *others = self._ranked()
        results = (replace(best.result, chat=ended.chat), *(each.result for each in others))
        for other in others:
            store(other.chat, AttemptsRanked(results))
        return replace(ended, bytes_saved=best.ended.bytes_saved, attempts=results)

    async def _compete(self) -> tuple[events.RunEnded, Stage]:
        context, settings = self._context, self._context.settings
        if not settings.verify:
            context.warn(_WEAK_RANKING)
        models = settings.attempt_models or [model_options(settings).model]
        _, drop_copied_mail = await Mailbox(context.chat).waiting()
        steerings = context.steering.for_attempts(settings.attempts)
        chats = await self._copy_chat()
        for number, model, chat, steering in zip(count(1), cycle(models), chats, steerings):
            attempt = Attempt(number, model, chat, steering, context)
            self._attempts.append(attempt)
            if self._is_cancelled:
                attempt.cancel()

        turns = None if context.sandbox and context.sandbox.keeps_chats_apart else asyncio.Lock()
        runs = (each.run(self._start, turns) for each in self._attempts)
        for failure in filter(None, await asyncio.gather(*runs, return_exceptions=True)):
            context.warn(f"An attempt failed: {failure}")
        for attempt in self._attempts:
            await attempt.renew_verification()
        best = self._ranked()[0]
        await self._adopt(best, drop_copied_mail)
        for scratch in (context.project.user_paths.for_sandbox(chat.id) for chat in chats):
            await asyncio.to_thread(remove_temporary_files, scratch)
        return best.ended, await context.chat.stage()

    async def _copy_chat(self) -> list[Chat]:
        """One copy for each attempt, or none."""
        context, chats = self._context, list[Chat]()
        user_paths, shell = context.project.user_paths, context.resources.shell
        try:
            for number in range(1, context.settings.attempts + 1):
                async with copy_of(context.chat, user_paths, shell, with_index=True) as chat:
                    await fork_attempt(context.chat, chat, context.run, number)
                chats.append(chat)
        except (Refused, RecordingFailed):
            for chat in chats:
                await remove_copy(chat, user_paths)
            raise
        return chats

    async def _adopt(self, best: Attempt, drop_copied_mail: list[Statement]) -> None:
        context = self._context
        user_paths = context.project.user_paths
        context.steering.keep_attempt(best.steering)
        await adopt_run(context.chat, context.run, best.chat, best.run_id, *drop_copied_mail)
        if not context.resources.shell.is_busy:
            await context.resources.shell.close()
        scratch = user_paths.for_sandbox(context.chat.id)
        try:
            await best.resources.shell.share_files(context.chat.root, scratch, with_index=True)
        except OSError as error:
            await context.chat.set_verified(None)
            context.warn(f"Not all of the best attempt's ignored files could be kept: {error}")
        await asyncio.to_thread(fs.remove, user_paths.for_chat(best.chat.id))
        if (todos := await context.chat.todos()) != context.todos:
            context.emit(events.TodosChanged(todos))

    def _ranked(self) -> list[Attempt]:
        return sorted(self._attempts, key=lambda attempt: attempt.rank)


def _labelled(event: events.Event, number: int) -> events.Event:
    """Ids are unique only within one attempt, so they get its number too."""
    if isinstance(event, _WITH_CALL):
        event = replace(event, call=f"{number}.{event.call}")
    if isinstance(event, _WITH_QUESTION):
        event = replace(event, question=f"{number}.{event.question}")
    if isinstance(event, events.Asked | events.Notice):
        event = replace(event, text=f"Attempt {number}: {event.text}")
    return replace(event, parent=f"attempt {number}", of_attempt=number)


def _labelled_approver(approver: Approver, number: int) -> Approver:
    async def ask(approval: Approval) -> str | Denial | None:
        message = f"Attempt {number}: {approval.message}"
        call = approval.call and f"{number}.{approval.call}"
        return await approver(replace(approval, message=message, call=call))

    return ask


class AttemptQuestions:
    """The questions of all attempts, as those of one run."""

    def __init__(self, each: Sequence[Questions]) -> None:
        self._each = each

    @property
    def run_is_asking(self) -> bool:
        return any(questions.run_is_asking for questions in self._each)

    async def open(self) -> list[Question]:
        return [
            replace(question, id=f"{number}.{question.id}")
            for number, questions in enumerate(self._each, 1)
            if questions.run_is_asking
            for question in await questions.open()
        ]

    async def answer(self, text: str, question_id: str | None = None) -> None:
        """Without an id, it goes to the first attempt that is asking."""
        whose, _, own_id = (question_id or "").partition(".")
        for number, questions in enumerate(self._each, 1):
            if whose == str(number) or (not question_id and questions.run_is_asking):
                return await questions.answer(text, own_id or None)
        raise Refused("No question is waiting for an answer.")


class Turn(Middleware):
    """Keeps attempts apart on a machine whose sandbox cannot, with a lock that they all share.

    There a command can see another attempt's ports, and without a sandbox it puts its own edits on
    the disk that the others read. So one attempt works at a time, while the rest wait for their
    models.
    """

    def __init__(self, lock: asyncio.Lock, has_jobs: Callable[[], bool]) -> None:
        self._lock, self._has_jobs = lock, has_jobs
        self._is_held = False
        self._running_calls = 0

    async def take(self) -> None:
        if not self._is_held:
            self._is_held = await self._lock.acquire()

    def release(self) -> None:
        if self._is_held:
            self._is_held = False
            self._lock.release()

    async def around_model(self, request: Request, proceed: CallModel) -> Reply:
        if self._running_calls or self._has_jobs():  # the former is a child run's request
            return await proceed(request)
        self.release()
        try:
            return await proceed(request)
        finally:
            await self.take()

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        self._running_calls += 1
        try:
            return await proceed()
        finally:
            self._running_calls -= 1

    async def after_run(self, ending: Ending) -> Ending:
        await self.take()  # the run may have been cancelled while it waited
        return ending
