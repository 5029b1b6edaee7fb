"""One attempt: a copy of the chat, and a run in it."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, NoReturn, Protocol

from tandem.config.settings import Settings
from tandem.core import events
from tandem.core.deps import Steering
from tandem.errors import Refused
from tandem.journal.chat import Chat
from tandem.journal.questions_and_queue import Mailbox
from tandem.sandbox.shell import ChatShell
from tandem.workspace.merge.git_patch import line_counts
from tandem.workspace.snapshots import contents_digest, fingerprint

from ..jobs import ChatJobs
from ..kept_output import inherit
from ..log import store
from ..middleware.verify import altered_tests, staged_tests
from ..project import model_options
from ..resources import ChatResources
from ..run.context import RunContext
from ..run.preflight import settings_to_record
from ..waiting import Questions
from .labels import labelled, labelled_approver
from .turns import Turn


class StartedRun(Protocol):
    ended: asyncio.Task[events.RunEnded]

    def cancel(self) -> None: ...


StartRun = Callable[[RunContext, ExitStack], StartedRun]


class Attempt:
    def __init__(
        self, number: int, model: str, chat: Chat, steering: Steering, parent: RunContext
    ) -> None:
        self.number, self.model, self.chat, self.steering = number, model, chat, steering
        self.questions = Questions(Mailbox(chat), self._emit)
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

    async def _begin(self, turn: Turn | None) -> RunContext:
        parent, chat = self._parent, self.chat
        settings = _own_settings(parent.settings, self.model)
        middleware = [*filter(None, [turn]), *parent.request.middleware]
        self.run_id = await chat.begin_run(
            parent.request.prompt, settings_to_record(parent.request, settings)
        )
        self._context = replace(
            parent,
            request=replace(parent.request, middleware=middleware),
            run=self.run_id,
            config=replace(parent.config, settings=settings),
            stage=await chat.stage(),
            todos=await chat.todos(),
            steering=self.steering,
            is_attempt=True,
            chat=chat,
            emit=self._emit,
            approver=parent.approver and labelled_approver(parent.approver, self.number),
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
            self._parent.emit(labelled(event, self.number))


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
