"""What a front end talks to. There is one in a process."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from tandem.config.paths import UserPaths
from tandem.core.events import Emit, Event
from tandem.core.ports import RecordingFailed
from tandem.errors import ConfigError, Refused
from tandem.journal.chat import Chat, ChatBusy
from tandem.journal.journal import Journal, Summary
from tandem.models.litellm_worker.process import Worker
from tandem.provider_keys import key_values
from tandem.sandbox.overlay import overlayfs
from tandem.workspace.editor.buffers import Buffers
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from .frontend import PROMPT_CHARACTERS, Frontend, RunRequest
from .middleware.structured_output import validator_of
from .project import Project, model_options
from .review.review import Review, check_root
from .run.active import ActiveRun, Launch
from .run.memory_file import read_memory
from .run.plugins import Plugins, load_plugins

log = logging.getLogger(__name__)

EXPLAINED = (Refused, ChatBusy, RecordingFailed, ToolError)
"""The errors whose message is all that the user needs."""


class Engine:
    def __init__(self, user_paths: UserPaths, worker: Worker, buffers: Buffers) -> None:
        self.user_paths, self.worker, self.buffers = user_paths, worker, buffers
        with suppress(OSError):  # the journal reports it, with the cause
            user_paths.make_private()
        self.journal = Journal(user_paths.state, key_values(os.environ))
        self._projects: dict[Path, Project] = {}
        self._runs: set[ActiveRun] = set()

    def project(self, root: Path) -> Project:
        if root not in self._projects:
            self._projects[root] = Project(root, self.user_paths)
        return self._projects[root]

    async def summaries(self, root: Path, limit: int | None) -> list[Summary]:
        """The project's chats, newest first."""
        await self._follow_rename(root)
        return await self.journal.summaries(root, limit)

    async def adopt(self, root: Path, former: Path) -> None:
        """Give the project the chats and notes that it had when it was at `former`."""
        await self.journal.move_project(former, root)
        old, new = self.project(former).memory_file, self.project(root).memory_file
        if old.exists() and not new.exists():
            new.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            old.rename(new)

    async def _follow_rename(self, root: Path) -> None:
        with suppress(RecordingFailed):  # whatever needs the journal next reports it
            if former := await self.journal.former_place(root):
                await self.adopt(root, former)

    async def chat(self, root: Path, name: str | None) -> Chat:
        """The chat with that id; for None or "last", the project's latest."""
        if name in (None, "last"):
            latest = await self.summaries(root, 1)
            if not latest:
                raise ConfigError(f"There is no chat in {root} yet.")
            name = latest[0].chat
        await self._follow_rename(root)
        if chat := await self.journal.find(name):
            return chat
        raise ConfigError(f"There is no chat {name}. `tandem chats` lists them.")

    async def start(self, job: RunRequest, frontend: Frontend) -> ActiveRun:
        """Returns once the run is on record. What can be refused at once is refused here."""
        _check(job)
        self.worker.warm()
        await self._follow_rename(job.root)
        chat = await self.chat(job.root, job.chat) if job.chat else None
        project = self.project(chat.root if chat else job.root)
        check_root(project.root)
        config = project.config(frontend.settings, job.flags)
        if not (frontend.offers_trust and project.should_offer_trust(config)):
            model_options(config.settings)
            await project.sandbox(config.settings)

        if chat is None:
            memory = read_memory(project.memory_file)
            chat = await self.journal.create(project.root, job.prompt, memory)
        with ExitStack() as lock:
            lock.enter_context(chat.locked(self.user_paths.for_chat(chat.id)))
            view = await self.view(chat)
            frontend = replace(frontend, emit=partial(_observed, frontend.emit))
            number = await chat.begin_run(job.prompt)
            launch = Launch(
                job, frontend, project, config, chat, number, view, self.worker, self._plugins
            )
            run = ActiveRun(launch, lock.pop_all())
        self._runs.add(run)
        run.ended.add_done_callback(lambda _: self._runs.discard(run))
        return run

    async def view(self, chat: Chat) -> ProjectView:
        return ProjectView(chat.root, self.buffers, await chat.stage())

    async def peek(self, chat: Chat) -> Review:
        """A chat's edits, only to look at."""
        return Review(self.project(chat.root), chat, await self.view(chat))

    @asynccontextmanager
    async def review(self, chat: Chat, frontend: Frontend | None = None) -> AsyncGenerator[Review]:
        """A chat's edits, to take or drop. Raises `ChatBusy` while it has a run."""
        with chat.locked(self.user_paths.for_chat(chat.id)):
            review = await self.peek(chat)
            if frontend and frontend.editor:
                closed_files = review.project.config(frontend.settings).settings.closed_files
                review = replace(review, editor=frontend.editor, closed_files=closed_files)
            yield review

    async def delete(self, chat: Chat) -> None:
        folder = self.user_paths.for_chat(chat.id)
        with chat.locked(folder):
            # First, since on a full disk the journal needs that space to delete anything.
            await asyncio.to_thread(overlayfs.remove, folder / "sandbox")
            await self.journal.delete(chat)
        await asyncio.to_thread(overlayfs.remove, folder)

    async def close(self) -> None:
        runs = list(self._runs)
        for run in runs:
            run.cancel()
        await asyncio.gather(*(run.ended for run in runs), return_exceptions=True)
        await self.worker.close()
        await self.journal.close()

    @cached_property
    def _plugins(self) -> Plugins:
        return load_plugins()


def _check(job: RunRequest) -> None:
    if not job.prompt.strip():
        raise ConfigError("The prompt is empty.")
    if len(job.prompt) > PROMPT_CHARACTERS:
        raise ConfigError(f"The prompt is longer than {PROMPT_CHARACTERS:,} characters.")
    if job.schema is not None:
        validator_of(job.schema)


def _observed(observer: Emit, event: Event) -> None:
    """A broken observer costs a line in the log, never the run."""
    try:
        observer(event)
    except Exception:
        log.warning("an observer failed on %s", event.type, exc_info=True)
