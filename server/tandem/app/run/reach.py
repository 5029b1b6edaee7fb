"""What a run's commands may connect to. The user is asked while a connection waits."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from tandem.core.ports import Proposal, Ruling
from tandem.journal.transcript import record_event
from tandem.policy.authorizer import Approver, PolicyAuthorizer
from tandem.sandbox.network.gateway import Attempted, Forbidden
from tandem.sandbox.network.services import index_ports, is_served, ports_named_in
from tandem_tools.contract import Connects
from tandem_tools.web.address import LOCALHOST, Endpoint

from .. import channel
from ..middleware.commands import LastingEffect
from ..present.status_lines import brief
from .context import RunContext


class RunReach:
    """Implements `gateway.Reach`. After `close` the rules still hold, but nobody is asked."""

    def __init__(self, context: RunContext, approver: Approver | None) -> None:
        self.is_in_force = not context.settings.read_only
        self._policy, self._chat = context.policy, context.chat
        self._resources, self._used_secrets = context.resources, context.project.used_secrets
        self._channels = context.project.user_paths.state / channel.FOLDER
        saved = context.project.saved_rules
        self._unattended = PolicyAuthorizer(self._policy, (), None, saved)
        self._authorizer = PolicyAuthorizer(self._policy, (), approver, saved)
        self._asking: set[asyncio.Task[Ruling]] = set()

    @property
    def allowed(self) -> Sequence[Endpoint]:
        return self._policy.allowed_endpoints()

    @property
    def named(self) -> Sequence[Endpoint]:
        names = self._used_secrets.variables | self._policy.granted_variables()
        variables = "\n".join(f"{name}={os.environ.get(name, '')}" for name in names)
        ports = self._used_secrets.ports | ports_named_in(variables) | self._index_ports
        own = {urlsplit(url).port for job in self._resources.jobs.statuses() for url in job.urls}
        return [Endpoint(LOCALHOST, port) for port in ports - own if is_served(port)]

    @cached_property
    def _index_ports(self) -> set[int]:
        return index_ports(Path.home(), os.environ)

    def allows(self, target: Endpoint) -> bool:
        return self._policy.judge([Connects(target.host, target.port)]).decision == "allow"

    def check(self, attempted: Attempted) -> None:
        target = attempted.target
        if target.host == LOCALHOST and target.port in channel.ports(self._channels):
            raise Forbidden(f"Denied (connect to {target}): that port is for Tandem alone.")
        verdict = self._policy.judge([_effect(attempted)])
        if verdict.decision == "deny":
            raise Forbidden(f"Denied (connect to {target}): {verdict.why}.")

    async def permit(self, attempted: Attempted) -> None:
        if attempted.is_granted:
            return
        proposal = Proposal("", "Bash", {}, (_effect(attempted),), lambda _: proposal)
        asking = asyncio.create_task(self._authorizer.authorize(proposal))
        self._asking.add(asking)
        try:
            await asyncio.wait([asking])
        finally:
            asking.cancel()
            self._asking.discard(asking)
        is_unanswered = asking.cancelled()
        ruling = await self._unattended.authorize(proposal) if is_unanswered else asking.result()
        if not ruling.allowed:
            raise Forbidden(ruling.why)

    def record(self, attempted: Attempted) -> None:
        what = f"`{brief(attempted.line, 60)}` connected to {attempted.target.short}"
        record_event(self._chat, LastingEffect(what))

    def close(self) -> None:
        self._authorizer = self._unattended
        for asking in self._asking:
            asking.cancel()


def _effect(attempted: Attempted) -> Connects:
    target, by = attempted.target, f"for `{brief(attempted.line, 200)}`"
    effect = Connects(target.host, target.port, by)
    if attempted.name in ("", target.host):
        return effect
    return replace(effect, purpose=f"(the private address of {attempted.name}) {by}")
