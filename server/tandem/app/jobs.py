"""A chat's background commands, as the model and the user follow them."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from pathlib import Path

from tandem.core.events import Emit
from tandem.core.messages import User
from tandem.core.ports import RecordingFailed
from tandem.errors import Refused
from tandem.frozen import Frozen
from tandem.journal.chat import Chat
from tandem.journal.questions_and_queue import Mailbox
from tandem.journal.transcript import count_events
from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import Rules
from tandem.sandbox.processes import Output
from tandem_tools.command_output import KEPT_BYTES, plain_text
from tandem_tools.contract import Completed, Running, Runs, ToolError
from tandem_tools.job import Action, Ended, JobReport

from .events import JobEnded, JobEndedBetweenRuns, JobListening, JobListeningBetweenRuns, JobStarted
from .present.status_lines import brief

MOST_RUNNING = 8
MOST_ENDED = 20
SHOWN_BYTES = 200_000
_QUICK_FAILURE_SECONDS = 0.2
_SETTLE_SECONDS = 0.1
_WITHHELD = b"[Its earlier output is withheld, since a new rule limits what may be read.]\n"
_OUTDATED = "sees the files as they were when it started. Start it again to show it the changes"
_FOLLOWING = "has the changed files. Start it again only if it does not reload them by itself"


class JobStatus(Frozen):
    job: str
    command: str
    running: bool
    code: int | None
    """None while it runs, and if it was stopped."""
    urls: Sequence[str] = ()


class _Job:
    def __init__(self, id: str, command: str, effect: Runs, running: Running) -> None:
        self.id, self.command, self.effect = id, command, effect
        self.running: Running | None = running
        """Dropped at its end, since it holds all of the output."""
        self.done = Completed(None, "")
        self.began = time.monotonic()
        self.for_user, self.unread = Output(SHOWN_BYTES), Output(KEPT_BYTES)
        self.has_unread = self.told_ended = self.told_outdated = False
        self.stopped_by = ""
        self.urls: list[str] = []
        self._told_urls = 0
        self.ended: asyncio.Task[None] | None = None

    async def collect(self, seconds: float = 0) -> None:
        if self.running and (data := (await self.running.new_output(seconds)).encode()):
            self.for_user.add(data)
            self.unread.add(data)
            self.has_unread = True

    async def wait(self, seconds: float | None = None) -> None:
        assert self.ended
        await asyncio.wait([self.ended], timeout=seconds)

    async def stop(self) -> None:
        if self.running:
            with suppress(ToolError):  # its report says so
                await self.running.stop()
        await self.wait()

    def take_news(self, name: str) -> list[str]:
        """While it runs."""
        assert self.running
        urls, self._told_urls = self.urls[self._told_urls :], len(self.urls)
        news = [f"[{name} is listening. The user can open {url}]" for url in urls]
        if not self.told_outdated and self.running.outdated:
            self.told_outdated = True
            news.append(f"[{name} {_FOLLOWING if self.running.follows_view else _OUTDATED}.]")
        return [*news, *self.running.take_notes()]

    @property
    def state(self) -> str:
        if self.running:
            return f"has been running for {time.monotonic() - self.began:.1f} s"
        if self.done.code is not None:
            return f"has ended with exit code {self.done.code}"
        return f"was stopped{self.stopped_by}"


class ChatJobs:
    """Implements `tandem_tools.job.Jobs`. The chat's shell owns the processes, and ends them."""

    def __init__(
        self, chat: Chat, emit: Emit, is_idle: Callable[[], bool], folder: Path | None = None
    ) -> None:
        """What ended jobs have printed is kept in `folder`, for the user alone."""
        self._folder = folder
        self._redact: Callable[[str], str] = str
        self._chat, self._emit, self._is_idle = chat, emit, is_idle
        self._jobs: dict[str, _Job] = {}
        self._last_id = 0
        self._read_limits: set[str] = set()
        self._denials: set[str] = set()

    def follow(self, rules: Rules, redact: Callable[[str], str]) -> None:
        """A run begins. What was printed under looser rules may hold what these forbid."""
        limits = {str(rule) for rule in (*rules.deny, *rules.ask) if rule.kind == "read"}
        if limits - self._read_limits:
            for job in self._jobs.values():
                if job.has_unread:
                    job.unread = Output(KEPT_BYTES)
                    job.unread.add(_WITHHELD)
        self._read_limits, self._redact = limits, redact

    async def enforce(self, policy: Policy) -> None:
        """Stop those that a new deny rule forbids. What they wrote joins the run's stage."""
        for job in list(self._jobs.values()):
            if job.running and (rule := policy.broken_by(job.effect, self._denials)):
                job.stopped_by = f" by the new deny rule {rule.cited}"
                await job.stop()
        self._denials = set(map(str, policy.denials))

    # For the model

    async def next_id(self) -> str:
        if len(running := [job.id for job in self._jobs.values() if job.running]) >= MOST_RUNNING:
            raise ToolError(
                f"A chat may run {MOST_RUNNING} jobs. Stop one of {', '.join(running)}."
            )
        recorded = await count_events(self._chat, JobStarted.type)
        self._last_id = max(self._last_id, recorded) + 1
        return str(self._last_id)

    async def add(
        self, id: str, command: str, effect: Runs, running: Running, ended: Ended | None = None
    ) -> JobReport:
        for old in [job for job in self._jobs.values() if not job.running][:-MOST_ENDED]:
            del self._jobs[old.id]
        job = self._jobs[id] = _Job(id, command, effect, running)
        self._emit(JobStarted(id, command))
        job.ended = asyncio.create_task(self._follow(job, running, ended))
        await job.wait(_QUICK_FAILURE_SECONDS)
        return JobReport("", f"[Started as job {id}]") if job.running else self._report(job)

    async def report(self, id: str | None, action: Action, seconds: float) -> JobReport:
        job = self._find(id or self._only_job(), ToolError)
        if action == "stop":
            await job.stop()
        elif action == "wait":
            await job.wait(seconds)
        elif not job.has_unread:
            await job.collect(seconds)
            await job.wait(min(seconds, _SETTLE_SECONDS))  # more lines, or the end, often follow
        await job.collect()
        return self._report(job)

    async def news(self) -> User | None:
        """What the model has not been told yet: that a job has ended, or is out of date."""
        lines: list[str] = []
        for job in self._jobs.values():
            name = f"Job {job.id} ({brief(job.command, 60)})"
            if not (job.running or job.told_ended):
                job.told_ended = True
                more = " Job has the rest of its output." if job.has_unread else ""
                lines += f"[{name} {job.state}.{more}]", *job.done.notes
            elif job.running:
                lines += job.take_news(name)
        return User("\n".join(lines)) if lines else None

    # For the user

    def statuses(self) -> list[JobStatus]:
        return [
            JobStatus(job.id, job.command, job.running is not None, job.done.code, [*job.urls])
            for job in self._jobs.values()
        ]

    async def output(self, id: str) -> str:
        if id not in self._jobs and (file := self._file_of(id)):
            with suppress(FileNotFoundError):
                return (await asyncio.to_thread(file.read_bytes)).decode(errors="replace")
        job = self._find(id, Refused)
        await job.collect()
        return plain_text(job.for_user.text())

    async def stop(self, id: str) -> None:
        job = self._find(id, Refused)
        if job.running:
            job.stopped_by = " by the user"
        await job.stop()

    async def close(self) -> None:
        """Call it once the shell has ended them. Another process may run the chat's next prompt."""
        for job in self._jobs.values():
            await job.wait()
            job.has_unread, job.stopped_by = False, job.stopped_by or " when the chat was closed"
        if news := await self.news():
            with suppress(RecordingFailed):  # the chat may have been deleted
                await Mailbox(self._chat).post(news.text)
        self._jobs = {}

    async def _follow(self, job: _Job, running: Running, ended: Ended | None) -> None:
        previews = asyncio.create_task(self._announce(job, running))
        try:
            done = await running.wait()
            assert done
            job.done = Completed(done.code, "", notes=done.notes)
            if ended:
                with suppress(RecordingFailed):  # the chat may have been deleted
                    await ended(done, as_job=True)
        except ToolError as error:
            job.done = Completed(None, "", notes=(str(error),))
        finally:
            previews.cancel()
            await asyncio.wait([previews])
            job.urls = []
            await job.collect()
            await self._keep_output(job)
            job.running = None
            event = JobEndedBetweenRuns if self._is_idle() else JobEnded
            self._emit(event(job.id, job.command, job.done.code))

    def _file_of(self, id: str) -> Path | None:
        return self._folder / f"job-{id}.txt" if self._folder and id.isdecimal() else None

    async def _keep_output(self, job: _Job) -> None:
        if file := self._file_of(job.id):
            text = self._redact(plain_text(job.for_user.text()))
            with suppress(OSError):  # the chat may have been deleted
                await asyncio.to_thread(file.write_bytes, text.encode(errors="replace"))

    async def _announce(self, job: _Job, running: Running) -> None:
        async with aclosing(running.addresses()) as addresses:
            async for url in addresses:
                job.urls.append(url)
                listening = JobListeningBetweenRuns if self._is_idle() else JobListening
                self._emit(listening(job.id, url))

    def _report(self, job: _Job) -> JobReport:
        output, job.unread, job.has_unread = job.unread.text(), Output(KEPT_BYTES), False
        status = f"[Job {job.id} {job.state}{'' if output else '; no new output'}]"
        if job.running:
            job.told_outdated &= job.running.follows_view  # the other kind bears repeating
            return JobReport(output, status, notes=job.take_news("It"))
        notes = () if job.told_ended else job.done.notes
        job.told_ended = True
        return JobReport(output, status, ok=not job.done.code, notes=notes, has_ended=True)

    def _only_job(self) -> str:
        """The one that is running, or else the last that ran."""
        ids = [job.id for job in self._jobs.values() if job.running] or [*self._jobs][-1:]
        if len(ids) != 1:
            raise ToolError(f"Give an id: {', '.join(ids)}." if ids else "No job is running.")
        return ids[0]

    def _find(self, id: str, error: type[Exception]) -> _Job:
        if job := self._jobs.get(id.strip()):
            return job
        known = (
            f"The jobs are {', '.join(self._jobs)}" if self._jobs else "Jobs end when Tandem exits"
        )
        raise error(f"There is no job {id}. {known}.")
