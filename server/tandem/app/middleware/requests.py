"""Middleware around requests to the model: a warning, and an opt-in log and cache."""

import asyncio
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

from pydantic import TypeAdapter

from tandem.core.messages import Reply, Request, System, Usage, User
from tandem.core.middleware import CallModel, Middleware
from tandem.key_redaction import redact
from tandem.models.connections import ModelOptions
from tandem.models.formats.json_values import Json
from tandem.models.providers import address_in, provider_of

_LOG_VERSION = 1

_CACHE_VERSION = 1
"""A part of each file's name, so that releases never read or replace each other's entries."""


class UnknownPrice(Middleware):
    """Tells a user, once for each model, that its price is not known."""

    def __init__(self, state: Path, warn: Callable[[str], None]) -> None:
        self._folder, self._warn = state / "told-of-price", warn
        self._seen: set[str] = set()

    async def after_model(self, reply: Reply) -> Reply:
        if reply.usage.cost is None and reply.model not in self._seen:
            self._seen.add(reply.model)
            if await asyncio.to_thread(self._is_first, reply.model):
                self._warn(
                    f"The price of {reply.model} is not known, so limits.cost cannot count it."
                )
        return reply

    def _is_first(self, model: str) -> bool:
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            (self._folder / _hash(model.encode())[:16]).touch(exist_ok=False)
        except OSError as error:
            return not isinstance(error, FileExistsError)
        return True


class RequestLog(Middleware):
    """An opt-in log of full requests and replies, one JSON object a line."""

    def __init__(self, path: Path, secrets: Sequence[str], warn: Callable[[str], None]) -> None:
        self._path = path
        self._secrets = secrets
        self._warn = warn
        self._has_warned = False
        self._lock = Lock()

    async def around_model(self, request: Request, proceed: CallModel) -> Reply:
        started = datetime.now(UTC)
        try:
            reply = await proceed(request)
        except Exception as error:
            await self._record(started, request, {"error": str(error)})
            raise
        await self._record(started, request, {"reply": asdict(reply)})
        return reply

    async def _record(self, started: datetime, request: Request, outcome: Json) -> None:
        try:
            await asyncio.to_thread(self._append, started, request, outcome)
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                self._warn(f"The request log cannot be written: {error}")

    def _append(self, started: datetime, request: Request, outcome: Json) -> None:
        messages = [{"kind": type(m).__name__, **asdict(m)} for m in request.messages]
        tools = [asdict(tool) for tool in request.tools]
        sent = {**vars(request), "messages": messages, "tools": tools}
        entry = {"version": _LOG_VERSION, "time": started.isoformat(), "request": sent, **outcome}
        line = redact(json.dumps(entry, default=_size_only), self._secrets)
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._lock, open(self._path, "ab", opener=_private) as file:
            file.write(f"{line}\n".encode())


def _size_only(image_data: bytes) -> str:
    return f"[{len(image_data):,} bytes]"


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


class ResponseCache(Middleware):
    """An opt-in cache of replies to requests that have no history: a run's first, as a rule.

    An entry that cannot be read is a miss.
    """

    def __init__(
        self,
        folder: Path,
        options: ModelOptions,
        secrets: Sequence[str],
        warn: Callable[[str], None],
    ) -> None:
        """A reply that holds one of `secrets` is not kept."""
        self._folder = folder
        self._model = options.model
        # Whatever else decides the reply. Only a hash of this is stored.
        self._asked_of = [
            options.model,
            options.api_base or address_in(provider_of(options.model), os.environ),
            options.api,
            sorted(options.headers.items()),
            options.reasoning,
            options.max_output_tokens,
            options.tool_calling,
        ]
        self._secrets, self._warn = secrets, warn
        self._format = TypeAdapter(Reply)

    async def around_model(self, request: Request, proceed: CallModel) -> Reply:
        if not all(isinstance(message, System | User) for message in request.messages):
            return await proceed(request)
        digest = _hash(json.dumps([self._asked_of, asdict(request)], default=_hash).encode())
        path = self._folder / f"{digest}.v{_CACHE_VERSION}.json"
        if stored := await asyncio.to_thread(self._load, path):
            return replace(stored, usage=Usage(cost=0.0))
        reply = await proceed(request)
        usable = reply.finish == "stop" and not reply.fault and (reply.calls or reply.text.strip())
        if usable and reply.model == self._model:  # and not from a fallback
            try:
                await asyncio.to_thread(self._store, path, reply)
            except (OSError, ValueError) as error:
                self._warn(f"The reply could not be cached: {error}")
        return reply

    def _load(self, path: Path) -> Reply | None:
        try:
            return self._format.validate_json(path.read_bytes())
        except (OSError, ValueError):
            return None

    def _store(self, path: Path, reply: Reply) -> None:
        data = self._format.dump_json(reply)
        if redact(data.decode(), self._secrets) != data.decode():
            return
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            file.write(data)
        os.replace(file.name, path)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
