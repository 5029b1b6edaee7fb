"""`ChatSession`: the one thing that a front end talks to."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tandem.config.settings import Settings, SettingsSource
from tandem.core import events
from tandem.core.messages import User
from tandem.core.ports import RecordingFailed
from tandem.errors import ConfigError, Refused
from tandem.journal.chat import Chat
from tandem.journal.questions_and_queue import Mailbox, Question
from tandem.journal.transcript import data_uri, transcript
from tandem.models.connections import Connections
from tandem.policy.authorizer import Approval
from tandem.sandbox.shell import ChatShell
from tandem.wording import well_formed
from tandem.workspace.buffers import Buffers
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Image, ToolError

from .channel import FOLDER, Address, Listener, connect
from .chat_folders import copy_of
from .chat_state import ChatState
from .events import (
    Attached,
    Decided,
    JobEnded,
    ModeSet,
    Pausing,
    PlanOffered,
    Queued,
    Requested,
    Resumed,
    Saved,
    Unqueued,
)
from .frontend import PROMPT_CHARACTERS, Focus, Frontend, Names, Resolution, RunRequest
from .jobs import ChatJobs, JobStatus
from .kept_output import KeptOutput
from .log import ChatLog, store
from .plan import carrying_out, ends_in_plan
from .present.status_lines import StageStatus, brief, review_question
from .project import Project, with_default_model
from .prompt.system import addition, describe_focus
from .remote import Follower, serve
from .resources import ChatResources
from .run.active import ActiveRun
from .run.context import RunContext
from .run.memory_file import read_memory
from .run.plugins import Plugins
from .run.preflight import carried_over, is_stricter, preflight, settings_to_record
from .waiting import Answer, OpenRequests, Questions

if TYPE_CHECKING:
    from .attempts import AttemptQuestions
    from .notes import ChatNotes
    from .review.by_name import ReviewByName
    from .rewind import Rewound
    from .staged_edits import ChatEdits

KEEP, SHOW_DIFF, APPLY, DISCARD = "Keep staged", "Show diff", "Apply", "Discard"
CLOSED = "The run was interrupted, since its editor or terminal closed. Its edits are kept."
_MOST_DIFFS = 3


class ChatSession:
    """One chat in this process. Front ends translate to its methods, and show its events.

    A chat's state is in the journal, so another process may go on with it between two calls.
    After `attach`, that process's run is shown and steered through the same methods.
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
        """How the last run seen here ended, and whether its edits have been applied since."""
        self.stage = StageStatus()
        """As of the last `refresh`."""
        self.title = ""
        """The start of its first prompt. It is known after a `refresh` or the start of a run."""
        self.started_at = self.decided_at = 0.0
        """Of the last run and the last decision in this process, for ordering chats."""
        self.log = ChatLog(chat, project.user_paths.for_chat(chat.id))
        self.log.subscribe(lambda update: frontend.on_event(chat.id, update.event))
        self._chat, self._project, self.frontend = chat, project, frontend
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
        self._channel = project.user_paths.state / FOLDER / chat.id
        self._listener = Listener(self._channel, partial(serve, self))
        self._follower: Follower | None = None
        self._attaching = asyncio.Lock()
        self._is_detached = False
        self._approval_limits: set[asyncio.Timeout] = set()
        self._held: list[RunRequest] = []
        """The user's commands that wait for the run to end."""
        self._tasks: set[asyncio.Task[None]] = set()

    # Runs

    @property
    def state(self) -> Literal["idle", "running", "paused"]:
        if self._going:
            return "paused" if self._going.context.steering.paused else "running"
        shown = self.log.state.state if self._remote else "idle"
        return "paused" if shown == "pausing" else shown

    @property
    def runs_here(self) -> bool:
        return self._going is not None

    @property
    def _going(self) -> ActiveRun | None:
        return None if self.ended else self._run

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
        if self._run:
            return self._run.context.applies_by_itself
        return self._follower is not None and self._follower.facts.applies_by_itself

    @property
    def context_window(self) -> int | None:
        """Of the latest run's model, in tokens, if it is known."""
        if self._run:
            return self._run.context_window
        return self._follower and self._follower.facts.context_window

    async def start(self, request: RunRequest) -> None:
        """Returns once the run is on record. What can be refused at once is refused here."""
        async with self._lock:
            await self._let_run_finish()
            chat, project = self._chat, self._project
            settings = await self.frontend.settings(self.root)
            request, config, notices = await preflight(
                request,
                chat,
                project,
                self._connections,
                settings,
                offers_trust=self.frontend.offers_trust,
            )
            with ExitStack() as lock:
                lock.enter_context(chat.locked(project.user_paths.for_chat(chat.id)))
                await self.stop_following()
                if await chat.exists():
                    await self.log.load()
                else:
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
                    show=self._emit,
                    approver=self._ask_approval if self.frontend.interactive else None,
                    questions=self._questions,
                    resources=self._resources,
                    project=project,
                    frontend=self.frontend,
                    buffers=self._buffers,
                    connections=self._connections,
                    plugins=self._plugins(),
                )
                self._requests.withdraw_review()
                notices += await self._start_serving()
                self._run = ActiveRun(context, lock.pop_all(), notices)
            self.ended, self.started_at = None, time.monotonic()
            self.stage = replace(self.stage, verified=None)

    def make_latest(self) -> None:
        """Have commands that name no chat mean this one, as they do after a run."""
        self.started_at = time.monotonic()

    async def wait(self) -> events.RunEnded:
        """Until the latest run has ended. Cancelling this leaves the run going."""
        if self._run:
            return await asyncio.shield(self._run.ended)
        if self._follower:
            await self._follower.until_run_is_over()
        assert self.ended, "no run has been started"
        return self.ended

    async def send(self, request: RunRequest) -> Literal["answered", "steered", "held", "started"]:
        """Answer the run's question, steer the run, or start the next one: whichever fits.

        One of the user's `/commands` needs a run of its own, so it is held until this one is done.
        """
        async with self._lock:  # a run may be about to start
            pass
        await self.attach()
        if self.state == "idle":
            await self.start(request)
            return "started"
        if await self._is_users_command(request.prompt):
            self._held.append(request)
            self.log.feed(Queued(request.prompt))  # not stored, since it ends with this process
            return "held"
        if self.is_asking:
            await self.answer(request.prompt)
            if request.images:
                await self.steer("These images go with my answer.", request.images)
            return "answered"
        await self.steer(request.prompt, request.images, request.focus)
        return "steered"

    async def _is_users_command(self, prompt: str) -> bool:
        if not prompt.lstrip().startswith("/"):
            return False
        project, settings = self._project, await self.frontend.settings(self.root)
        catalog = project.catalog(project.policy(project.config(settings), sandboxed=False))
        return await asyncio.to_thread(catalog.command_in, prompt) is not None

    async def _start_held(self) -> None:
        ended = await self.wait()
        while self._held and self.state == "idle":
            request = self._held.pop(0)
            self.log.feed(Unqueued(request.prompt))
            try:
                if ended.reason != "done":
                    raise Refused("The run before it did not finish.")
                await self.start(request)
            except (Refused, RecordingFailed) as error:
                self._emit(events.Notice(f"{brief(request.prompt, 60)} was not run. {error}"))

    async def has_plan(self) -> bool:
        """Whether the chat's last run answered with a plan, which can now be carried out."""
        return self.state == "idle" and ends_in_plan(await self._chat.last_run())

    async def carry_out_plan(self, request: RunRequest) -> None:
        """Start a run that may write. The request's prompt, if any, amends the plan."""
        settings = await self.frontend.settings(self.root)
        await self.start(await carrying_out(request, self._chat, self._project, settings))

    async def steer(
        self, text: str, images: Sequence[Image] = (), focus: Focus | None = None
    ) -> None:
        """The model gets `text` at its next step; if no run is going, in the next run."""
        text = _checked(text)
        if self._remote_run:
            await self._remote_run.steer(text, images, focus)
            return
        if self._going:
            self._going.context.steering.post(_steer(text, images, focus, self._going.context))
        elif images:
            raise Refused("The run has ended, so send the images with a prompt.")
        else:
            await Mailbox(self._chat).post(addition(text))
        self._emit(Queued(text, tuple(map(data_uri, images))))

    async def unqueue(self, text: str = "") -> str:
        """Take back that queued message, or else the latest. Returns its text."""
        queued = (await self.read_state()).queued
        text = text or (queued[-1].text if queued else "")
        if held := [each for each in self._held if each.prompt == text]:
            self._held.remove(held[-1])
            self.log.feed(Unqueued(text))
            return text
        if self._remote_run:
            return await self._remote_run.call("unqueue", text)
        is_withdrawn = self._going and self._going.context.steering.withdraw(text)
        if not (is_withdrawn or await Mailbox(self._chat).withdraw(addition(text))):
            raise Refused("No such message is queued. The model may have got it already.")
        self._emit(Unqueued(text))
        return text

    async def answer(self, text: str, question: str | None = None) -> None:
        if self._remote_run:
            await self._remote_run.call("answer", text, question)
        else:
            await self._asked.answer(_checked(text), question)

    @property
    def is_asking(self) -> bool:
        """Whether the run that is going has a question open."""
        return bool(self.log.state.questions) if self._remote_run else self._asked.run_is_asking

    async def open_questions(self) -> list[Question]:
        if self._remote_run:
            asked = self.log.state.questions
            return [Question(each.question, each.text, options=each.options) for each in asked]
        return await self._asked.open()

    @property
    def _asked(self) -> "Questions | AttemptQuestions":
        attempts = self._going and self._going.attempts
        return attempts.questions if attempts else self._questions

    def pause(self) -> None:
        if self._remote_run:
            self._remote_run.call_soon("pause")
        elif self._going:
            self._going.context.steering.pause()
            self._emit(Pausing())
        else:
            raise Refused("No run is going.")

    def unpause(self) -> None:
        if self._remote_run:
            self._remote_run.call_soon("unpause")
        elif self._going:
            self._going.context.steering.resume()
            self._emit(Resumed())

    async def stop_if_less_restricted(self, flags: Sequence[SettingsSource] = ()) -> None:
        """Stop the run if the user has chosen a stricter mode, since a run keeps its own."""
        if self.state == "idle":
            return
        mode = self._going.context.settings.mode if self._going else self.log.state.mode
        chosen = self._project.config(await self.frontend.settings(self.root), flags).settings
        if mode and is_stricter(chosen.mode, mode):
            self.cancel()
            await self.wait()

    async def resume(self, request: RunRequest | None = None) -> bool:
        """Go on with a paused or unfinished run. True if it is a new run, made like `request`."""
        request = replace(request or RunRequest(""), prompt="Go on.", keeps="settings")
        await self.stop_if_less_restricted(request.flags)
        if self.state != "idle":
            self.unpause()
            return False
        last = await self._chat.last_run()
        if last is None or last.done:
            raise Refused("There is nothing to resume: the chat's last run is done.")
        await self.start(request)
        return True

    def cancel(self, why: str = "") -> None:
        if self._remote_run:
            self._remote_run.call_soon("cancel", why)
        elif self._run:
            self._run.cancel(why)

    # Other processes

    async def attach(self) -> None:
        """Follow the process that has the chat's run or jobs, if that is another one."""
        async with self._attaching:
            known = self._listener.address, self._remote and self._remote.address
            address = Address.read(self._channel) if self.state == "idle" else None
            if address is None or address in known:
                return
            try:
                connection = await connect(address)
            except TimeoutError:
                raise Refused(f"The process that runs chat {self.id} does not answer.") from None
            if connection is None:
                address.remove(self._channel)
                return
            await self.stop_following()
            self.title = await self._chat.title()
            self._follower = Follower(address, connection, self.log, self._feed)
            await self._follower.catch_up()

    async def delivered(self) -> None:
        """Wait until that process has had the calls so far. Raises what it refused them with."""
        if self._follower:
            await self._follower.delivered()

    def detach(self) -> None:
        """The user has left the run, so its approvals wait for as long as it takes."""
        self._is_detached = True
        for limit in self._approval_limits:
            if not limit.expired():
                limit.reschedule(None)

    @property
    def _remote(self) -> Follower | None:
        return self._follower if self._follower and self._follower.is_connected else None

    @property
    def _remote_run(self) -> Follower | None:
        return self._remote if self.state != "idle" else None

    async def stop_following(self) -> None:
        if self._remote:
            await self._remote.close()

    async def _start_serving(self) -> list[events.Notice]:
        try:
            await self._listener.open(self.root)
        except OSError as error:
            self._is_detached = False  # an approval would wait for ever
            return [events.Notice(f"No other process can reach this run: {error}.")]
        return []

    async def _stop_serving_if_idle(self) -> None:
        async with self._lock:
            await self._let_run_finish()
            if not (self._going or any(job.running for job in self._jobs.statuses())):
                await self._listener.close()

    # Background jobs

    @property
    def jobs(self) -> list[JobStatus]:
        """Those that this process or the one that it follows has started, oldest first."""
        return [*self._jobs.statuses(), *(self._remote.facts.jobs if self._remote else ())]

    async def job_output(self, job: str) -> str:
        """The head and tail of all that it has printed. The model still gets what it lacks."""
        remote = self._owner_of(job)
        return await (remote.call("job_output", job) if remote else self._jobs.output(job))

    async def stop_job(self, job: str) -> None:
        remote = self._owner_of(job)
        await (remote.call("stop_job", job) if remote else self._jobs.stop(job))

    def _owner_of(self, job: str) -> Follower | None:
        return None if any(each.job == job for each in self._jobs.statuses()) else self._remote

    # Approvals and the review

    @property
    def requests(self) -> list[Requested]:
        return [*self.log.state.approvals] if self._remote_run else self._requests.waiting

    def settle(self, request: str, choice: str | None, instead: str = "") -> None:
        """Answer a request; None dismisses it. With a denial, the model is told `instead`.

        Dismissing the request of another process leaves it open, since it may be shown there too.
        """
        if not self._remote_run:
            self._requests.settle(request, choice, instead)
        elif choice is not None:
            self._remote_run.call_soon("settle", request, choice, instead)

    async def _ask_approval(self, approval: Approval) -> Answer:
        """Raises `TimeoutError` if the user is there but gives no answer."""
        async with asyncio.timeout(None if self._is_detached else self.review_seconds) as limit:
            self._approval_limits.add(limit)
            try:
                return await self._requests.ask_approval(approval)
            finally:
                self._approval_limits.discard(limit)

    @property
    def review_is_due(self) -> bool:
        """Whether the last run left edits that the user wants to be asked about."""
        if not (self._run and self.ended and self.frontend.interactive):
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
                self.frontend.apply_command,
                quote=bool(show_diff),
            )
            message = f"{message} {await self._notes.with_the_edits()}".rstrip()
            choice = await self._requests.ask_review(message, ended.text, choices)
            if choice != SHOW_DIFF or not show_diff:
                break
            await show_diff()
        if choice not in (APPLY, DISCARD):
            return None
        if choice == APPLY:
            await self._check_for_rival(None)

        async def take(edits: "ReviewByName") -> Decided:
            if edits.review.view.stage.fingerprint() != shown.fingerprint:
                raise Refused("The staged edits have changed since they were shown.")
            return await (edits.apply(name_ignored=False) if choice == APPLY else edits.discard())

        return await self._decide(take)

    # Decisions

    async def apply(self, names: Names = None, hunk: str | None = None) -> Decided:
        await self._check_for_rival(names)
        return await self._decide(lambda edits: edits.apply(names, hunk))

    async def swap(self) -> Decided:
        """Apply this attempt in place of another one at the same prompt."""
        if (rival := await self.edits.applied_rival(await self.read_state())) is None:
            raise Refused("No other attempt at this prompt is applied.")
        if not await self.has_staged_edits():
            raise Refused("This attempt has no staged edits.")
        parts = self._project, self.frontend, self._buffers, self._connections, self._plugins
        other = ChatSession(replace(self._chat, id=rival.chat), *parts)
        for decision in rival.applies:
            if not (undone := await other.undo(decision=decision)).ok:
                raise Refused(f"Attempt {rival.attempt} could not be taken back. {undone.text}")
        self._emit(events.Notice(f"Attempt {rival.attempt} has been taken back.", "info"))
        return await self._decide(lambda edits: edits.apply())

    async def _check_for_rival(self, names: Names) -> None:
        """Two solutions on top of each other are rarely wanted, unless the files are named."""
        if (rival := await self.edits.applied_rival(await self.read_state())) is None:
            return
        applied = f"Attempt {rival.attempt} at this prompt is applied already"
        if names is None:
            raise Refused(f"{applied}. `swap` takes it back and applies this one.")
        self._emit(events.Notice(f"{applied}, and this goes on top of it."))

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
        text = f"{rewound.text} {notes}".rstrip()
        store(new, events.Notice(text, "warning" if rewound.not_undone else "info"))
        return replace(rewound, text=text)

    # Reading the chat's state

    async def read_state(self) -> ChatState:
        """The chat as it is shown, with whatever another process has added to it."""
        async with self._lock:
            if self.state == "idle":
                await self.log.load()
        return self.log.state

    @cached_property
    def edits(self) -> "ChatEdits":
        from .staged_edits import ChatEdits

        return ChatEdits(self._chat, self._project, self.frontend, self._buffers, self._emit)

    @cached_property
    def _notes(self) -> "ChatNotes":
        from .notes import ChatNotes

        return ChatNotes(self._chat, self._project.memory_file, self._emit)

    async def refresh(self) -> StageStatus:
        """Read the stage again, merged with the user's files as they are now, and announce it."""
        if not self.is_busy:
            await self.read_state()
        self.title = await self._chat.title()
        self._stage_revision = await self._chat.stage_revision()
        stage = self.stage = await self.edits.status(
            self.log.state,
            verify_failed=self.ended is not None and self.ended.verified is False,
            record_lapse=bool(self._run),
        )
        if saved := await self.edits.saved(self.log.state.unsaved):
            self._emit(Saved(saved))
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
        config = partial(self._project.config, await self.frontend.settings(self.root))
        last = await self._chat.last_run()
        kept = carried_over(RunRequest(""), last, config(flags).settings.mode)
        return with_default_model(config([kept, *flags]).settings)

    async def has_staged_edits(self) -> bool:
        async with self._lock:  # a decision may be about to take them
            return bool(await self._chat.staged_paths())

    async def text_in_view(self, path: Path) -> str | None:
        """A file's text as the model sees it now; None if it is missing or not text."""
        view = self._going.context.view if self._going else await self.edits.view()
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
        """Stop what this process runs for the chat. The chat itself stays in the journal."""
        self._held.clear()
        await self.stop_following()
        self.cancel(CLOSED)
        self._requests.withdraw_review()
        if self._run:
            await asyncio.wait([self._run.ended])
        await self._resources.close()
        await asyncio.gather(*self._tasks)
        await self._listener.close()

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
        if self.frontend.interactive:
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
        if self.frontend.interactive:
            with suppress(OSError):
                await self.refresh()

    async def _let_run_finish(self) -> None:
        """A run still holds the chat's lock for a moment after its `run_ended`."""
        if self._run and self.ended:
            await asyncio.wait([self._run.ended])

    def _emit(self, event: events.Event) -> None:
        if isinstance(event, events.RunEnded):
            self.ended = event
        elif isinstance(event, Decided) and event.files:
            self.decided_at = time.monotonic()
        self.log.record(event)
        if isinstance(event, events.RunStarted) and self._run:
            self.log.record(ModeSet(self._run.context.settings.mode))
            if images := self._run.context.request.images:
                self.log.record(Attached(tuple(map(data_uri, images))))
        elif isinstance(event, events.RunEnded) and self.log.state.has_plan:
            self.log.record(PlanOffered())
        if isinstance(event, events.RunEnded | JobEnded):
            self._spawn(self._stop_serving_if_idle())
        if isinstance(event, events.RunEnded) and self._held:
            self._spawn(self._start_held())

    def _feed(self, event: events.Event) -> None:
        """For an event of the process that this one follows."""
        if isinstance(event, events.RunStarted):
            self._requests.withdraw_review()
            self._run = self.ended = None
        elif isinstance(event, events.RunEnded):
            self.ended = event
            if self._held:
                self._spawn(self._start_held())
        self.log.feed(event)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _steer(text: str, images: Sequence[Image], focus: Focus | None, context: RunContext) -> User:
    """A selection goes with it, as with a prompt."""
    may_read, selection = context.policy.may_read, focus if focus and focus.text else None
    quoted = selection and selection.path
    return User(
        f"{describe_focus(selection, context.view, may_read)}\n\n{addition(text)}".lstrip(),
        said=(text,),
        images=tuple(images),
        sources=(str(quoted),) if quoted and may_read(quoted) else (),
    )


def _checked(text: str) -> str:
    if not text.strip():
        raise ConfigError("text: should not be empty")
    if len(text) > PROMPT_CHARACTERS:
        raise ConfigError(f"text: should have {PROMPT_CHARACTERS:,} characters at most")
    return well_formed(text)
