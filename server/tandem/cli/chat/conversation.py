"""The chat that the terminal is in: sends it prompts, and shows its events."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

from tandem.app.chat_state import ItemChange, Moment, ToolItem
from tandem.app.commands.functions import ProceedArgs
from tandem.app.commands.perform import perform
from tandem.app.engine import EXPLAINED, Engine
from tandem.app.frontend import Frontend, RunRequest
from tandem.app.log import Update
from tandem.app.plan import PickedSettings
from tandem.app.present.following import from_the_start
from tandem.app.project import Project
from tandem.app.prompt.images import load_images
from tandem.app.session import ChatSession
from tandem.config.settings import Settings, SettingsSource
from tandem.core import events
from tandem.errors import Refused
from tandem_tools.contract import Image

from ..terminal.transcript import Transcript
from .draft import named_images
from .menus import Menus
from .rendering import Renderer, Status
from .requests import RequestMenus, TerminalReview

log = logging.getLogger(__name__)

_REPLAYED_RUNS = 5


class Conversation:
    session: ChatSession
    status: Status
    review: TerminalReview
    _requests: RequestMenus

    def __init__(
        self,
        engine: Engine,
        project: Project,
        flags: Sequence[SettingsSource],
        write: Callable[[Sequence[str]], None],
        redraw: Callable[[], None],
    ) -> None:
        self.engine, self.project = engine, project
        self.renderer = Renderer()
        self.transcript = Transcript(self.renderer, write)
        self.menus = Menus(self.renderer, self.transcript.paragraph, redraw)
        self._flags, self.redraw = flags, redraw
        self._picked = PickedSettings("the command")
        self._frontend = Frontend(
            interactive=True,
            request=lambda prompt: self._request(prompt, {}),
            leave_plan_mode=self._leave_plan_mode,
            offers_trust=True,
            apply_command="/apply",
        )
        self._tasks: set[asyncio.Task[None]] = set()
        self.has_alerts = False
        self._asked_at = 0.0
        self._unsubscribe: Callable[[], None] | None = None

    async def open(self, chat: str | None) -> None:
        """Go to the chat with that id, or for None to a new one."""
        if self._unsubscribe and self.session.runs_here:
            raise Refused("A run is going. Esc stops it.")
        engine, root, frontend = self.engine, self.project.root, self._frontend
        session = await (
            engine.open_chat(root, chat, frontend) if chat else engine.new_chat(root, frontend)
        )
        await session.attach()
        await session.read_state()
        if self._unsubscribe:
            self._unsubscribe()
            self.close_review()
            self._requests.withdraw_all()
        self.session, self.status = session, Status(self.renderer, session)
        self.review = TerminalReview(session, self.renderer, self.transcript, self.menus)
        self._requests = RequestMenus(session, self.menus, self.review, self.spawn, self._carry_out)
        self._unsubscribe = session.log.subscribe(self._follow)
        if chat:
            await self._replay()
        await self.show_settings()

    def settings(self) -> Settings:
        return self.project.config((), self.flags()).settings

    async def pick(self, **values: Any) -> None:
        """Set settings for the prompts to come."""
        self._picked.pick(**values)
        await self.show_settings()

    async def show_settings(self) -> None:
        settings = await self.session.next_settings(self.flags())
        shown = [settings.model or "no model", f"mode {settings.mode}"]
        if settings.reasoning != "auto":
            shown.append(f"reasoning {settings.reasoning}")
        if settings.attempts > 1:
            shown.append(f"{settings.attempts} attempts")
        self.status.settings, self.has_alerts = shown, settings.alerts
        self.redraw()

    async def send(self, text: str, begun_at: float = float("inf"), **settings: Any) -> None:
        """Start a run, steer it, or answer it. `settings` are for a new run alone."""
        if settings and self.session.state != "idle":
            raise Refused("A run is going. Esc stops it.")
        paths = named_images(text, [Path.cwd(), self.session.root])
        request = self._request(text, settings, await load_images(paths))
        if self.session.is_asking and begun_at < self._asked_at:  # it was meant as a steer
            await self.session.steer(text, request.images)
        else:
            await self.session.send(request)
        for path in paths:
            self.transcript.note(f"Attached {path.name}.")

    def close_review(self) -> None:
        if self.session.state == "idle":
            for request in self.session.requests:
                self.session.settle(request.request, None)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """In the background. A failure is shown, and the conversation goes on."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_ended)
        return task

    async def close(self, *, keep_running: bool) -> None:
        """A run of another process goes on in any case."""
        if keep_running:
            self.session.detach()
        elif self.session.runs_here:
            self.session.cancel()
            await self.session.wait()
        if self._unsubscribe:  # the jobs that end with the process are no news
            self._unsubscribe()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def flags(self) -> list[SettingsSource]:
        return [*self._flags, self._picked.source]

    def _request(
        self, text: str, settings: dict[str, Any], images: Sequence[Image] = ()
    ) -> RunRequest:
        flags = [*self.flags(), SettingsSource("the command", settings)]
        return RunRequest(text, flags, folder=Path.cwd(), images=images)

    def _leave_plan_mode(self) -> None:
        self._picked.leave_plan_mode(lambda: self.settings().mode)
        self.spawn(self.show_settings())

    async def _carry_out(self) -> None:
        await perform(self.session, "proceed", ProceedArgs())

    async def _replay(self) -> None:
        state = self.session.log.state
        self.transcript.finish_text()
        self.transcript.note(f"Chat {state.chat}", "bold")
        first = 0
        if state.runs > _REPLAYED_RUNS:
            moment = Moment(state.runs - _REPLAYED_RUNS + 1)
            first = next(at for at, item in enumerate(state.items) if item.moment == moment)
            self.transcript.note(f"`tandem show {state.chat}` has its earlier runs.")
        self._show(from_the_start(state, first))
        self._requests.follow(None)
        if state.state == "idle":
            self.transcript.finish_text()
            if (stage := await self.session.refresh()).files:
                staged = f"Staged: {stage.summary}, {stage.verdict}. See /diff or /review."
                self.transcript.note(staged)

    def _follow(self, update: Update) -> None:
        if isinstance(update.event, events.Asked):
            self._asked_at = time.monotonic()
        elif isinstance(update.event, events.RunEnded):
            self.spawn(self.show_settings())
        self._show(update.changes)
        self._requests.follow(update.event)
        self.redraw()

    def _show(self, changes: Sequence[ItemChange]) -> None:
        """An attempt's calls are left out, since the status has a line for each attempt."""
        self.transcript.show(
            each for each in changes if not (isinstance(each.new, ToolItem) and each.new.attempt)
        )

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if task.cancelled() or not (error := task.exception()):
            return
        if not isinstance(error, EXPLAINED):
            log.error("the terminal chat failed", exc_info=error)
            error = f"Tandem failed: {type(error).__name__}: {error}"
        self.transcript.note(str(error), "red")
