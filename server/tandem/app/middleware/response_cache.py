"""An opt-in cache of replies to requests that have no history: a run's first, as a rule."""

import asyncio
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from tandem.core.messages import Reply, Request, System, Usage, User
from tandem.core.middleware import CallModel, Middleware
from tandem.key_redaction import redact
from tandem.models.connections import ModelOptions
from tandem.models.providers import address_in, provider_of

_VERSION = 1
"""A part of each file's name, so that releases never read or replace each other's entries."""


class ResponseCache(Middleware):
    """An entry that cannot be read is a miss."""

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
        path = self._folder / f"{digest}.v{_VERSION}.json"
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
