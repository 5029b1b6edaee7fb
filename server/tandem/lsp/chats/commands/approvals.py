"""Answering approvals, and the status that lists them."""

from tandem.app.events import ApprovalRequested, Requested
from tandem.app.present.status_lines import brief
from tandem.app.session import SHOW_DIFF, ChatSession
from tandem.errors import ConfigError, Refused

from ..arguments import (
    ApprovalArgs,
    ChatArgs,
    DenialArgs,
    RequestArgs,
)
from .base import CommandGroup, Json, is_running


class ApprovalCommands(CommandGroup):
    async def approve(self, args: ApprovalArgs) -> Json:
        session, request = self._find_request(args)
        if args.choice == SHOW_DIFF and isinstance(request, ApprovalRequested):
            presenter = await self._chats.resolve(session.id, is_running)
            self._client.spawn(presenter.prompts.show_diff(request))
        else:
            session.settle(request.request, args.choice or request.choices[1])
        return {"chat": session.id}

    async def deny(self, args: DenialArgs) -> Json:
        session, request = self._find_request(args)
        choice = request.choices[0] if isinstance(request, ApprovalRequested) else None
        session.settle(request.request, choice, args.text)
        return {"chat": session.id}

    async def status(self, args: ChatArgs) -> Json:
        try:
            presenter = await self._chats.resolve(args.chat, is_running)
        except ConfigError:
            if args.chat:
                raise
            self._client.tell("there is no chat here yet.")
            return {"chat": None, "state": "idle"}
        session = presenter.session
        stage = await session.refresh(sampled=True) if session.state == "idle" else session.stage
        if stage.is_sampled:
            presenter.refresh_soon()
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

    def _find_request(self, args: RequestArgs) -> tuple[ChatSession, Requested]:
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


def _approvals(session: ChatSession) -> list[Requested]:
    return [request for request in session.requests if isinstance(request, ApprovalRequested)]


def _without_type(request: Requested) -> Json:
    return {key: value for key, value in request.to_json().items() if key != "type"}
