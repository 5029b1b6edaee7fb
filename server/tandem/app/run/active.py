"""A run in progress: its handle for front ends, its preparation, and what becomes of its edits."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace

from tandem.config.resolve import Config
from tandem.core.deps import RunDeps
from tandem.core.ending import Ending, Stop
from tandem.core.events import Notice, RunEnded, RunStarted
from tandem.core.messages import Usage, User
from tandem.core.ports import RecordingFailed
from tandem.core.run import Opening, Run
from tandem.core.steering import Steering
from tandem.errors import Refused
from tandem.journal.chat import Chat
from tandem.journal.mailbox import Mailbox
from tandem.journal.search import catch_up
from tandem.models.litellm_worker.process import Worker
from tandem.wording import well_formed
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from ..frontend import Frontend, RunRequest
from ..present.status_lines import install_advice
from ..project import Project
from ..prompt.system import addition
from ..questions import Questions
from ..review.review import Review
from .assemble import Supplies, assemble
from .consent_prompts import trusts
from .context import Scene
from .plugins import Plugins


@dataclass(frozen=True)
class Launch:
    job: RunRequest
    frontend: Frontend
    project: Project
    config: Config
    chat: Chat
    run: int
    view: ProjectView
    worker: Worker
    plugins: Plugins


class ActiveRun:
    def __init__(self, launch: Launch, lock: ExitStack) -> None:
        self._launch, self._lock = launch, lock
        self._emit = launch.frontend.emit
        self._assembled: tuple[RunDeps, Opening] | None = None
        self.chat = launch.chat
        self.config = launch.config
        self.view = launch.view
        self.steering = Steering()
        self.questions = Questions(Mailbox(self.chat), self.steering, self._emit)
        started = RunStarted(self.chat.id, well_formed(launch.job.prompt))
        self._run = Run(started, self._prepare, self._settle, self._emit)
        self.ended = asyncio.create_task(self._execute())

    @property
    def applies_by_itself(self) -> bool:
        """A question about the project never applies what an earlier run left staged."""
        return self.config.settings.apply == "auto" and self.config.settings.mode != "read"

    def cancel(self) -> None:
        self._run.cancel()

    def steer(self, text: str) -> None:
        text = well_formed(text)
        self.steering.post(User(addition(text), said=(text,)))

    async def _execute(self) -> RunEnded:
        with self._lock:
            ended = await self._run.execute()
        with suppress(RecordingFailed):
            while unheard := self.steering.take():
                await Mailbox(self.chat).post(unheard.text)
        return ended

    @asynccontextmanager
    async def _prepare(self) -> AsyncGenerator[tuple[RunDeps, Opening]]:
        launch = self._launch
        try:
            await self._settle_trust()
            settings = self.config.settings
            sandbox = await launch.project.sandbox(settings)
            if sandbox and sandbox.problem:
                self._emit(
                    Notice(f"There is no sandbox, so commands need a yes. {sandbox.problem}")
                )
            for problem in launch.plugins.problems:
                self._emit(Notice(problem))
            bwrap = sandbox.bwrap if sandbox else None
            policy = launch.project.policy(self.config, sandboxed=bwrap is not None)
            self.view = ProjectView(
                self.view.root, self.view.buffers, self.view.stage, policy.may_search
            )
            if launch.frontend.approver:
                self.questions.seconds = settings.limits.approval_seconds

            todos = await self.chat.todos()
            scene = Scene(
                launch.job,
                launch.frontend,
                launch.project,
                self.chat,
                settings,
                policy,
                self.view,
                todos,
            )
            supplies = Supplies(
                launch.worker, launch.plugins, bwrap, launch.run, self.steering, self.questions
            )
            async with assemble(scene, supplies) as self._assembled:
                yield self._assembled
        except Refused as refusal:
            raise Stop("error", str(refusal)) from refusal

    async def _settle_trust(self) -> None:
        job, frontend, project = self._launch.job, self._launch.frontend, self._launch.project
        if frontend.offers_trust and project.should_offer_trust(self.config):
            if await trusts(frontend.approver, project.root, self.config):
                project.grant_trust(self.config.project_files)
                self.config = project.config(frontend.settings, job.flags)
            else:
                project.decline_trust(self.config)
        if self.config.ignored:
            ignored = ", ".join(self.config.ignored)
            self._emit(Notice(f"Ignored until you run `tandem trust` in this project: {ignored}."))

    async def _settle(self, ending: Ending) -> RunEnded:
        self.view.reloads.outdate_buffers()
        pending = await self.view.pending()
        deps, opening = self._assembled or (None, None)
        ended = RunEnded(
            self.chat.id,
            ending.reason,
            well_formed(ending.text),
            changed=tuple(sorted(self.view.name_of(change.path) for change in pending.changes)),
            conflicts=tuple(sorted(map(self.view.name_of, pending.conflicts))),
            output=ending.output,
            usage=deps.budget.usage if deps else Usage(),
            bytes_saved=opening.ledger.bytes_saved if opening else 0,
        )
        try:
            await self.chat.save_stage(self.view.stage)
            if ended.changed:
                ended = await self._reviewed(ended)
            await self.chat.end_run(self._launch.run, ended)
            with suppress(RecordingFailed):  # the next search catches up instead
                await catch_up(self.chat.database)
        except RecordingFailed as error:
            text = ended.text if ended.text == str(error) else f"{ended.text}\n\n{error}"
            return replace(ended, reason="error", text=text)
        return ended

    async def _reviewed(self, ended: RunEnded) -> RunEnded:
        settings, launch = self.config.settings, self._launch
        editor = launch.frontend.editor
        review = Review(launch.project, self.chat, self.view, editor, settings.closed_files)
        verified = False if ended.reason == "unverified" else await review.verified() or None
        ended = replace(ended, verified=verified)
        if advice := install_advice(ended.changed):
            self._emit(Notice(advice, "info"))
        if not self.applies_by_itself or ended.reason != "done" or ended.conflicts:
            return ended
        try:
            outcome = await review.apply()
        except ToolError as error:
            self._emit(Notice(f"The edits stay staged. {error}"))
            return ended
        if not outcome.ok:
            self._emit(Notice(outcome.summary))
        return replace(ended, applied=outcome.ok, conflicts=tuple(outcome.conflicts))
