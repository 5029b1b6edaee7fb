"""The functions of the public Python API."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tandem.core.events import Emit, RunEnded
from tandem.core.middleware import Middleware
from tandem.core.ports import RecordingFailed
from tandem.journal.chat import ChatBusy
from tandem.models.process import Worker
from tandem.policy.guards import Guard
from tandem.workspace.buffers import Buffers
from tandem_tools.contract import Tool

from .engine import Engine
from .errors import Refused
from .job import Frontend, Job
from .layers import Layer
from .places import Places, project_root


async def arun(
    prompt: str,
    *,
    project: str | os.PathLike[str] | None = None,
    chat: str | None = None,
    settings: Mapping[str, Any] | None = None,
    schema: Mapping[str, Any] | type[BaseModel] | None = None,
    tools: Sequence[Tool[Any]] = (),
    hooks: Sequence[Guard] = (),
    middleware: Sequence[Middleware] = (),
    on_event: Emit | None = None,
) -> RunEnded:
    """One headless run. Raises `Refused` if it cannot start; after that, see the result's reason.

    `settings` go over the config files, as flags do. `hooks` are `PreToolUse` hooks.
    """
    wanted = schema.model_json_schema() if isinstance(schema, type) else schema
    job = Job(
        _root(project),
        prompt,
        chat,
        flags=[Layer("settings", settings or {})],
        schema=None if wanted is None else dict(wanted),
        tools=tools,
        guards=hooks,
        middleware=middleware,
    )
    places = Places.of_user()
    engine = Engine(places, Worker(places.worker_log), Buffers())
    try:
        engine.project(job.root).repair()
        started = await engine.start(job, Frontend(on_event or (lambda event: None)))
        return await asyncio.shield(started.ended)
    except (ChatBusy, RecordingFailed) as error:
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
