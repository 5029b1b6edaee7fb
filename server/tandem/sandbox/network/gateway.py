"""A command's way out of the sandbox: the user's ports that it was granted, and a proxy.

Every connection passes through this process, and is judged when it is made.
"""

import asyncio
import os
import secrets
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from typing import Protocol

from tandem.frozen import Frozen
from tandem_tools.web.address import LOCALHOST, Endpoint

from .sockets import HostLoopback, Loopback, Server, Stream, connect_to, join

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_NO_PROXY = "localhost,.localhost,127.0.0.1,::1,0.0.0.0"
# Checks for updates, usage reports and a dev server's browser would each ask for a host.
_KEEP_QUIET = {
    "npm_config_update_notifier": "false",
    "NO_UPDATE_NOTIFIER": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "DO_NOT_TRACK": "1",
    "CHECKPOINT_DISABLE": "1",
    "NEXT_TELEMETRY_DISABLED": "1",
    "NUXT_TELEMETRY_DISABLED": "1",
    "ASTRO_TELEMETRY_DISABLED": "1",
    "STORYBOOK_DISABLE_TELEMETRY": "1",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "BROWSER": "none",
}
_MOST_NOTES = 8


class Forbidden(Exception):
    """A connection may not be made. The message says why, and what would allow it."""


class Attempted(Frozen):
    """A connection that a command tries to make."""

    line: str
    target: Endpoint
    is_granted: bool
    """The call named it, and was allowed."""
    name: str = ""
    """The host that the command named, if `target` is a private address that it resolves to."""


class Reach(Protocol):
    """What one run's rules and user let commands connect to."""

    @property
    def is_in_force(self) -> bool:
        """False in the modes that only read."""
        ...

    @property
    def allowed(self) -> Sequence[Endpoint]:
        """What the allow rules name."""
        ...

    @property
    def named(self) -> Sequence[Endpoint]:
        """The user's servers that secrets or tools name. A connection to one is asked for."""
        ...

    def allows(self, target: Endpoint) -> bool:
        """Whether the rules do, with nobody asked."""
        ...

    def check(self, attempted: Attempted) -> None:
        """Raises `Forbidden` if no answer could allow it."""
        ...

    async def permit(self, attempted: Attempted) -> None:
        """Asks if it must and can. Raises `Forbidden`."""
        ...

    def record(self, attempted: Attempted) -> None:
        """For a rewind, which cannot take it back."""
        ...


class Routes(Frozen):
    """What a sandbox needs to know of a gateway."""

    variables: Mapping[str, str] = field(default_factory=dict[str, str])
    ports: Mapping[int, int] = field(default_factory=dict[int, int])
    """For each port of localhost that the command may use, the one that Tandem serves it on."""


class Forward:
    """Serves one port of the user's machine, to all the commands that share a loopback."""

    def __init__(self, port: int) -> None:
        self.gateways: list[Gateway] = []
        self.server = Server(self._serve)
        self._target = Endpoint(LOCALHOST, port)

    async def _serve(self, client: Stream) -> None:
        with suppress(Forbidden):
            gateway = self.gateways[-1]
            await join(client, await gateway.connect(self._target), gateway.watch(self._target))


class Forwards:
    """Those of one chat."""

    def __init__(self) -> None:
        self._open: dict[tuple[Loopback, int], Forward] = {}
        self._lock = asyncio.Lock()

    async def add(self, gateway: "Gateway", loopback: Loopback, port: int) -> int:
        """Returns the port that it is served on. Raises `OSError`."""
        async with self._lock:
            if not (forward := self._open.get((loopback, port))):
                forward = Forward(port)
                await forward.server.listen(loopback, port if loopback.is_private else 0)
                self._open[loopback, port] = forward
            forward.gateways.append(gateway)
            return forward.server.port

    def remove(self, gateway: "Gateway") -> None:
        for key, forward in list(self._open.items()):
            if gateway in forward.gateways:
                forward.gateways.remove(gateway)
            if not forward.gateways:
                self._open.pop(key).server.close()


class Gateway:
    """Serves one command. `reach` gives the rules as they are now, since a job outlives its run."""

    def __init__(
        self, line: str, granted: Sequence[Endpoint], reach: Callable[[], Reach], forwards: Forwards
    ) -> None:
        self.was_used = False
        self._line, self._granted, self._reach, self._forwards = line, granted, reach, forwards
        self._approved = [each for each in granted if not reach().allows(each)]
        """Grants that rest on no rule, and so last as long as the command."""
        self._password = secrets.token_hex(8)
        """Anyone on the machine can connect to a port of its loopback."""
        self._proxy = Server(self._serve)
        self._answers: dict[Endpoint, asyncio.Task[str]] = {}
        """Why each was refused, or nothing. A client's retries must not ask again."""
        self._by_rule: set[Endpoint] = set()
        """Each of these was allowed by a rule, and the answer lapses with it."""
        self._asked_by: Reach | None = None
        self._notes: dict[Endpoint, str] = {}
        self._waited, self._waiting_since = 0.0, 0.0

    @property
    def allowed(self) -> Sequence[Endpoint]:
        return self._reach().allowed

    async def open(self, loopback: Loopback) -> Routes:
        await self._proxy.listen(loopback)
        ports = {self._proxy.port: self._proxy.port}
        named = () if sys.platform == "darwin" else self._reach().named
        for target in dict.fromkeys([*self._granted, *self.allowed, *named]):
            if target.host == LOCALHOST and target.port:
                try:
                    if sys.platform == "darwin":  # where it will not pass through this process
                        await self.permit(target)
                    ports[target.port] = await self._forwards.add(self, loopback, target.port)
                except Forbidden:
                    continue
                except OSError:
                    self._notes[target] = f"{target} is a server of this chat's, not the user's."
        url = f"http://tandem:{self._password}@127.0.0.1:{self._proxy.port}"
        variables = dict.fromkeys(_PROXY_VARIABLES, url) | {"no_proxy": _NO_PROXY}
        variables |= {name.upper(): value for name, value in variables.items()}
        # These tools' own settings would win, and name a proxy that the command cannot reach.
        own = ("npm_config_proxy", "npm_config_https_proxy", "pip_proxy", "cargo_http_proxy")
        variables |= {name: url for name in os.environ if name.lower() in own}
        return Routes(variables | _KEEP_QUIET, ports)

    def close(self) -> list[str]:
        """Returns the last notes for the model."""
        self._proxy.close()
        self._forwards.remove(self)
        for target, answer in self._answers.items():
            if answer.cancel():
                self._notes[target] = f"The user had yet to answer whether it may reach {target}."
        return self.take_notes()

    @property
    def seconds_waited(self) -> float:
        """For the user's answers, which must not use up the command's time."""
        return self._waited + (time.monotonic() - self._waiting_since if self._is_asking else 0)

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, {}
        return list(notes.values())[:_MOST_NOTES]

    async def connect(self, target: Endpoint) -> Stream:
        """To a port of the user's machine, with no proxy of theirs."""
        assert target.port
        await self.permit(target)
        try:
            return await connect_to(HostLoopback(), target.port)
        except OSError:
            self.note(target, f"Nothing listens on the user's {target}.")
            raise

    async def permit(self, target: Endpoint, name: str = "") -> None:
        """Raises `Forbidden`. `Attempted` explains `name`."""
        is_granted = any(each.covers(target) for each in self._approved)
        attempted, reach = Attempted(self._line, target, is_granted, name), self._reach()
        if reach is not self._asked_by:  # a job's next run may have someone to ask
            self._asked_by = reach
            self._answers = {key: task for key, task in self._answers.items() if _is_yes(task)}
        try:
            reach.check(attempted)
            if target in self._by_rule and not reach.allows(target):
                self._by_rule.remove(target)
                del self._answers[target]
            if target not in self._answers:
                self._waited, self._waiting_since = self.seconds_waited, time.monotonic()
                self._answers[target] = asyncio.create_task(self._ask(reach, attempted))
            if refusal := await asyncio.shield(self._answers[target]):
                raise Forbidden(refusal)
        except Forbidden as error:
            self.note(target, str(error))
            raise

    def watch(self, target: Endpoint) -> Callable[[], bool]:
        """Returns whether an open connection may go on, since a job's outlast the rules."""
        checked, is_by_rule = self._asked_by, target in self._by_rule

        def may_go_on() -> bool:
            nonlocal checked
            if (reach := self._reach()) is not checked:
                try:
                    reach.check(Attempted(self._line, target, is_granted=False))
                except Forbidden as error:
                    self.note(target, str(error))
                    return False
                if is_by_rule and not reach.allows(target):
                    self.note(target, f"No rule allows {target} any longer.")
                    return False
                checked = reach
            return True

        return may_go_on

    def note(self, target: Endpoint, text: str) -> None:
        self._notes[target] = text

    @property
    def _is_asking(self) -> bool:
        return not all(answer.done() for answer in self._answers.values())

    async def _ask(self, reach: Reach, attempted: Attempted) -> str:
        try:
            await reach.permit(attempted)
        except Forbidden as error:
            return str(error)
        finally:
            self._waited, self._waiting_since = self.seconds_waited, time.monotonic()
        self.was_used = True
        if reach.allows(attempted.target):
            self._by_rule.add(attempted.target)
        reach.record(attempted)
        return ""

    async def _serve(self, client: Stream) -> None:
        from .proxy import serve

        await serve(client, self, f"tandem:{self._password}")


def _is_yes(answer: asyncio.Task[str]) -> bool:
    return answer.done() and not answer.cancelled() and not answer.result()
