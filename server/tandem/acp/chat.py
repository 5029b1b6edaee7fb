"""One chat for one client: its turns, and all that is sent to the client during them."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import acp
from acp import RequestError, schema

from tandem.app.events import ApprovalRequested, Requested, Settled
from tandem.app.frontend import Frontend, RunRequest
from tandem.app.prompt.images import load_images
from tandem.app.session import APPLY, ChatSession
from tandem.core.events import Answered, Asked, Event, RunEnded
from tandem.errors import Refused
from tandem.wording import listed
from tandem.workspace.apply.plan import survives_an_editor
from tandem.workspace.editor.buffers import Buffers

from . import permissions, slash_commands
from .client_files import ClientFiles
from .options import ChatOptions
from .prompt_content import ContentBlock, read_prompt
from .tool_calls import ClientToolCalls
from .updates import Update, Updates

log = logging.getLogger(__name__)

StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]

_STOP_REASONS: dict[str, StopReason] = {
    "cancelled": "cancelled",
    "max_steps": "max_turn_requests",
    "budget": "max_turn_requests",
    "stuck": "max_turn_requests",
    "overflow": "max_tokens",
    "incomplete": "max_tokens",
    "blocked": "refusal",
}
_CLIENT_FAILURES = (RequestError, ConnectionError, ValueError)
_AFTER_RESPONSE_SECONDS = 0.05


class AcpChat:
    session: ChatSession

    def __init__(
        self,
        client: acp.Client,
        offers: schema.ClientCapabilities,
        buffers: Buffers,
        options: ChatOptions,
        cwd: Path,
    ) -> None:
        self.options, self._client, self._cwd = options, client, cwd
        self._has_forms = bool(offers.elicitation and offers.elicitation.form is not None)
        self._files = ClientFiles(client, offers.fs, buffers)
        self.frontend = Frontend(
            self._on_event,
            interactive=True,
            editor=self._files if self._files.can_write else None,
            settings=options.settings,
            offers_trust=True,
        )
        self._updates = Updates()
        self._sending: asyncio.Task[None] | None = None
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._needs_an_answer = asyncio.Event()
        self._in_turn = self._cancelled = False

    def attach(self, session: ChatSession) -> None:
        self.session, self._files.session_id = session, session.id
        # A client drops updates for a session whose id it has not been told yet.
        asyncio.get_running_loop().call_later(_AFTER_RESPONSE_SECONDS, self._offer_commands)

    async def replay(self) -> None:
        self._updates.replaying = True
        for event in await self.session.transcript():
            self._send(*self._updates.of(event))
        self._updates.replaying = False
        await self._say_what_is_staged()
        await self._flush()

    def choose(self, option: str, value: object) -> None:
        self.options.pick(option, value)
        if option == "mode":
            update = "current_mode_update"
            self._send(schema.CurrentModeUpdate(session_update=update, current_mode_id=str(value)))

    def cancel(self) -> None:
        self._cancelled = True
        self.session.cancel()
        for request in self.session.requests:
            self.session.settle(request.request, None)

    async def turn(self, blocks: Sequence[ContentBlock]) -> StopReason:
        if self._in_turn:
            raise Refused("The chat's last turn has not ended. Cancel it, or wait.")
        prompt = read_prompt(blocks, self.session.root)
        self._in_turn, self._cancelled = True, False
        try:
            if command := slash_commands.find(prompt.words):
                await self._files.refresh(await self.session.decided_or_staged_paths())
                if text := await command(self.session):
                    self._send(self._updates.note(text))
                return "end_turn"
            middleware = ClientToolCalls(self.session, self._files, self._updates.diffs)
            images = await load_images(prompt.images)
            return await self._run(
                RunRequest(
                    prompt.text, self.options.flags(), images=images, middleware=[middleware]
                )
            )
        except asyncio.CancelledError:  # the client has withdrawn the request, or has gone
            self.cancel()
            raise
        finally:
            self._in_turn = False
            await self._flush()

    async def _run(self, request: RunRequest) -> StopReason:
        session = self.session
        self._needs_an_answer.clear()
        if await session.send(request) != "started":
            await session.resume()
        if self._cancelled:
            session.cancel()
        ending = asyncio.create_task(session.wait())
        asking = asyncio.create_task(self._needs_an_answer.wait())
        try:
            await asyncio.wait([ending, asking], return_when=asyncio.FIRST_COMPLETED)
        finally:
            asking.cancel()
            ending.cancel()
        if session.state != "idle" and not self._cancelled:
            session.pause()  # the answer is the next prompt, and nothing may happen before it
            return "end_turn"
        return await self._conclude(await session.wait())

    async def _conclude(self, ended: RunEnded) -> StopReason:
        if self.session.review_is_due and not self._cancelled:
            await self.session.review()
        if ended.changed:
            await self._say_what_is_staged()
        if self._cancelled:
            return "cancelled"
        if ended.reason == "error":
            raise Refused(ended.text)
        return _STOP_REASONS.get(ended.reason, "end_turn")

    async def _say_what_is_staged(self) -> None:
        stage = await self.session.refresh()
        if stage.files:
            conflicts = [stage.files[path] for path in (await self.session.pending()).conflicts]
            advice = "/apply takes the edits, and /discard drops them."
            if conflicts:
                advice = f"You changed the same lines in {listed(conflicts, 5)}. Ask for a redo."
            self._send(self._updates.note(f"Staged: {stage.summary}, {stage.verdict}. {advice}"))

    def _on_event(self, chat: str, event: Event) -> None:
        self._send(*self._updates.of(event.to_json(), self.session.context_window))
        match event:
            case Requested():
                self._ask(event.request, self._request_permission(event))
            case Asked() if self._has_forms:
                self._ask(event.question, self._request_answer(event))
            case Asked(wait=True):
                self._needs_an_answer.set()
            case Settled(request=id) | Answered(question=id):
                if (task := self._asking.get(id)) and task is not asyncio.current_task():
                    task.cancel()
            case RunEnded():
                for task in self._asking.values():
                    task.cancel()
            case _:
                pass

    def _ask(self, id: str, asking: Coroutine[Any, Any, None]) -> None:
        self._asking[id] = asyncio.create_task(asking)
        self._asking[id].add_done_callback(lambda _: self._asking.pop(id, None))

    async def _request_permission(self, request: Requested) -> None:
        """Anything but one of the offered options dismisses the request, which denies."""
        call = request.call if isinstance(request, ApprovalRequested) else None
        id, options, choice = self._updates.new_call(call), permissions.options_for(request), None
        try:
            fields = await self._describe(request)
            fields.update(tool_call_id=id, status="pending")
            self._send(schema.ToolCallStart(session_update="tool_call", **fields))
            await self._flush()
            answer = await self._client.request_permission(
                session_id=self.session.id,
                tool_call=schema.ToolCallUpdate(**fields),
                options=options,
            )
            picked = getattr(answer.outcome, "option_id", None)
            if picked == APPLY:  # the user may have typed while they read the diff
                await self._files.refresh(await self.session.staged_paths())
            choice = next((each.option_id for each in options if each.option_id == picked), None)
        except _CLIENT_FAILURES as error:
            log.info("a permission request failed: %r", error)
        finally:
            if call is None:  # a call's own updates end its card
                update = "tool_call_update"
                self._send(
                    schema.ToolCallProgress(
                        session_update=update, tool_call_id=id, status="completed"
                    )
                )
            with suppress(Refused):  # it has been withdrawn
                self.session.settle(request.request, choice)

    async def _describe(self, request: Requested) -> dict[str, Any]:
        if isinstance(request, ApprovalRequested):
            return permissions.approval_fields(request)
        on_disk = [
            change.path
            for change in (await self.session.pending()).changes
            if not all(survives_an_editor(s, change.path) for s in (change.base, change.new) if s)
        ]
        return permissions.review_fields(request, await self.session.changes(), on_disk)

    async def _request_answer(self, asked: Asked) -> None:
        await self._flush()
        try:
            form = permissions.question_form(self.session.id, asked)
            answer = await self._client.create_elicitation(message=asked.text, mode=form)
        except _CLIENT_FAILURES as error:
            log.info("a form failed: %r", error)
            if asked.wait:
                self._needs_an_answer.set()
            return
        given = answer.content if isinstance(answer, schema.AcceptElicitationResponse) else None
        text = ". ".join(str(value) for value in (given or {}).values() if value)
        with suppress(Refused):  # the run has just ended
            await self.session.answer(text or "(The user gave no answer.)", asked.question)

    def _offer_commands(self) -> None:
        self._send(slash_commands.on_offer(self.options.commands()))

    def _send(self, *updates: Update) -> None:
        """In order, and without making the caller wait."""

        async def send(earlier: asyncio.Task[None] | None) -> None:
            if earlier:
                await asyncio.wait([earlier])
            with suppress(ConnectionError):  # the client has gone, and the server is ending
                for update in updates:
                    await self._client.session_update(session_id=self.session.id, update=update)

        if updates:
            self._sending = asyncio.create_task(send(self._sending))

    async def _flush(self) -> None:
        if self._sending:
            await asyncio.wait([self._sending])
