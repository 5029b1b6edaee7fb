"""Runs a prompt's attempts, and makes the best one the chat's own run."""

import asyncio
from dataclasses import replace
from itertools import count, cycle

from tandem.core import events
from tandem.core.ports import Ending, RecordingFailed
from tandem.errors import Refused
from tandem.journal.chat import Chat
from tandem.journal.database import Statement
from tandem.journal.forks import adopt_run, fork_attempt
from tandem.journal.questions_and_queue import Mailbox
from tandem.sandbox import fs
from tandem.workspace.stage import Stage

from ..chat_folders import copy_of, remove_copy, remove_temporary_files
from ..events import AttemptsRanked
from ..log import store
from ..project import model_options
from ..run.context import RunContext
from .attempt import Attempt, StartRun
from .labels import AttemptQuestions

_WEAK_RANKING = "Without `verify` the ranking is weak: the smallest finished change comes first."


class Attempts:
    def __init__(self, context: RunContext, start: StartRun) -> None:
        self._context, self._start = context, start
        self._attempts: list[Attempt] = []
        self._is_cancelled = False

    @property
    def questions(self) -> AttemptQuestions:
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
        return Ending(best.reason, best.text, best.output), stage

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
