"""What a process keeps between runs in order to reach models."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tandem.core.ports import ModelError
from tandem.key_redaction import key_values

from .approach import Approach
from .catalog import Catalog
from .formats.model_info import ModelInfo
from .http import HttpTransport
from .key_command import run_key_command
from .litellm_worker.process import Worker
from .options import ModelOptions
from .providers import provider_of
from .routes import Route, choose_route
from .transport import Transport


class Connections:
    """Nothing is started or opened until a request needs it."""

    def __init__(self, worker_log: Path | None = None) -> None:
        self.http = HttpTransport()
        self.worker = Worker(worker_log)
        self.secrets = key_values(os.environ)
        """What must not be stored or logged. It grows, so hold this list and not a copy."""
        self.approaches: dict[ModelOptions, Approach] = {}
        """Those that refusals have changed. A chat's next run starts from them."""
        self._infos: dict[str, ModelInfo] = {}
        self._keys: dict[str, str] = {}
        self._key_lock = asyncio.Lock()

    def prepare(self, options: ModelOptions) -> None:
        """Start loading what this model needs: litellm takes seconds. It does not wait."""
        provider = provider_of(options.model)
        with suppress(ModelError):  # the first request reports it
            route = choose_route(provider, options.api, options.api_base, os.environ)
            if route.via_litellm:
                self.worker.warm()
            else:
                self.http.warm(route)
        self.info_of(options.model)

    def info_of(self, model: str) -> ModelInfo:
        """Looked up once, since that reads 5 MB."""
        if model not in self._infos:
            self._infos[model] = Catalog().look_up(model)
        return self._infos[model]

    def transport_for(self, route: Route) -> Transport:
        return self.worker if route.via_litellm else self.http

    def keep_secret(self, values: Iterable[str]) -> None:
        self.secrets.extend(set(values).difference(self.secrets))

    async def key_from(self, command: str) -> str:
        """The command runs once, until its key is refused."""
        async with self._key_lock:
            if command not in self._keys:
                key = self._keys[command] = await run_key_command(command)
                self.keep_secret(key_values({"API_KEY": key}))
            return self._keys[command]

    def forget_key(self, command: str, refused: str) -> None:
        if self._keys.get(command) == refused:  # or another request has replaced it already
            del self._keys[command]

    async def close(self) -> None:
        await self.http.close()
        await self.worker.close()
