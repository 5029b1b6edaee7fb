"""`ChatSession`: the one thing that a front end talks to."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from tandem.config.settings import Settings
from tandem.config.sources import SettingsSource
from tandem.core import events
from tandem.core.messages import User
from tandem.errors import ConfigError, Refused
from tandem.journal.chat import Chat, Proof
from tandem.journal.decisions import Decisions
from tandem.journal.questions_and_queue import Mailbox, Question
from tandem.journal.transcript import record_event, transcript
from tandem.models.connections import Connections
from tandem.models.providers import default_model
from tandem.sandbox.chat_shell import ChatShell
from tandem.wording import well_formed
from tandem.workspace.editor.buffers import Buffers
from tandem.workspace.merge.moves import find_moves, with_other_halves
from tandem.workspace.view import Pending, ProjectView, name_in
from tandem_tools.contract import Image, Tool, ToolError

from .approvals import OpenRequests
from .attempts.labels import AttemptQuestions
from .changes import FileChange, StageStatus, file_changes
from .events import NOT_RECORDED_BY_THE_LOOP, Decided, PlanOffered, Queued, Requested, StageChanged
from .frontend import Frontend, RunRequest
from .jobs import ChatJobs, JobStatus
from .kept_output import KeptOutput
from .plan import carrying_out, ends_in_plan
from .present.status_lines import left_out, review_question
from .project import Project
from .prompt.system import addition
from .questions import Questions
from .resources import ChatResources
from .review.conflicts import Resolution
from .review.ignored import IgnoredChanges
from .review.review import Review
from .review.undo import reversible, undoable_files
from .rewind import Rewound, rewind
from .run.active import ActiveRun
from .run.carried_settings import carried_over, settings_to_record
from .run.context import RunContext
from .run.memory_file import read_memory
from .run.plugins import Plugins
from .run.preflight import preflight
from .stage_overview import StageOverview

__all__ = ["ChatSession", "Resolution"]

log = logging.getLogger(__name__)

KEEP, SHOW_DIFF, APPLY, DISCARD = "Keep staged", "Show diff", "Apply", "Discard"
_MOST_DIFFS = 3
_MOST_FILE_NAMES = 100_000

Names = Sequence[str | Path] | None
"""Files, relative to the project or absolute. None stands for all."""


class ChatSession:
    """One chat in this process. Front ends translate to its methods, and show its events.

    A chat's state is in the journal, so another process may go on with it between two calls.
    A method that cannot do its work raises one of `engine.EXPLAINED`.
    """

    def __init__(
        self,
        chat: Chat,
        project: Project,
        frontend: Frontend,
        buffers: Buffers,
        connections: Connections,
        plugins: Callable[[], Plugins],
    ) -> None:
        self.id, self.root = chat.id, chat.root
        self.ended: events.RunEnded | None = None
        """How the last run in this process ended, and whether its edits have been applied since."""
        self.stage = StageStatus()
        """As of the last `refresh`."""
        self.title = ""
        """The start of its first prompt. It is known after a `refresh` or the start of a run."""
        self.started_at = self.decided_at = 0.0
        """Of the last run and the last decision in this process, for ordering chats."""
        self._chat, self._project, self._frontend = chat, project, frontend
        self._buffers, self._connections, self._plugins = buffers, connections, plugins
        self._run: ActiveRun | None = None
        self._stage_revision: tuple[int, ...] = ()
        self._overview = StageOverview(chat, buffers)
        self._requests = OpenRequests(self._emit)
        self._questions = Questions(Mailbox(chat), self._emit)
        shell = ChatShell(project.user_paths.for_sandbox(chat.id), self._changing_stage)
        self._jobs = ChatJobs(chat, self._emit, lambda: self.state == "idle")
        output = KeptOutput(project.user_paths.for_chat(chat.id), connections.secrets)
        self._resources = ChatResources(project, shell, self._jobs, output)
        self._lock = asyncio.Lock()
        """A decision and the start of a run wait for each other, rather than find the chat busy."""

    # Runs

    @property
    def state(self) -> Literal["idle", "running", "paused"]:
        if self._run is None or self.ended:
            return "idle"
        return "paused" if self._run.context.steering.paused else "running"

    @property
    def needs_user(self) -> bool:
        """Whether its run has an approval or a question open."""
        return self.state != "idle" and bool(self.requests or self.is_asking)

    @property
    def applies_by_itself(self) -> bool:
        return self._run is not None and self._run.applies_by_itself

    @property
    def context_window(self) -> int | None:
        """Of the latest run's model, in tokens, if it is known."""
        return self._run.context_window if self._run else None

    async def start(self, request: RunRequest) -> None:
        """Returns once the run is on record. What can be refused at once is refused here."""
        async with self._lock:
            await self._let_run_finish()
            chat, project = self._chat, self._project
            settings = await self._frontend.settings(self.root)
            request, config, notices = await preflight(
                request,
                chat,
                project,
                self._connections,
                settings,
                offers_trust=self._frontend.offers_trust,
            )
            with ExitStack() as lock:
                lock.enter_context(chat.locked(project.user_paths.for_chat(chat.id)))
                if not await chat.exists():
                    await chat.create(request.prompt, read_memory(project.memory_file))
                self.title = await chat.title()
                stage, todos = await chat.stage(), await chat.todos()
                recorded = settings_to_record(request, config.settings)
                context = RunContext(
                    request=request,
                    run=await chat.begin_run(request.prompt, recorded),
                    config=config,
                    frontend_settings=settings,
                    stage=stage,
                    todos=todos,
                    chat=chat,
                    emit=self._emit,
                    show=self._show,
                    approver=self._requests.ask_approval if self._frontend.interactive else None,
                    questions=self._questions,
                    resources=self._resources,
                    project=project,
                    frontend=self._frontend,
                    buffers=self._buffers,
                    connections=self._connections,
                    plugins=self._plugins(),
                )
                self._requests.withdraw_review()
                self._run = ActiveRun(context, lock.pop_all(), notices)
            self.ended, self.started_at = None, time.monotonic()
            self.stage = replace(self.stage, verified=None)

    def make_latest(self) -> None:
        """Have commands that name no chat mean this one, as they do after a run."""
        self.started_at = time.monotonic()

    async def wait(self) -> events.RunEnded:
        """Until the latest run has ended. Cancelling this leaves the run going."""
        assert self._run, "no run has been started"
        return await asyncio.shield(self._run.ended)

    async def send(self, request: RunRequest) -> Literal["answered", "steered", "started"]:
        """Answer the run's question, steer the run, or start the next one: whichever fits."""
        async with self._lock:  # a run may be about to start
            pass
        if self.state == "idle":
            await self.start(request)
            return "started"
        if self._asked.run_is_asking:
            await self.answer(request.prompt)
            if request.images:
                await self.steer("These images go with my answer.", request.images)
            return "answered"
        await self.steer(request.prompt, request.images)
        return "steered"

    async def has_plan(self) -> bool:
        """Whether the chat's last run answered with a plan, which can now be carried out."""
        return self.state == "idle" and ends_in_plan(await self._chat.last_run())

    async def carry_out_plan(self, request: RunRequest) -> None:
        """Start a run that may write. The request's prompt, if any, amends the plan."""
        settings = await self._frontend.settings(self.root)
        await self.start(await carrying_out(request, self._chat, self._project, settings))

    async def steer(self, text: str, images: Sequence[Image] = ()) -> None:
        """The model gets `text` at its next step; if no run is going, in the next run."""
        text = _not_empty(text)
        if self._run and self.state != "idle":
            message = User(addition(text), said=(text,), images=tuple(images))
            self._run.context.steering.post(message)
        elif images:
            raise Refused("The run has ended, so send the images with a prompt.")
        else:
            await Mailbox(self._chat).post(addition(text))
        self._emit(Queued(text))

    async def answer(self, text: str, question: str | None = None) -> None:
        await self._asked.answer(_not_empty(text), question)

    @property
    def is_asking(self) -> bool:
        """Whether the run that is going has a question open."""
        return self._asked.run_is_asking

    async def open_questions(self) -> list[Question]:
        return await self._asked.open()

    @property
    def _asked(self) -> Questions | AttemptQuestions:
        attempts = self._run and self.state != "idle" and self._run.attempts
        return attempts.questions if attempts else self._questions

    def pause(self) -> None:
        if self._run is None or self.state == "idle":
            raise Refused("No run is going.")
        self._run.context.steering.pause()

    async def resume(self, tools: Sequence[Tool[Any]] = ()) -> bool:
        """Go on with a paused or unfinished run. True if it is a new run, with `tools`."""
        if self._run and self.state != "idle":
            self._run.context.steering.resume()
            return False
        last = await self._chat.last_run()
        if last is None or last.done:
            raise Refused("There is nothing to resume: the chat's last run is done.")
        await self.start(RunRequest("Go on.", keeps="settings", tools=tools))
        return True

    def cancel(self) -> None:
        if self._run:
            self._run.cancel()

    # Background jobs

    @property
    def jobs(self) -> list[JobStatus]:
        """Those that this process started, oldest first."""
        return self._jobs.statuses()

    async def job_output(self, job: str) -> str:
        """The head and tail of all that it has printed. The model still gets what it lacks."""
        return await self._jobs.output(job)

    async def stop_job(self, job: str) -> None:
        await self._jobs.stop(job)

    # Approvals and the review

    @property
    def requests(self) -> list[Requested]:
        return self._requests.waiting

    def settle(self, request: str, choice: str | None, instead: str = "") -> None:
        """Answer a request; None dismisses it. With a denial, the model is told `instead`."""
        self._requests.settle(request, choice, instead)

    @property
    def review_is_due(self) -> bool:
        """Whether the last run left edits that the user wants to be asked about."""
        if not (self._run and self.ended and self._frontend.interactive):
            return False
        settings, ended = self._run.context.settings, self.ended
        wanted = settings.apply == "ask" and not settings.read_only
        return wanted and bool(ended.changed) and not ended.applied and not ended.conflicts

    @property
    def review_seconds(self) -> float:
        """How long a caller that waits for a run should also wait for its review."""
        return self._run.context.settings.limits.approval_seconds if self._run else 0

    async def review(
        self, show_diff: Callable[[], Awaitable[None]] | None = None
    ) -> Decided | None:
        """Ask what to do with the run's edits, and do it. None if they stay staged.

        `show_diff` is for a front end that has shown neither the answer nor the diff. The question
        then quotes the answer, and the user can choose to see the diff and be asked again.
        """
        ended, shown = self.ended, await self.refresh()
        choices, choice = (SHOW_DIFF if show_diff else KEEP, APPLY, DISCARD), None
        for _ in range(_MOST_DIFFS):
            if not (ended and ended is self.ended and self.stage.files and self.review_is_due):
                return None
            stage = self.stage
            message = review_question(ended, stage.summary, stage.verdict, quote=bool(show_diff))
            choice = await self._requests.ask_review(message, ended.text, choices)
            if choice != SHOW_DIFF or not show_diff:
                break
            await show_diff()
        if choice not in (APPLY, DISCARD):
            return None

        async def take(review: Review) -> Decided:
            if review.view.stage.fingerprint() != shown.fingerprint:
                raise Refused("The staged edits have changed since they were shown.")
            return await (self._apply(review, None) if choice == APPLY else review.discard())

        return await self._decide(take)

    # Decisions

    async def apply(self, names: Names = None, hunk: str | None = None) -> Decided:
        async def apply(review: Review) -> Decided:
            if hunk is None:
                return await self._apply(review, names)
            return await review.apply_hunk(_only_file(review.view, names), hunk)

        return await self._decide(apply)

    async def discard(self, names: Names = None, hunk: str | None = None) -> Decided:
        async def discard(review: Review) -> Decided:
            if hunk is None:
                return await review.discard(_locate(review.view, names))
            return await review.discard_hunk(_only_file(review.view, names), hunk)

        return await self._decide(discard)

    async def resolve(self, name: str | Path, choice: Resolution) -> Decided:
        """Settle a file's conflict."""

        async def resolve(review: Review) -> Decided:
            return await review.resolve(_only_file(review.view, [name]), choice)

        return await self._decide(resolve)

    async def undo(self, names: Names = None, decision: int | None = None) -> Decided:
        async def undo(review: Review) -> Decided:
            # An applied link is named by its own path, and a file that it leads to by either.
            paths = [
                review.view.locate(str(name), follow=follow)
                for name in names or ()
                for follow in (False, True)
            ]
            return await review.undo(None if names is None else paths, decision)

        return await self._decide(undo)

    async def restore(self, decision: int | None = None) -> Decided:
        return await self._decide(lambda review: review.restore(decision))

    async def rewind(self, run: int, step: int | None = None) -> Rewound:
        """Make a new chat, as things stood before that run, or after its `step`."""
        rewound = await rewind(self._chat, self._buffers, run, step)
        scratch = self._project.user_paths.for_sandbox(rewound.chat)
        await self._resources.shell.copy_ignored_files(self.root, scratch)
        return rewound

    # Reading the chat's state

    async def refresh(self) -> StageStatus:
        """Read the stage again, merged with the user's files as they are now, and announce it."""
        self.title, self._stage_revision = (
            await self._chat.title(),
            await self._chat.stage_revision(),
        )
        overview = await self._overview.current()
        verified = False if self.ended and self.ended.verified is False else None
        if verified is None and await self._chat.verified():
            verified = await (await self._open_review()).verified(for_good=bool(self._run)) or None
        decisions = await Decisions(self._chat).all()
        undoable = undoable_files(decisions)
        stage = self.stage = StageStatus(
            overview.files,
            overview.summary,
            verified,
            {path: name_in(self.root, path) for path in undoable},
            overview.fingerprint,
            await self._chat.proof(),
            tuple(
                await asyncio.to_thread(self._ignored(await self._view()).names) if verified else ()
            ),
        )
        staged = tuple(sorted(stage.files.values()))
        names = tuple(stage.undoable.values())
        proof = stage.proof if stage.verified else Proof()
        ids = reversible(decisions)
        self._emit(StageChanged(staged, stage.verified, names, ids, proof.proven, proof.text))
        return stage

    async def catch_up(self) -> None:
        """Refresh, if another process has changed the stage or decided on it since."""
        revision = await self._chat.stage_revision()
        if self.state == "idle" and not self._lock.locked() and revision != self._stage_revision:
            reviewed = self.stage.fingerprint if self._stage_revision else None
            if reviewed not in (None, (await self.refresh()).fingerprint):
                self._requests.withdraw_review()

    async def can_restore(self) -> bool:
        decisions = await Decisions(self._chat).all()
        return any(each.kind != "apply" and not each.restored for each in decisions)

    async def next_settings(self, flags: Sequence[SettingsSource] = ()) -> Settings:
        """What a prompt that is sent now, with those flags, would run with."""
        flags = [carried_over(RunRequest(""), await self._chat.last_run()), *flags]
        settings = self._project.config(await self._frontend.settings(self.root), flags).settings
        return settings.model_copy(update={"model": settings.model or default_model(os.environ)})

    async def verified(self) -> bool:
        return await (await self._open_review()).verified()

    async def pending(self, names: Names = None) -> Pending:
        """The staged edits to those files, merged with what the user has now."""
        return await _pending(await self._view(), names)

    async def changes(self, names: Names = None) -> list[FileChange]:
        view = await self._view()
        return await asyncio.to_thread(file_changes, await _pending(view, names), view)

    async def ignored(self) -> list[str]:
        """The ignored files and folders that commands changed, and that have not been taken."""
        scratch = self._project.user_paths.for_sandbox(self.id)
        return await asyncio.to_thread(IgnoredChanges(scratch, await self._view()).names)

    async def has_staged_edits(self) -> bool:
        async with self._lock:  # a decision may be about to take them
            return bool(await self._chat.staged_paths())

    async def staged_paths(self) -> set[Path]:
        return await self._chat.staged_paths()

    async def decided_or_staged_paths(self) -> set[Path]:
        decided = {path for each in await Decisions(self._chat).all() for path in each.files}
        return decided | await self.staged_paths()

    async def text_in_view(self, path: Path) -> str | None:
        """A file's text as the model sees it now; None if it is missing or not text."""
        is_running = self._run and self.state != "idle"
        view = self._run.context.view if self._run and is_running else await self._view()
        with suppress(ToolError):
            return await view.read(path)
        return None

    async def file_names(self) -> list[str]:
        """The project's files as the model sees them, without those that git ignores."""
        view = await self._view()
        return [view.name_of(path) for path in await view.glob("**/*", _MOST_FILE_NAMES)]

    async def is_stored(self) -> bool:
        return await self._chat.exists()

    async def transcript(self) -> list[dict[str, Any]]:
        return await transcript(self._chat)

    # Ending

    @property
    def holds_servers(self) -> bool:
        return self._resources.in_use

    async def close(self) -> None:
        """Stop the run and the chat's servers. The chat itself stays in the journal."""
        self.cancel()
        self._requests.withdraw_review()
        if self._run:
            await asyncio.wait([self._run.ended])
        await self._resources.close()

    async def _decide(self, decide: Callable[[Review], Awaitable[Decided]]) -> Decided:
        async with self._lock:
            await self._let_run_finish()
            with self._chat.locked(self._project.user_paths.for_chat(self.id)):
                decided = await decide(await self._open_review(for_writing=True))
            if self.ended and decided.action == "apply":
                applied = decided.ok and not await self._chat.staged_paths()
                self.ended = replace(self.ended, applied=applied, conflicts=(*decided.conflicts,))
        if decided.files:
            self._requests.withdraw_review()
        self._emit(decided)
        if self._frontend.interactive:
            with suppress(OSError):
                await self.refresh()
        return decided

    @asynccontextmanager
    async def _changing_stage(self) -> AsyncGenerator[ProjectView]:
        """For a background command that ends between runs."""
        async with self._lock:
            with self._chat.locked(self._project.user_paths.for_chat(self.id)):
                yield (view := await self._view())
                await self._chat.save_stage(view.stage)
        if self._frontend.interactive:
            with suppress(OSError):
                await self.refresh()

    async def _apply(self, review: Review, names: Names) -> Decided:
        lapsed = self.stage.verified and not await review.verified()
        note = "They were verified before your latest typing." if lapsed else ""
        paths = _locate(review.view, names)
        ignored = self._ignored(review.view)
        if paths is None:
            left = left_out(self.id, await asyncio.to_thread(ignored.names))
            return await review.apply(None, f"{note} {left}".strip())
        if not (chosen := await asyncio.to_thread(ignored.among, paths)):
            return await review.apply(paths, note)
        config = self._project.config(await self._frontend.settings(self.root))
        may_write = self._project.policy(config, sandboxed=True).may_write
        taken = await asyncio.to_thread(ignored.take, chosen, may_write)
        return await review.apply_with_ignored(set(paths) - set(chosen), taken)

    def _ignored(self, view: ProjectView) -> IgnoredChanges:
        return IgnoredChanges(self._project.user_paths.for_sandbox(self.id), view)

    async def _let_run_finish(self) -> None:
        """A run still holds the chat's lock for a moment after its `run_ended`."""
        if self._run and self.ended:
            await asyncio.wait([self._run.ended])

    async def _open_review(self, *, for_writing: bool = False) -> Review:
        editor, closed_files = self._frontend.editor, "disk"
        if editor and for_writing:
            settings = await self._frontend.settings(self.root)
            closed_files = self._project.config(settings).settings.closed_files
        view = await self._view()
        return Review(self._project, self._chat, view, self._emit, editor, closed_files)

    async def _view(self) -> ProjectView:
        return ProjectView(self.root, self._buffers, await self._chat.stage())

    def _emit(self, event: events.Event) -> None:
        if isinstance(event, NOT_RECORDED_BY_THE_LOOP):
            record_event(self._chat, event)
        if isinstance(event, events.RunEnded):
            self.ended = event
        elif isinstance(event, Decided) and event.files:
            self.decided_at = time.monotonic()
        self._show(event)

    def _show(self, event: events.Event) -> None:
        try:
            self._frontend.on_event(self.id, event)
        except Exception:  # a broken observer must not end the run
            log.warning("an observer failed on %s", event.type, exc_info=True)
        is_done = isinstance(event, events.RunEnded) and event.reason == "done"
        if is_done and self._run and self._run.context.settings.mode == "plan":
            self._emit(PlanOffered())


def _not_empty(text: str) -> str:
    if not text.strip():
        raise ConfigError("text: should not be empty")
    return well_formed(text)


async def _pending(view: ProjectView, names: Names) -> Pending:
    pending, paths = await view.pending(), _locate(view, names)
    if paths is None:
        return pending
    if unknown := [path for path in paths if not view.stage.get(path)]:
        raise ConfigError(f"Nothing is staged for {view.name_of(unknown[0])}.")
    chosen = with_other_halves(paths, await asyncio.to_thread(find_moves, pending.changes))
    changes = [change for change in pending.changes if change.path in chosen]
    return Pending(changes, [path for path in pending.conflicts if path in chosen])


def _locate(view: ProjectView, names: Names) -> list[Path] | None:
    """A link stands for itself if it is staged, and otherwise for the file that it leads to."""
    if names is None:
        return None
    paths = [view.locate(str(name), follow=False) for name in names]
    return [path if view.stage.get(path) else view.locate(str(path)) for path in paths]


def _only_file(view: ProjectView, names: Names) -> Path:
    paths = _locate(view, names)
    if not paths or len(paths) != 1:
        raise ConfigError("hunk: needs exactly one path")
    return paths[0]
