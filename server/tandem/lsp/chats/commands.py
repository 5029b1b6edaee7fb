"""The editor's commands and requests. Each turns its arguments into a call to a `ChatSession`."""

import asyncio
import os
from base64 import b64encode
from collections.abc import Awaitable
from dataclasses import asdict, replace
from typing import Any

from tandem.app.engine import EXPLAINED
from tandem.app.events import ApprovalRequested, Decided, Requested
from tandem.app.frontend import RunRequest
from tandem.app.present.status_lines import brief
from tandem.app.session import ChatSession
from tandem.config.settings import Settings
from tandem.errors import ConfigError, Refused
from tandem.models.providers import PROVIDERS
from tandem.workspace.editor.uris import name_in, uri_of

from .arguments import (
    ApprovalArgs,
    Arguments,
    ChatArgs,
    DenialArgs,
    FileArgs,
    JobArgs,
    ProceedArgs,
    ProjectArgs,
    ResolveArgs,
    RestoreArgs,
    ResumeArgs,
    ReviewArgs,
    RewindArgs,
    RunArgs,
    SendArgs,
    SettingsArgs,
    ShowArgs,
    TextArgs,
    UndoArgs,
)
from .editor_config import tools_of
from .presenter import ChatPresenter
from .registry import ChatRegistry
from .services import EditorServices
from .start_run import send_prompt

Json = dict[str, Any]


class Commands:
    """A method has its command's name, and the type of its argument says which fields it takes."""

    def __init__(self, services: EditorServices, chats: ChatRegistry) -> None:
        self._services, self._chats, self._client = services, chats, services.client

    async def run(self, args: RunArgs) -> Json:
        async def start(session: ChatSession, request: RunRequest) -> None:
            await session.start(replace(request, keeps="nothing"))  # `run` or `ask` is the choice

        presenter = await send_prompt(self._services, self._chats, args, start)
        return await _started(presenter, wait=args.wait)

    async def ask(self, args: RunArgs) -> Json:
        return await self.run(args.model_copy(update={"mode": "read"}))

    async def send(self, args: SendArgs) -> Json:
        """Without text, it sends the draft on the chat's page."""
        shared = args.model_dump(exclude={"text", "chat", "question"})
        prompt = RunArgs(prompt=args.text, **shared)
        if args.chat or not args.new:
            presenter = await self._chats.resolve(
                args.chat, lambda presenter: not args.text and presenter.page.draft()
            )
            text = args.text or presenter.page.draft()
            if not text:
                raise Refused("Write under the chat's last heading first, and save if you must.")
            if args.question and presenter.session.is_asking:
                return await self.answer(
                    TextArgs(text=text, chat=presenter.session.id, question=args.question)
                )
            if (args.mode or args.attempts) and _is_running(presenter):
                raise Refused("A run is going, so its mode and attempts cannot be changed.")
            prompt = prompt.model_copy(update={"prompt": text, "chat": presenter.session.id})
        presenter = await send_prompt(self._services, self._chats, prompt, ChatSession.send)
        if not args.text:
            self._client.spawn(presenter.page.refresh(sent=prompt.prompt))
        return {"chat": presenter.session.id}

    async def proceed(self, args: ProceedArgs) -> Json:
        planned = [presenter for presenter in self._chats if await presenter.session.has_plan()]
        chat = (await self._chats.resolve(args.chat, planned.__contains__)).session.id
        prompt = RunArgs(prompt=args.text, chat=chat)
        started = await send_prompt(self._services, self._chats, prompt, ChatSession.carry_out_plan)
        return await _started(started, wait=args.wait)

    async def steer(self, args: TextArgs) -> Json:
        session = (await self._chats.resolve(args.chat, _is_running)).session
        await session.steer(args.text)
        if session.state == "idle":
            self._client.tell("no run is going, so the chat's next one will be told.")
        return {"chat": session.id}

    async def answer(self, args: TextArgs) -> Json:
        asking = [
            presenter for presenter in self._chats if await presenter.session.open_questions()
        ]
        waiting = [presenter for presenter in asking if presenter.session.is_asking] or asking
        session = (await self._chats.resolve(args.chat, waiting.__contains__)).session
        await session.answer(args.text, args.question)
        if session.state == "idle":
            self._client.tell("the run has ended, so the chat's next one gets your answer.")
        return {"chat": session.id}

    async def pause(self, args: ChatArgs) -> Json:
        presenter = await self._chats.resolve(
            args.chat, lambda presenter: presenter.session.state == "running"
        )
        presenter.session.pause()
        return {"chat": presenter.session.id}

    async def resume(self, args: ResumeArgs) -> Json:
        presenter = await self._chats.resolve(
            args.chat, lambda presenter: presenter.session.state == "paused"
        )
        self._services.documents.user_stopped_typing()
        started = await presenter.session.resume(tools_of(self._client))
        return await _started(presenter, wait=started and args.wait)

    async def cancel(self, args: ChatArgs) -> Json:
        session = (await self._chats.resolve(args.chat, _is_running)).session
        session.cancel()
        return {"chat": session.id}

    async def stop(self, args: JobArgs) -> Json:
        session, job = await self._find_job(args)
        await session.stop_job(job)
        return {"chat": session.id, "job": job}

    async def jobs(self, args: ChatArgs) -> list[Json]:
        return list(map(asdict, (await self._chats.resolve(args.chat, _has_jobs)).session.jobs))

    async def output(self, args: JobArgs) -> Json:
        session, job = await self._find_job(args)
        return {"chat": session.id, "job": job, "text": await session.job_output(job)}

    async def approve(self, args: ApprovalArgs) -> Json:
        session, request = self._find_request(args)
        session.settle(request.request, args.choice or request.choices[1])
        return {"chat": session.id}

    async def deny(self, args: DenialArgs) -> Json:
        session, request = self._find_request(args)
        choice = request.choices[0] if isinstance(request, ApprovalRequested) else None
        session.settle(request.request, choice, args.text)
        return {"chat": session.id}

    async def new(self, args: ProjectArgs) -> Json:
        session = await self._services.engine.new_chat(self._chats.root(args.uri))
        return await self.show(ShowArgs(chat=self._chats.add(session).session.id))

    async def show(self, args: ShowArgs) -> Json:
        presenter = await self._chats.resolve(args.chat)
        session, page = presenter.session, presenter.page
        if args.job:
            await page.write_job(args.job)
            self._client.spawn(self._client.show(page.job_path))
            return {"chat": session.id, "uri": page.job_path.as_uri()}
        if args.chat:
            session.make_latest()
        await presenter.adopt_page()
        self._client.spawn(page.show())
        return {"chat": session.id, "uri": page.path.as_uri()}

    async def diff(self, args: ChatArgs) -> Json:
        presenter = await self._chats.resolve(args.chat, _has_edits)
        self._client.spawn(presenter.show_diff())
        return {"chat": presenter.session.id}

    async def status(self, args: ChatArgs) -> Json:
        try:
            presenter = await self._chats.resolve(args.chat, _is_running)
        except ConfigError:
            if args.chat:
                raise
            self._client.tell("there is no chat here yet.")
            return {"chat": None, "state": "idle"}
        session = presenter.session
        stage = await session.refresh() if session.state == "idle" else session.stage
        doing, reason = (
            presenter.progress and presenter.progress.doing,
            session.ended and session.ended.reason,
        )
        facts = [f"chat {session.id}", doing or reason or "idle"]
        if stage.files:
            facts.append(f"staged: {stage.summary}, {stage.verdict}")
        facts += [f"job {j.job}: {brief(j.command, 40)}" for j in session.jobs if j.running]
        self._client.tell(" · ".join(facts))
        return {
            "chat": session.id,
            "state": session.state,
            "doing": doing,
            "reason": reason,
            "staged": sorted(stage.files.values()),
            "verified": stage.verified,
            "verdict": stage.verdict,
            "plan": await session.has_plan(),
            "requests": [_without_type(request) for request in _approvals(session)],
        }

    async def apply(self, args: ReviewArgs) -> Json:
        session = (await self._chats.resolve(args.chat, _has_edits)).session
        return await self._decide(session, session.apply(_names(args), args.hunk), wait=args.wait)

    async def discard(self, args: ReviewArgs) -> Json:
        session = (await self._chats.resolve(args.chat, _has_edits)).session
        return await self._decide(session, session.discard(_names(args), args.hunk), wait=args.wait)

    async def undo(self, args: UndoArgs) -> Json:
        if args.hunk is not None:
            raise ConfigError("hunk: needs apply or discard")
        session = (
            await self._chats.resolve(args.chat, lambda presenter: presenter.session.stage.undoable)
        ).session
        undoing = session.undo(_names(args), args.decision)
        return await self._decide(session, undoing, wait=args.wait)

    async def restore(self, args: RestoreArgs) -> Json:
        last = max((presenter.session.decided_at for presenter in self._chats), default=0)
        presenter = await self._chats.resolve(
            args.chat, lambda presenter: presenter.session.decided_at == last
        )
        session = presenter.session
        return await self._decide(session, session.restore(args.decision), wait=args.wait)

    async def resolve(self, args: ResolveArgs) -> Json:
        session = (await self._chats.resolve(args.chat, _has_edits)).session
        deciding = session.resolve(_name(args.path), args.choice)
        return await self._decide(session, deciding, wait=args.wait)

    async def rewind(self, args: RewindArgs) -> Json:
        old = await self._chats.resolve(args.chat)
        rewound = await old.session.rewind(args.run, args.step)
        new = await self._chats.resolve(rewound.chat)
        new.session.make_latest()
        if self._services.documents.at(old.page.path):
            self._client.spawn(new.show())
        self._client.tell(rewound.text)
        return asdict(rewound)

    async def chats(self, args: ProjectArgs) -> list[Json]:
        summaries = await self._services.engine.summaries(self._chats.root(args.uri), 100)
        states = {
            session.id: "waiting" if session.needs_user else session.state
            for session in self._services.engine
        }
        return [asdict(each) | {"state": states.get(each.chat, "idle")} for each in summaries]

    async def transcript(self, args: ChatArgs) -> list[Json]:
        return await (await self._chats.resolve(args.chat)).session.transcript()

    async def changes(self, args: ChatArgs) -> Json:
        session = (await self._chats.resolve(args.chat, _has_edits)).session
        files: list[Json] = []
        for change in await session.changes():
            described = asdict(change) | {"path": change.name, "uri": uri_of(change.path)}
            del described["name"]
            files.append(described)
        verified, ignored = await session.verified(), await session.ignored()
        return {"chat": session.id, "verified": verified, "ignored": ignored, "files": files}

    async def contents(self, args: FileArgs) -> Json:
        session = (await self._chats.resolve(args.chat, _has_edits)).session
        changes = (await session.pending([_name(args.path)])).changes  # two, for a move
        sides = {"old": [each.base for each in changes], "new": [each.new for each in changes]}
        return {
            side: next((b64encode(state.data).decode() for state in states if state), None)
            for side, states in sides.items()
        }

    async def settings(self, args: SettingsArgs) -> Json:
        settings = await self._next_settings(args)
        return settings.model_dump(include={"model", "mode", "reasoning", "attempts"})

    async def models(self, args: SettingsArgs) -> list[Json]:
        models = await self._services.engine.models(await self._next_settings(args))
        return [asdict(each) for each in models]

    async def commands(self, args: ProjectArgs) -> list[Json]:
        engine, root = self._services.engine, self._chats.root(args.uri)
        settings = await engine.frontend.settings(root)
        commands = await asyncio.to_thread(engine.project(root).commands, settings)
        return [
            {"name": each.name, "description": each.description, "hint": each.argument_hint}
            for each in commands
        ]

    async def providers(self, args: Arguments) -> list[Json]:
        return [asdict(each) | {"has_key": each.variable in os.environ} for each in PROVIDERS]

    async def _next_settings(self, args: SettingsArgs) -> Settings:
        if args.chat:
            return await (await self._chats.resolve(args.chat)).session.next_settings()
        engine = self._services.engine
        session = await engine.new_chat(self._chats.root(args.uri))
        try:
            return await session.next_settings()
        finally:
            await engine.close_chat(session)

    async def _decide(
        self, session: ChatSession, deciding: Awaitable[Decided], *, wait: bool
    ) -> Json:
        async def in_background() -> None:
            try:
                await deciding
            except EXPLAINED as error:
                self._client.warn(str(error))

        if not wait:
            self._client.spawn(in_background())
            return {"chat": session.id}
        decided = await deciding
        return {
            "chat": session.id,
            "ok": decided.ok,
            "applied": decided.action == "apply" and decided.ok and bool(decided.files),
            "changed": decided.files,
            "conflicts": decided.conflicts,
            "refused": decided.refused,
            "unsaved": decided.unsaved,
            "text": decided.text,
            "decision": decided.decision,
        }

    async def _find_job(self, args: JobArgs) -> tuple[ChatSession, str]:
        session = (await self._chats.resolve(args.chat, _has_jobs)).session
        running = [each.job for each in session.jobs if each.running]
        if args.job is None and not running:
            raise Refused("No job is running.")
        return session, args.job or running[-1]

    def _find_request(self, args: ApprovalArgs) -> tuple[ChatSession, Requested]:
        """A review is answered only by its id, so that a bare yes never applies anything."""
        sessions = [
            presenter.session
            for presenter in self._chats
            if args.chat in (None, presenter.session.id)
        ]
        if args.request is not None:
            found = [(s, r) for s in sessions for r in s.requests if r.request == args.request]
        else:
            found = [(session, request) for session in sessions for request in _approvals(session)]
        if len(found) > 1:
            ids = ", ".join(request.request for _, request in found)
            raise Refused(f"Several requests are waiting, so name one: {ids}.")
        if not found:
            raise Refused(
                "That request is no longer waiting." if args.request else "No request is waiting."
            )
        return found[0]


async def _started(presenter: ChatPresenter, *, wait: bool) -> Json:
    return (await presenter.until_settled()).to_json() if wait else {"chat": presenter.session.id}


def _is_running(presenter: ChatPresenter) -> bool:
    return presenter.session.state != "idle"


def _has_jobs(presenter: ChatPresenter) -> bool:
    return any(each.running for each in presenter.session.jobs)


def _has_edits(presenter: ChatPresenter) -> bool:
    return bool(presenter.session.stage.files)


def _approvals(session: ChatSession) -> list[Requested]:
    return [request for request in session.requests if isinstance(request, ApprovalRequested)]


def _without_type(request: Requested) -> Json:
    return {key: value for key, value in request.to_json().items() if key != "type"}


def _names(args: ReviewArgs) -> list[str] | None:
    return args.paths and list(map(_name, args.paths))


def _name(path: str) -> str:
    """`path` is a name in the project, an absolute path or a URI."""
    return name_in(path, windows=os.name == "nt") or path
