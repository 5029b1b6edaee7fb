"""Background jobs."""

from dataclasses import asdict

from tandem.app.session import ChatSession
from tandem.errors import Refused

from ..arguments import (
    ChatArgs,
    JobArgs,
)
from ..presenter import ChatPresenter
from .base import CommandGroup, Json


class JobCommands(CommandGroup):
    async def stop(self, args: JobArgs) -> Json:
        session, job = await self._find_job(args)
        await session.stop_job(job)
        return {"chat": session.id, "job": job}

    async def jobs(self, args: ChatArgs) -> list[Json]:
        return list(map(asdict, (await self._chats.resolve(args.chat, _has_jobs)).session.jobs))

    async def output(self, args: JobArgs) -> Json:
        session, job = await self._find_job(args)
        return {"chat": session.id, "job": job, "text": await session.job_output(job)}

    async def _find_job(self, args: JobArgs) -> tuple[ChatSession, str]:
        session = (await self._chats.resolve(args.chat, _has_jobs)).session
        running = [each.job for each in session.jobs if each.running]
        if args.job is None and not running:
            raise Refused("No job is running.")
        return session, args.job or running[-1]


def _has_jobs(presenter: ChatPresenter) -> bool:
    return any(each.running for each in presenter.session.jobs)
