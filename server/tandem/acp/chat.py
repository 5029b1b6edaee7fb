"""One chat for one client, and its turns."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import acp
from acp import schema

from tandem.app.commands.functions import ProceedArgs
from tandem.app.commands.perform import perform, slash_command, typed_arguments
from tandem.app.commands.table import slash_names
from tandem.app.frontend import Frontend, RunRequest
from tandem.app.log import Update
from tandem.app.present.status_lines import conflict_in
from tandem.app.prompt.images import load_images
from tandem.app.session import ChatSession
from tandem.core.events import Retrying, RunEnded
from tandem.errors import Refused
from tandem.workspace.buffers import Buffers
from tandem_tools.contract import Image

from . import slash_commands
from .asking import Asking
from .client_files import ClientFiles, ClientToolCalls
from .options import ChatOptions
from .prompt_content import ContentBlock, read_prompt
from .updates import Outbox, Updates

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
_AFTER_RESPONSE_SECONDS = 0.05


class AcpChat:
    session: ChatSession
    _outbox: Outbox
    _asking: Asking
    _unsubscribe: Callable[[], None]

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
            interactive=True,
            editor=self._files if self._files.can_write else None,
            settings=options.settings,
            request=self._request,
            leave_plan_mode=self._leave_plan_mode,
            offers_trust=True,
            apply_command="/apply",
        )
        self._updates = Updates()
        self._in_turn = self._cancelled = False

    def attach(self, session: ChatSession) -> None:
        self.session, self._files.session_id = session, session.id
        self._outbox = Outbox(self._client, session.id)
        self._asking = Asking(
            self._client,
            session,
            self._files,
            self._updates,
            self._outbox,
            has_forms=self._has_forms,
        )
        self._unsubscribe = session.log.subscribe(self._follow)

    def offer_commands_soon(self) -> None:
        """A client drops updates for a session whose id it has not been told yet."""
        asyncio.get_running_loop().call_later(_AFTER_RESPONSE_SECONDS, self._offer_commands)

    async def replay(self) -> None:
        """A run that another process has going is shown from here on too."""
        self._unsubscribe()
        await self.session.attach()
        state = await self.session.read_state()
        self._outbox.send(*self._updates.replay(state))
        self._unsubscribe = self.session.log.subscribe(self._follow)
        self._asking.prompts.follow(state)
        await self._say_what_is_staged()
        await self._outbox.flush()

    def choose(self, option: str, value: object) -> list[schema.SessionConfigOptionSelect]:
        """Returns the pickers as they are then."""
        self.options.pick(option, value)
        return self._announce_mode() if option == "mode" else [*self.options.selects()]

    def cancel(self) -> None:
        self._cancelled = True
        self.session.cancel()
        for request in self.session.requests:
            self.session.settle(request.request, None)
        self._asking.withdraw_all()

    async def turn(self, blocks: Sequence[ContentBlock]) -> StopReason:
        if self._in_turn:
            raise Refused("The chat's last turn has not ended. Cancel it, or wait.")
        prompt = read_prompt(blocks, self.session.root)
        self._in_turn, self._cancelled = True, False
        try:
            await self._files.refresh(self._files.unsaved())  # it may have been saved since
            name, typed = slash_command(prompt.words)
            if command := slash_names().get(name):
                return await self._perform(command, typed)
            return await self._run(prompt.text, await load_images(prompt.images))
        except asyncio.CancelledError:  # the client has withdrawn the request, or has gone
            self.cancel()
            raise
        finally:
            self._in_turn = False
            await self._outbox.flush()

    async def _perform(self, name: str, typed: str) -> StopReason:
        await self._files.refresh(await self.session.edits.decided_or_staged_paths())
        self._asking.needs_a_prompt.clear()
        outcome = await perform(self.session, name, typed_arguments(name, typed))
        if outcome.is_verbatim:
            self._outbox.send(self._updates.verbatim(outcome.text))
        elif outcome.text:
            advice = " Open it from the history to go on there." if name == "rewind" else ""
            self._outbox.send(self._updates.note(outcome.text + advice))
        if self.session.runs_here and (outcome.started or name in ("answer", "resume")):
            self.session.unpause()  # between turns a run is held
            return await self._follow_run()
        return "cancelled" if self._cancelled else "end_turn"

    def _request(self, text: str, images: Sequence[Image] = ()) -> RunRequest:
        middleware = [ClientToolCalls(self.session, self._files, self._updates.diffs)]
        flags = self.options.flags()
        return RunRequest(text, flags, folder=self._cwd, images=images, middleware=middleware)

    async def _run(self, text: str, images: Sequence[Image]) -> StopReason:
        self._asking.needs_a_prompt.clear()
        request = self._request(text, images)
        await self.session.stop_if_less_restricted(request.flags)
        if await self.session.send(request) != "started":
            self.session.unpause()
        return await self._follow_run()

    async def _follow_run(self) -> StopReason:
        session = self.session
        if self._cancelled:
            session.cancel()
        ending = asyncio.create_task(session.wait())
        asking = asyncio.create_task(self._asking.needs_a_prompt.wait())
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
        has_plan = await self.session.has_plan()
        if has_plan and not self._cancelled and await self._asking.offer_plan():
            return await self._carry_out_plan()
        if self._cancelled:
            return "cancelled"
        if ended.reason == "error":
            raise Refused(ended.text)
        if ended.filtered:
            return "refusal"
        return _STOP_REASONS.get(ended.reason, "end_turn")

    async def _carry_out_plan(self) -> StopReason:
        await perform(self.session, "proceed", ProceedArgs())
        return await self._follow_run()

    def _leave_plan_mode(self) -> None:
        self.options.leave_plan_mode()
        self._announce_mode()

    async def _say_what_is_staged(self) -> None:
        stage = await self.session.refresh()
        if stage.files:
            conflicts = [
                stage.files[path] for path in (await self.session.edits.pending()).conflicts
            ]
            advice = "/apply takes the edits, and /discard drops them."
            if conflicts:
                advice = f"{conflict_in(conflicts)} /resolve settles it, or ask for a redo."
            self._outbox.send(
                self._updates.note(f"Staged: {stage.summary}, {stage.verdict}. {advice}")
            )

    def _announce_mode(self) -> list[schema.SessionConfigOptionSelect]:
        selects = [*self.options.selects()]
        [mode] = (each.current_value for each in selects if each.id == "mode")
        self._outbox.send(
            schema.CurrentModeUpdate(session_update="current_mode_update", current_mode_id=mode),
            schema.ConfigOptionUpdate(
                session_update="config_option_update", config_options=[*selects]
            ),
        )
        return selects

    def _follow(self, update: Update) -> None:
        state = self.session.log.state
        self._outbox.send(*self._updates.of(update.changes, state, self.session.context_window))
        if isinstance(retry := update.event, Retrying) and not retry.parent and retry.seconds >= 2:
            self._outbox.send(self._updates.note(state.activity))
        self._asking.prompts.follow(state)

    def _offer_commands(self) -> None:
        self._outbox.send(slash_commands.on_offer(self.options.commands()))
