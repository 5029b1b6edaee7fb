"""The functions of the public Python API."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tandem.config.settings import SettingsSource
from tandem.workspace.buffers import Buffers
from tandem_tools.contract import Tool

from .app.engine import Engine
from .app.events import ChatEvent
from .app.frontend import Frontend, Guard, RunRequest
from .app.prompt.images import load_images
from .config.paths import UserPaths, project_root
from .core.events import Emit, Event, RunEnded
from .core.middleware import Middleware
from .core.ports import RecordingFailed
from .errors import Refused


async def arun(
    prompt: str,
    *,
    project: str | os.PathLike[str] | None = None,
    chat: str | None = None,
    settings: Mapping[str, Any] | None = None,
    schema: Mapping[str, Any] | type[BaseModel] | None = None,
    images: Sequence[str | os.PathLike[str] | bytes] = (),
    tools: Sequence[Tool[Any]] = (),
    hooks: Sequence[Guard] = (),
    middleware: Sequence[Middleware] = (),
    on_event: Emit | None = None,
) -> RunEnded:
    """One headless run. Raises `Refused` if it cannot start; after that, see the result's reason.

    `settings` go over the config files, as flags do. `hooks` are `PreToolUse` hooks.
    """
    wanted = schema.model_json_schema() if isinstance(schema, type) else schema
    request = RunRequest(
        prompt,
        flags=[SettingsSource("settings", settings or {})],
        folder=Path.cwd() if project is None else None,
        images=await load_images([i if isinstance(i, bytes) else Path(i) for i in images]),
        schema=None if wanted is None else dict(wanted),
        tools=tools,
        guards=hooks,
        middleware=middleware,
    )

    def observe(chat: str, event: Event) -> None:
        if on_event and not isinstance(event, ChatEvent):
            on_event(event)

    root, user_paths = _root(project), UserPaths.of_user()
    engine = Engine(user_paths, Buffers(), Frontend(observe))
    try:
        session = await (engine.open_chat(root, chat) if chat else engine.new_chat(root))
        await session.start(request)
        return await session.wait()
    except RecordingFailed as error:
        raise Refused(str(error)) from error
    finally:
        await engine.close()


def _root(project: str | os.PathLike[str] | None) -> Path:
    root = project_root(Path.cwd()) if project is None else Path(project).resolve()
    if not root.is_dir():
        raise Refused(f"The project {root} is not a folder.")
    return root


def run(prompt: str, **options: Any) -> RunEnded:
    """`arun`, for code that has no event loop."""
    return asyncio.run(arun(prompt, **options))
