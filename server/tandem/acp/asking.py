"""Puts a chat's approvals, review, plan and questions to the client, and takes the answers."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import acp
from acp import RequestError, schema

from tandem.app.events import ApprovalRequested, Requested
from tandem.app.present.following import Prompts, Waiting
from tandem.app.session import APPLY, ChatSession
from tandem.core.events import Asked
from tandem.errors import Refused
from tandem.workspace.apply.plan import survives_an_editor

from . import permissions
from .client_files import ClientFiles
from .outbox import Outbox
from .updates import Updates

log = logging.getLogger(__name__)

_CLIENT_FAILURES = (RequestError, ConnectionError, ValueError)


class Asking:
    def __init__(
        self,
        client: acp.Client,
        session: ChatSession,
        files: ClientFiles,
        updates: Updates,
        outbox: Outbox,
        *,
        has_forms: bool,
    ) -> None:
        self.needs_a_prompt = asyncio.Event()
        """The run waits for an answer that only the user's next message can give."""
        self._client, self._session, self._files = client, session, files
        self._updates, self._outbox, self._has_forms = updates, outbox, has_forms
        self.prompts = Prompts(self._ask)
        self._plan: asyncio.Task[str | None] | None = None

    def withdraw_all(self) -> None:
        self.prompts.withdraw_all()
        if self._plan:
            self._plan.cancel()

    async def offer_plan(self) -> bool:
        """Whether the user wants it carried out."""
        asking = self._pick(permissions.PLAN_FIELDS, permissions.plan_options())
        self._plan = asyncio.create_task(asking)
        await asyncio.wait([self._plan])
        return not self._plan.cancelled() and self._plan.result() == permissions.CARRY_OUT

    async def _ask(self, waiting: Waiting) -> None:
        if not isinstance(waiting, Asked):
            await self._settle(waiting)
        elif self._has_forms:
            await self._answer(waiting)
        elif waiting.wait:
            self.needs_a_prompt.set()

    async def _settle(self, request: Requested) -> None:
        """Anything but one of the offered options dismisses the request, which denies."""
        call = request.call if isinstance(request, ApprovalRequested) else None
        try:
            options = permissions.options_for(request)
            choice = await self._pick(await self._describe(request), options, call)
            if choice == APPLY:  # the user may have typed while they read the diff
                await self._files.refresh(await self._session.edits.staged_paths())
        except Exception:  # or the run would wait for an answer that cannot come
            log.warning("a request could not be put to the client", exc_info=True)
            choice = None
        with suppress(Refused):  # it has been withdrawn
            self._session.settle(request.request, choice)

    async def _pick(
        self,
        fields: dict[str, Any],
        options: Sequence[schema.PermissionOption],
        call: str | None = None,
    ) -> str | None:
        id = self._updates.new_call(call)
        fields = {**fields, "tool_call_id": id, "status": "pending"}
        self._outbox.send(schema.ToolCallStart(session_update="tool_call", **fields))
        try:
            await self._outbox.flush()
            answer = await self._client.request_permission(
                session_id=self._session.id,
                tool_call=schema.ToolCallUpdate(**fields),
                options=[*options],
            )
        except _CLIENT_FAILURES as error:
            log.info("a permission request failed: %r", error)
            return None
        finally:
            if call is None:  # a call's own updates end its card
                self._outbox.send(
                    schema.ToolCallProgress(
                        session_update="tool_call_update", tool_call_id=id, status="completed"
                    )
                )
        picked = getattr(answer.outcome, "option_id", None)
        return next((each.option_id for each in options if each.option_id == picked), None)

    async def _describe(self, request: Requested) -> dict[str, Any]:
        if isinstance(request, ApprovalRequested):
            return permissions.approval_fields(request)
        on_disk = [
            change.path
            for change in (await self._session.edits.pending()).changes
            if not all(survives_an_editor(s, change.path) for s in (change.base, change.new) if s)
        ]
        return permissions.review_fields(request, await self._session.edits.changes(), on_disk)

    async def _answer(self, asked: Asked) -> None:
        await self._outbox.flush()
        try:
            form = permissions.question_form(self._session.id, asked)
            answer = await self._client.create_elicitation(message=asked.text, mode=form)
        except _CLIENT_FAILURES as error:
            log.info("a form failed: %r", error)
            if asked.wait:
                self.needs_a_prompt.set()
            return
        given = answer.content if isinstance(answer, schema.AcceptElicitationResponse) else None
        text = ". ".join(str(value) for value in (given or {}).values() if value)
        with suppress(Refused):  # the run has just ended
            await self._session.answer(text or "(The user gave no answer.)", asked.question)
