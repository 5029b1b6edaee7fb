"""A run in progress: what happens before the loop starts, and after it."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from tandem.core.deps import RunDeps
from tandem.core.events import Notice, RunEnded, RunStarted
from tandem.core.ports import Ending, RecordingFailed, Stop
from tandem.core.run_lifecycle import Opening, Run, run_with_middleware
from tandem.errors import Refused
from tandem.journal.questions_and_queue import Mailbox
from tandem.wording import well_formed

from .asking import trusts
from .assemble import assemble
from .context import RunContext
from .preflight import settings_to_record

if TYPE_CHECKING:
    from ..attempts import Attempts
    from ..notes import ChatNotes

_IMAGES_TOO_LATE = "The run ended before the model got your images. Send them again with a prompt."


class ActiveRun:
    def __init__(
        self, context: RunContext, lock: ExitStack, notices: Sequence[Notice] = ()
    ) -> None:
        """It starts at once, shows `notices` first, and releases the chat's `lock` at its end."""
        self.context = context
        self.attempts: Attempts | None = None
        self._lock, self._notices = lock, notices
        self._assembled: tuple[RunDeps, Opening] | None = None
        self._last_window: int | None = None
        self._why_cancelled = ""
        request = context.request
        started = RunStarted(context.chat.id, well_formed(request.prompt), bool(request.review))
        self._run = Run(started, self._work, self._finish, context.emit)
        self.ended = asyncio.create_task(self._execute())

    @property
    def context_window(self) -> int | None:
        return self._assembled[0].model.window if self._assembled else self._last_window

    def cancel(self, why: str = "") -> None:
        """`why` becomes the text of the run's ending."""
        self._why_cancelled = self._why_cancelled or why
        self._run.cancel()

    async def _execute(self) -> RunEnded:
        with self._lock:
            ended = await self._run.execute()
        # The history and the ledger are large, and the next run reads them from the journal.
        self._last_window, self._assembled = self.context_window, None
        with suppress(RecordingFailed):
            while late := self.context.steering.take():
                await Mailbox(self.context.chat).post(late.text, late.said, late.sources)
                if late.images:
                    self.context.warn(_IMAGES_TOO_LATE)
        return ended

    async def _work(self) -> Ending:
        for notice in self._notices:
            self.context.emit(notice)
        try:
            if not self.context.is_attempt:
                await self._settle_trust()
                await self._probe_sandbox()
                for problem in self.context.plugins.problems:
                    self.context.warn(problem)
            return await (self._run_attempts() if self._has_attempts() else self._run_loop())
        except Refused as refusal:
            raise Stop("error", str(refusal)) from refusal

    def _has_attempts(self) -> bool:
        settings = self.context.settings
        is_resumed = self.context.request.keeps == "settings"
        if settings.attempts > 1 and (settings.read_only or is_resumed):
            what = "A resumed run" if is_resumed else f"A run in mode {settings.mode}"
            self.context.emit(Notice(f"{what} has one attempt.", "info"))
            return False
        return settings.attempts > 1

    async def _run_attempts(self) -> Ending:
        from ..attempts import Attempts

        self.attempts = Attempts(self.context, ActiveRun)
        ending, stage = await self.attempts.run()
        self.context = replace(self.context, stage=stage)
        await self._notes().keep_run(self.context.run)
        return ending

    async def _run_loop(self) -> Ending:
        context = self.context
        try:
            seconds = context.settings.limits.approval_seconds if context.approver else None
            context.questions.begin_run(context.run, context.steering, seconds)
            await context.resources.begin_run()
            async with assemble(context) as self._assembled:
                return await run_with_middleware(*self._assembled, context.request.prompt)
        finally:
            context.questions.end_run()
            context.resources.end_run()

    async def _settle_trust(self) -> None:
        context, project = self.context, self.context.project
        if context.frontend.offers_trust and project.should_offer_trust(context.config):
            if await trusts(context.approver, project.root, context.config):
                project.grant_trust(context.config.project_files)
                config = project.config(context.frontend_settings, context.request.flags)
                self.context = replace(context, config=config)
                recorded = settings_to_record(context.request, config)
                await context.chat.set_run_settings(context.run, recorded)
            else:
                project.decline_trust(context.config)
        if ignored := ", ".join(self.context.config.ignored):
            context.warn(f"Ignored until you run `tandem trust` in this project: {ignored}.")

    async def _probe_sandbox(self) -> None:
        sandbox = await self.context.project.sandbox(self.context.config)
        if sandbox and sandbox.problem:
            self.context.warn(
                f"There is no sandbox, so most commands need a yes. {sandbox.problem}"
            )
        self.context = replace(self.context, sandbox=sandbox)

    async def _finish(self, ending: Ending) -> RunEnded:
        from .conclusion import conclude

        self.context.view.reloads.outdate_buffers()
        if is_interrupted := ending.reason == "cancelled" and bool(self._why_cancelled):
            ending = replace(ending, text=self._why_cancelled)
        if ending.reason == "error":
            await self._drop_unrecorded_edits()
        deps, opening = self._assembled or (None, None)
        ended = RunEnded(
            self.context.chat.id,
            ending.reason,
            well_formed(ending.text),
            output=ending.output,
            usage=deps.budget.usage if deps else self.context.spent.usage,
            bytes_saved=opening.ledger.bytes_saved if opening else 0,
            filtered=ending.filtered,
            interrupted=is_interrupted,
        )
        await self._show_notes()
        ended = await conclude(self.context, ended, self.attempts and self.attempts.complete)
        if ended.applied:
            with suppress(RecordingFailed):
                await self._notes().keep_with(ended.changed)
        return ended

    async def _show_notes(self) -> None:
        with suppress(RecordingFailed):  # the writes that follow report it
            if not self.context.applies_by_itself and (
                text := await self._notes().with_the_edits()
            ):
                self.context.emit(Notice(text, "info"))

    def _notes(self) -> "ChatNotes":
        from ..notes import ChatNotes

        return ChatNotes(self.context.chat, self.context.project.memory_file, self.context.emit)

    async def _drop_unrecorded_edits(self) -> None:
        """An edit that the journal refused must not be reported as staged."""
        chat = self.context.chat
        await chat.save_stage(self.context.stage)
        with suppress(RecordingFailed):  # the writes that follow report it
            self.context = replace(self.context, stage=await chat.stage())
