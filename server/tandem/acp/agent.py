"""The protocol's methods. A session there is a chat here, and has the chat's id."""

import asyncio
import signal
import sys
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
from acp import RequestError, schema

from tandem import __version__
from tandem.app.engine import EXPLAINED, Engine
from tandem.app.frontend import Frontend
from tandem.config.paths import UserPaths, log_to_file, project_root
from tandem.errors import ConfigError, NoKey
from tandem.workspace.buffers import Buffers

from .chat import AcpChat
from .options import ChatOptions
from .prompt_content import ContentBlock

_PAGE = 100
_INVALID_PARAMS, _AUTH_REQUIRED, _FAILED = -32602, -32000, -32603
_KEY_ADVICE = (
    "Put your provider's key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY, in the `env` of "
    "Tandem's entry in this editor's settings, and restart the agent. `tandem doctor` checks it."
)
MESSAGE_BYTES = 128 * 2**20


class TandemAgent:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._client: acp.Client
        self._capabilities = schema.ClientCapabilities()
        self._chats: dict[str, AcpChat] = {}

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._capabilities = client_capabilities or self._capabilities
        return schema.InitializeResponse(
            protocol_version=1,
            agent_info=schema.Implementation(name="tandem", title="Tandem", version=__version__),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True, image=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                    additional_directories=schema.SessionAdditionalDirectoriesCapabilities(),
                ),
            ),
            auth_methods=[
                schema.AuthMethodAgent(
                    id="key", name="Set a provider's key", description=_KEY_ADVICE
                )
            ],
        )

    async def authenticate(self, **_: Any) -> schema.AuthenticateResponse:
        """Tandem has no log-in of its own here, so this only checks for a key again."""
        with _as_request_error():
            await self._engine.check_key(project_root(Path.cwd()))
        return schema.AuthenticateResponse()

    async def new_session(
        self,
        cwd: str,
        mcp_servers: Sequence[Any] | None = None,
        additional_directories: Sequence[str] | None = None,
        **_: Any,
    ) -> schema.NewSessionResponse:
        with _as_request_error():
            await self._engine.check_key(_root(cwd))
            chat = await self._open(cwd, None, mcp_servers or (), additional_directories or ())
            return schema.NewSessionResponse(
                session_id=chat.session.id,
                modes=chat.options.modes(),
                config_options=[*chat.options.selects()],
            )

    async def load_session(
        self,
        cwd: str,
        session_id: str,
        mcp_servers: Sequence[Any] | None = None,
        additional_directories: Sequence[str] | None = None,
        **_: Any,
    ) -> schema.LoadSessionResponse:
        with _as_request_error():
            await self.close_session(session_id)
            chat = await self._open(
                cwd, session_id, mcp_servers or (), additional_directories or ()
            )
            await chat.replay()
            return schema.LoadSessionResponse(
                modes=chat.options.modes(), config_options=[*chat.options.selects()]
            )

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _as_request_error():
            if cursor is not None and not cursor.isdecimal():
                raise ConfigError("cursor: is not one that Tandem gave")
            end = int(cursor or 0) + _PAGE
            roots = [_root(cwd)] if cwd else await self._engine.project_roots()
            found = [
                (s, root) for root in roots for s in await self._engine.summaries(root, end + 1)
            ]
        found.sort(key=lambda each: each[0].updated, reverse=True)
        sessions = [
            schema.SessionInfo(
                session_id=summary.chat,
                cwd=cwd or str(root),
                title=summary.title,
                updated_at=datetime.fromtimestamp(summary.updated, UTC).isoformat(),
            )
            for summary, root in found[end - _PAGE : end]
        ]
        more = str(end) if len(found) > end else None
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=more)

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if chat := self._chats.pop(session_id, None):
            await chat.session.stop_following()  # or its run in another process would be stopped
            chat.cancel()
            await self._engine.close_chat(chat.session)
        return schema.CloseSessionResponse()

    async def prompt(
        self, session_id: str, prompt: Sequence[ContentBlock], **_: Any
    ) -> schema.PromptResponse:
        with _as_request_error():
            return schema.PromptResponse(stop_reason=await self._chat(session_id).turn(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if chat := self._chats.get(session_id):
            chat.cancel()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        await self.set_config_option("mode", session_id, mode_id)
        return schema.SetSessionModeResponse()

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _as_request_error():
            selects = self._chat(session_id).choose(config_id, value)
            return schema.SetSessionConfigOptionResponse(config_options=[*selects])

    async def _open(
        self, cwd: str, chat_id: str | None, mcp_servers: Sequence[Any], folders: Sequence[str]
    ) -> AcpChat:
        engine, root = self._engine, _root(cwd)
        options = ChatOptions(engine.project(root), mcp_servers, folders)
        chat = AcpChat(self._client, self._capabilities, engine.buffers, options, Path(cwd))
        if chat_id is None:
            chat.attach(await engine.new_chat(root, chat.frontend))
        else:
            chat.attach(await engine.open_chat(root, chat_id, chat.frontend))
            options.project = engine.project(chat.session.root)
            options.start_from(await chat.session.next_settings())
        await options.find_models(engine)
        self._chats[chat.session.id] = chat
        chat.offer_commands_soon()
        return chat

    def _chat(self, session_id: str) -> AcpChat:
        if session_id not in self._chats:
            raise ConfigError(f"The session {session_id} is not open. Load it first.")
        return self._chats[session_id]


def _root(cwd: str) -> Path:
    if not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
        raise ConfigError(f"cwd: {cwd} should be the absolute path of a folder")
    return project_root(Path(cwd))


@contextmanager
def _as_request_error() -> Generator[None]:
    try:
        yield
    except NoKey as error:
        raise RequestError(_AUTH_REQUIRED, f"{error} {_KEY_ADVICE}") from error
    except EXPLAINED as error:
        code = _INVALID_PARAMS if isinstance(error, ConfigError) else _FAILED
        raise RequestError(code, str(error)) from error


def serve() -> int:
    """`tandem acp`: serves one client on the standard streams, until it goes away."""
    user_paths = UserPaths.of_user()
    log_to_file(user_paths)
    asyncio.run(_serve(user_paths))
    return 0


async def _serve(user_paths: UserPaths) -> None:
    reader, writer = await acp.stdio_streams(limit=MESSAGE_BYTES)
    sys.stdout = sys.stderr  # a stray `print` would break the protocol
    engine = Engine(user_paths, Buffers(), Frontend())
    # The package routes only the methods that an agent has, though its Protocol lists them all.
    agent = cast(acp.Agent, TandemAgent(engine))
    serving = asyncio.create_task(acp.run_agent(agent, writer, reader))
    loop = asyncio.get_running_loop()
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        number = getattr(signal, name, signal.SIGTERM)
        signal.signal(number, lambda number, frame: loop.call_soon_threadsafe(serving.cancel))
    try:
        with suppress(asyncio.CancelledError, ConnectionError):
            await serving
    finally:
        await engine.close()
