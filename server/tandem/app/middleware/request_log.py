"""An opt-in log of full requests and replies, one JSON object a line."""

import asyncio
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

from tandem.core.messages import Reply, Request
from tandem.core.middleware import CallModel, Middleware
from tandem.key_redaction import redact
from tandem.models.formats.json_values import Json

_VERSION = 1


class RequestLog(Middleware):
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
        entry = {"version": _VERSION, "time": started.isoformat(), "request": sent, **outcome}
        line = redact(json.dumps(entry, default=_size_only), self._secrets)
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._lock, open(self._path, "ab", opener=_private) as file:
            file.write(f"{line}\n".encode())


def _size_only(image_data: bytes) -> str:
    return f"[{len(image_data):,} bytes]"


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
