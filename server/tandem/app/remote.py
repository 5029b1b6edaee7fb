"""A chat across processes. The one that runs it serves its log, and takes calls from the others.

The server sends `log` and then each `event`, with `facts` ahead of them whenever those change.
A follower sends a `call`, and gets a `result` or an `error` with the same `id`.
"""

import asyncio
import inspect
import itertools
import logging
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tandem.config.paths import UserPaths
from tandem.core.events import Event, RunEnded, RunStarted
from tandem.core.ports import RecordingFailed
from tandem.errors import ConfigError, Refused
from tandem.frozen import Frozen
from tandem.journal.questions_and_queue import Question
from tandem_tools.contract import Image, ToolError

from .channel import FOLDER, Address, Connection, Json, Listener, connect
from .events import (
    ApprovalSettled,
    Reopened,
    Requested,
    ReviewRequested,
    ReviewSettled,
    StageChanged,
)
from .frontend import Focus
from .jobs import JobStatus
from .log import ChatLog, Update, decode
from .runner import Runner, RunState

if TYPE_CHECKING:
    from .session import ChatSession

logger = logging.getLogger(__name__)

_CALLS = {
    "unqueue",
    "answer",
    "settle",
    "pause",
    "unpause",
    "cancel",
    "job_output",
    "stop_job",
    "let_run_finish",
}
"""The methods of `ChatSession` that another process can call, besides `steer`."""
_OF_ONE_PROCESS = (ReviewRequested, ReviewSettled, StageChanged)
"""Each process works these out for itself, since they depend on its editor's buffers."""
_GONE = "The process that ran this chat has ended. Its edits so far are staged."
_JUST_ENDED = "The run has just ended."


class Facts(Frozen):
    """What only the process that runs a chat knows, and no event tells."""

    jobs: Sequence[JobStatus] = ()
    context_window: int | None = None
    applies_by_itself: bool = False


Feed = Callable[[Runner, Event], None]


class Link:
    """A chat's two ends of the channel: it serves its own runs, and follows those of others."""

    def __init__(self, session: "ChatSession", user_paths: UserPaths, feed: Feed) -> None:
        self._session, self._feed = session, feed
        self._file = user_paths.state / FOLDER / session.id
        self._listener = Listener(self._file, partial(_serve, session))
        self._follower: Follower | None = None
        self._connecting = asyncio.Lock()

    @property
    def follower(self) -> "Follower | None":
        return self._follower if self._follower and self._follower.is_connected else None

    async def serve(self) -> None:
        """Raises `OSError`."""
        await self._listener.open(self._session.root)

    async def stop_serving(self) -> None:
        await self._listener.close()

    def address_elsewhere(self) -> Address | None:
        """Of another process that serves the chat, unless this one has a run to show."""
        address = Address.read(self._file) if self._session.state == "idle" else None
        return None if address == self._listener.address else address

    async def follow(self, address: Address) -> None:
        session = self._session
        async with self._connecting:
            if self.follower and self.follower.address == address:
                return
            try:
                connection = await connect(address)
            except TimeoutError:
                raise Refused(f"The process that runs chat {session.id} does not answer.") from None
            if connection is None:
                address.remove(self._file)
            elif session.runs_here:  # one has started meanwhile
                await connection.close()
            else:
                await self.stop_following()
                self._follower = Follower(address, connection, session.log, self._feed)
                await self._follower.catch_up()

    async def stop_following(self) -> None:
        if self.follower:
            await self.follower.close()


async def _serve(session: "ChatSession", connection: Connection) -> None:
    """To one follower, until either side hangs up."""
    told: Facts | None = None

    def send(update: Update | None = None) -> None:
        nonlocal told
        facts = Facts(session.jobs, session.context_window, session.applies_by_itself)
        if facts != told:
            connection.send({"facts": asdict(told := facts)})
        if update is None or isinstance(update.event, Reopened):
            shared = [each for each in session.log.events if not isinstance(each, _OF_ONE_PROCESS)]
            is_running = "idle" not in (session.state, session.log.state.state)
            connection.send({"log": [each.to_json() for each in shared], "running": is_running})
        elif not isinstance(update.event, _OF_ONE_PROCESS):
            connection.send({"event": update.event.to_json()})

    send()
    unsubscribe = session.log.subscribe(send)
    try:
        async for message in connection:
            async with connection.answering:
                connection.send({"id": message["id"]} | await _reply_to(message, session))
    finally:
        unsubscribe()


async def _reply_to(message: Json, session: "ChatSession") -> Json:
    name, arguments = message["call"], message["arguments"]
    try:
        if name == "steer":
            return {"result": await session.steer(*_decoded_steer(*arguments))}
        if name not in _CALLS:
            raise Refused(f"The process that runs this chat is too old for `{name}`.")
        result = getattr(session, name)(*arguments)
        return {"result": await result if inspect.isawaitable(result) else result}
    except (Refused, RecordingFailed, ToolError) as error:
        return {"error": str(error), "is_usage": isinstance(error, ConfigError)}
    except Exception as error:  # a failed call must not cost the follower its connection
        logger.exception("a call from another process failed")
        return {"error": f"Tandem failed: {type(error).__name__}: {error}", "is_usage": False}


def _decoded_steer(
    text: str, images: list[list[str]], focus: Json | None
) -> tuple[str, list[Image], Focus | None]:
    decoded = [Image(media_type, b64decode(data)) for media_type, data in images]
    if focus is None:
        return text, decoded, None
    return text, decoded, replace(Focus(**focus), path=focus["path"] and Path(focus["path"]))


class Follower:
    """Implements `Runner` for another process. It feeds the chat's log with what that records."""

    def __init__(self, address: Address, connection: Connection, log: ChatLog, feed: Feed) -> None:
        self.address, self._facts = address, Facts()
        self._connection, self._log, self._feed = connection, log, partial(feed, self)
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[Json]] = {}
        self._unconfirmed: list[asyncio.Future[Json]] = []
        self._caught_up, self._run_is_over = asyncio.Event(), asyncio.Event()
        self._run_is_over.set()
        self._holds_lock = False
        self._parting = RunEnded(log.state.chat, "error", _GONE)
        self.is_connected = True
        self._reading = asyncio.create_task(self._read())

    async def catch_up(self) -> None:
        await self._caught_up.wait()

    @property
    def state(self) -> RunState:
        if self._run_is_over.is_set():
            return "idle"
        return "paused" if self._log.state.state in ("pausing", "paused") else "running"

    @property
    def mode(self) -> str | None:
        return self._log.state.mode

    @property
    def context_window(self) -> int | None:
        return self._facts.context_window

    @property
    def applies_by_itself(self) -> bool:
        return self._facts.applies_by_itself

    @property
    def jobs(self) -> list[JobStatus]:
        return [*self._facts.jobs]

    @property
    def requests(self) -> list[Requested]:
        return [*self._log.state.approvals]

    @property
    def is_asking(self) -> bool:
        return bool(self._log.state.questions)

    async def open_questions(self) -> list[Question]:
        asked = self._log.state.questions
        return [Question(each.question, each.text, options=each.options) for each in asked]

    async def wait(self) -> None:
        await self._run_is_over.wait()
        if self._holds_lock:
            with suppress(Refused):  # it has hung up, which it does after letting go
                await self._call("let_run_finish")
            self._holds_lock = self.state != "idle"

    async def steer(self, text: str, images: Sequence[Image], focus: Focus | None) -> None:
        encoded = [(each.media_type, b64encode(each.data).decode()) for each in images]
        place = focus and asdict(focus) | {"path": focus.path and str(focus.path)}
        await self._call("steer", text, encoded, place)

    async def unqueue(self, text: str) -> None:
        await self._call("unqueue", text)

    async def answer(self, text: str, question: str | None) -> None:
        await self._call("answer", text, question)

    async def job_output(self, job: str) -> str:
        return await self._call("job_output", job)

    async def stop_job(self, job: str) -> None:
        await self._call("stop_job", job)

    def settle(self, request: str, choice: str | None, instead: str) -> None:
        """A request that is dismissed here stays open, since others may be showing it too."""
        if choice is not None:
            self._call_soon("settle", request, choice, instead)

    def pause(self) -> None:
        self._call_soon("pause")

    def unpause(self) -> None:
        self._call_soon("unpause")

    def cancel(self, why: str) -> None:
        self._call_soon("cancel", why)

    async def delivered(self) -> None:
        while self._unconfirmed:
            _result(await self._unconfirmed.pop())

    async def close(self) -> None:
        """The run goes on."""
        self._parting = RunEnded(self._parting.chat, "cancelled", "The run goes on elsewhere.")
        await self._connection.close()
        await asyncio.wait([self._reading])

    async def _call(self, name: str, *arguments: Any) -> Any:
        """The events that the call causes have been fed by the time it returns."""
        return _result(await self._send(name, arguments))

    def _call_soon(self, name: str, *arguments: Any) -> None:
        """For a caller that cannot wait. `delivered` tells what came of it."""
        pending = [each for each in self._unconfirmed if not each.done()]
        self._unconfirmed = [*pending, self._send(name, arguments)]

    def _send(self, name: str, arguments: Sequence[Any]) -> asyncio.Future[Json]:
        if not self.is_connected:
            raise Refused(_JUST_ENDED)
        id = next(self._ids)
        reply = self._replies[id] = asyncio.get_running_loop().create_future()
        self._connection.send({"id": id, "call": name, "arguments": arguments})
        return reply

    async def _read(self) -> None:
        try:
            async for message in self._connection:
                self._receive(message)
        finally:
            self._end_what_is_open()
            self.is_connected = False
            self._log.stop_following()
            self._caught_up.set()
            await self._connection.close()

    def _receive(self, message: Json) -> None:
        if facts := message.get("facts"):
            self._facts = Facts(**facts | {"jobs": [JobStatus(**job) for job in facts["jobs"]]})
        elif "log" in message:
            self._take_over([*filter(None, map(decode, message["log"]))], message["running"])
        elif "event" in message:
            if event := decode(message["event"]):
                self._take(event)
        elif not (reply := self._replies.pop(message["id"])).cancelled():
            reply.set_result(message)

    def _take_over(self, events: list[Event], is_running: bool) -> None:
        """A run that is going is fed from its start, so that front ends see all of it."""
        starts = [at for at, each in enumerate(events) if isinstance(each, RunStarted)]
        live = starts[-1] if is_running and starts else len(events)
        self._run_is_over.set()
        self._log.follow(events[:live])
        for event in events[live:]:
            self._take(event)
        self._caught_up.set()

    def _take(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._run_is_over.clear()
            self._holds_lock = True
        elif isinstance(event, RunEnded):
            self._run_is_over.set()
        self._feed(event)

    def _end_what_is_open(self) -> None:
        if self.state != "idle":
            for approval in self._log.state.approvals:
                self._feed(ApprovalSettled(approval.request, None))
            self._take(self._parting)
        for reply in self._replies.values():
            if not reply.done():
                reply.set_result({"error": _JUST_ENDED, "is_usage": False})


def _result(reply: Json) -> Any:
    if "error" in reply:
        raise (ConfigError if reply["is_usage"] else Refused)(reply["error"])
    return reply["result"]
