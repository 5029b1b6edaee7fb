"""`ChatSession`: the one thing that a front end talks to."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tandem.config.settings import Settings
from tandem.config.sources import SettingsSource
from tandem.core import events
from tandem.core.messages import User
from tandem.errors import ConfigError, Refused
from tandem.journal.chat import Chat
from tandem.journal.questions_and_queue import Mailbox, Question
from tandem.journal.transcript import record_event, transcript
from tandem.models.connections import Connections
from tandem.sandbox.chat_shell import ChatShell
from tandem.wording import well_formed
from tandem.workspace.editor.buffers import Buffers
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Image, Tool, ToolError

from .approvals import OpenRequests
from .attempts.labels import AttemptQuestions
from .chat_folders import copy_of
from .events import NOT_RECORDED_BY_THE_LOOP, Decided, PlanOffered, Queued, Requested
from .frontend import PROMPT_CHARACTERS, Frontend, Names, Resolution, RunRequest
from .jobs import ChatJobs, JobStatus
from .kept_output import KeptOutput
from .plan import carrying_out, ends_in_plan
from .present.status_lines import review_question
from .project import Project, with_default_model
from .prompt.system import addition
from .questions import Questions
from .resources import ChatResources
from .run.active import ActiveRun
from .run.carried_settings import carried_over, is_stricter, settings_to_record
from .run.context import RunContext
from .run.memory_file import read_memory
from .run.plugins import Plugins
from .run.preflight import preflight
from .stage_status import StageStatus

if TYPE_CHECKING:
    from .notes import ChatNotes
    from .review.by_name import ReviewByName
    from .rewind import Rewound
    from .staged_edits import ChatEdits

log = logging.getLogger(__name__)

KEEP, SHOW_DIFF, APPLY, DISCARD = "Keep staged", "Show diff", "Apply", "Discard"
_MOST_DIFFS = 3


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
        self._requests = OpenRequests(self._emit)
        self._questions = Questions(Mailbox(chat), self._emit)
        shell = ChatShell(project.user_paths.for_sandbox(chat.id), self._changing_stage)
        self._jobs = ChatJobs(chat, self._emit, lambda: self.state == "idle")
        output = KeptOutput(project.user_paths.for_chat(chat.id), connections.secrets)
        self._resources = ChatResources(chat, project, shell, self._jobs, output)
        self._lock = asyncio.Lock()
        """A decision and the start of a run wait for each other, rather than find the chat busy."""

    # Runs

    @property
    def state(self) -> Literal["idle", "running", "paused"]:
        if self._run is None or self.ended:
            return "idle"
        return "paused" if self._run.context.steering.paused else "running"

    @property
    def is_busy(self) -> bool:
        """Whether a run is going or about to start, or a decision is being carried out."""
        return self.state != "idle" or self._lock.locked()

    @property
    def needs_user(self) -> bool:
        """Whether its run has an approval or a question open."""
        return self.state != "idle" and bool(self.requests or self.is_asking)

    @property
    def applies_by_itself(self) -> bool:
        return self._run is not None and self._run.context.applies_by_itself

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
                    await chat.create(request.prompt, read_memory(project.memory_file, notices))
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
        text = _checked(text)
        if self._run and self.state != "idle":
            message = User(addition(text), said=(text,), images=tuple(images))
            self._run.context.steering.post(message)
        elif images:
            raise Refused("The run has ended, so send the images with a prompt.")
        else:
            await Mailbox(self._chat).post(addition(text))
        self._emit(Queued(text))

    async def answer(self, text: str, question: str | None = None) -> None:
        await self._asked.answer(_checked(text), question)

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

    async def stop_if_less_restricted(self, flags: Sequence[SettingsSource] = ()) -> None:
        """Stop the run if the user has chosen a stricter mode, since a run keeps its own."""
        if (run := self._run) is None or self.state == "idle":
            return
        chosen = self._project.config(await self._frontend.settings(self.root), flags).settings
        if is_stricter(chosen.mode, run.context.settings.mode):
            run.cancel()
            await asyncio.wait([run.ended])

    async def resume(
        self, tools: Sequence[Tool[Any]] = (), flags: Sequence[SettingsSource] = ()
    ) -> bool:
        """Go on with a paused or unfinished run. True if it is a new run, with `tools`."""
        await self.stop_if_less_restricted(flags)
        if self._run and self.state != "idle":
            self._run.context.steering.resume()
            return False
        last = await self._chat.last_run()
        if last is None or last.done:
            raise Refused("There is nothing to resume: the chat's last run is done.")
        await self.start(RunRequest("Go on.", flags, keeps="settings", tools=tools))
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
        ignored = tuple(await self.edits.ignored())
        choices, choice = (SHOW_DIFF if show_diff else KEEP, APPLY, DISCARD), None
        for _ in range(_MOST_DIFFS):
            if not (ended and ended is self.ended and self.stage.files and self.review_is_due):
                return None
            stage = self.stage
            message = review_question(
                replace(ended, ignored=ignored),
                stage.summary,
                stage.short_verdict,
                self._frontend.apply_command,
                quote=bool(show_diff),
            )
            message = f"{message} {await self._notes.with_the_edits()}".rstrip()
            choice = await self._requests.ask_review(message, ended.text, choices)
            if choice != SHOW_DIFF or not show_diff:
                break
            await show_diff()
        if choice not in (APPLY, DISCARD):
            return None

        async def take(edits: "ReviewByName") -> Decided:
            if edits.review.view.stage.fingerprint() != shown.fingerprint:
                raise Refused("The staged edits have changed since they were shown.")
            return await (edits.apply(name_ignored=False) if choice == APPLY else edits.discard())

        return await self._decide(take)

    # Decisions

    async def apply(self, names: Names = None, hunk: str | None = None) -> Decided:
        return await self._decide(lambda edits: edits.apply(names, hunk))

    async def discard(self, names: Names = None, hunk: str | None = None) -> Decided:
        return await self._decide(lambda edits: edits.discard(names, hunk))

    async def resolve(self, name: str | Path, choice: Resolution) -> Decided:
        """Settle a file's conflict."""
        return await self._decide(lambda edits: edits.resolve(name, choice))

    async def undo(self, names: Names = None, decision: int | None = None) -> Decided:
        return await self._decide(lambda edits: edits.undo(names, decision))

    async def restore(self, decision: int | None = None) -> Decided:
        return await self._decide(lambda edits: edits.review.restore(decision))

    async def rewind(self, run: int, step: int | None = None) -> "Rewound":
        """Make a new chat, as things stood before that run, or after its `step`."""
        from .rewind import rewind

        user_paths, shell = self._project.user_paths, self._resources.shell
        async with copy_of(self._chat, user_paths, shell, with_index=False) as new:
            rewound = await rewind(self._chat, new, self._buffers, run, step)
        notes = await self._notes.rewind_to(new)
        return replace(rewound, text=f"{rewound.text} {notes}".rstrip())

    # Reading the chat's state

    @cached_property
    def edits(self) -> "ChatEdits":
        from .staged_edits import ChatEdits

        return ChatEdits(self._chat, self._project, self._frontend, self._buffers, self._emit)

    @cached_property
    def _notes(self) -> "ChatNotes":
        from .notes import ChatNotes

        return ChatNotes(self._chat, self._project.memory_file, self._emit)

    async def refresh(self, *, sampled: bool = False) -> StageStatus:
        """Read the stage again, merged with the user's files as they are now, and announce it.

        With `sampled`, a large stage is merged again only if a sample of its files has changed, and
        it is left to a later full refresh to announce it.
        """
        self.title = await self._chat.title()
        self._stage_revision = await self._chat.stage_revision()
        stage = self.stage = await self.edits.status(
            failed=self.ended is not None and self.ended.verified is False,
            for_good=bool(self._run),
            sampled=sampled,
        )
        if not stage.is_sampled:
            self._emit(stage.as_event())
        return stage

    async def catch_up(self) -> None:
        """Refresh, if another process has changed the stage or decided on it since."""
        revision = await self._chat.stage_revision()
        if not self.is_busy and revision != self._stage_revision:
            reviewed = self.stage.fingerprint if self._stage_revision else None
            if reviewed not in (None, (await self.refresh()).fingerprint):
                self._requests.withdraw_review()

    async def next_settings(self, flags: Sequence[SettingsSource] = ()) -> Settings:
        """What a prompt that is sent now, with those flags, would run with."""
        config = partial(self._project.config, await self._frontend.settings(self.root))
        last = await self._chat.last_run()
        kept = carried_over(RunRequest(""), last, config(flags).settings.mode)
        return with_default_model(config([kept, *flags]).settings)

    async def has_staged_edits(self) -> bool:
        async with self._lock:  # a decision may be about to take them
            return bool(await self._chat.staged_paths())

    async def text_in_view(self, path: Path) -> str | None:
        """A file's text as the model sees it now; None if it is missing or not text."""
        is_running = self._run and self.state != "idle"
        view = self._run.context.view if self._run and is_running else await self.edits.view()
        with suppress(ToolError):
            return await view.read(path)
        return None

    async def is_stored(self) -> bool:
        return await self._chat.exists()

    async def transcript(self) -> list[dict[str, Any]]:
        return await transcript(self._chat)

    # Ending

    @property
    def holds_servers(self) -> bool:
        return self._resources.holds_servers

    async def close(self) -> None:
        """Stop the run and the chat's servers. The chat itself stays in the journal."""
        self.cancel()
        self._requests.withdraw_review()
        if self._run:
            await asyncio.wait([self._run.ended])
        await self._resources.close()

    async def _decide(self, decide: Callable[["ReviewByName"], Awaitable[Decided]]) -> Decided:
        async with self._lock:
            await self._let_run_finish()
            with self._chat.locked(self._project.user_paths.for_chat(self.id)):
                edits = await self.edits.for_deciding(was_verified=bool(self.stage.verified))
                decided = await self._notes.follow(await decide(edits))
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
                yield (view := await self.edits.view())
                await self._chat.save_stage(view.stage)
        if self._frontend.interactive:
            with suppress(OSError):
                await self.refresh()

    async def _let_run_finish(self) -> None:
        """A run still holds the chat's lock for a moment after its `run_ended`."""
        if self._run and self.ended:
            await asyncio.wait([self._run.ended])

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


def _checked(text: str) -> str:
    if not text.strip():
        raise ConfigError("text: should not be empty")
    if len(text) > PROMPT_CHARACTERS:
        raise ConfigError(f"text: should have {PROMPT_CHARACTERS:,} characters at most")
    return well_formed(text)
