"""The commands that work on a project, by name."""

from argparse import Namespace
from collections.abc import Awaitable, Callable, Mapping

from tandem.app.engine import Engine
from tandem.app.project import Project

from . import chats, settings_and_rules
from .doctor import doctor
from .mcp import mcp
from .models import models
from .run import run


async def _chat(engine: Engine, project: Project, args: Namespace) -> int:
    from ..chat.main import chat  # no other command should wait for prompt_toolkit to load

    return await chat(engine, project, args)


COMMANDS: Mapping[str, Callable[[Engine, Project, Namespace], Awaitable[int]]] = {
    "chat": _chat,
    "run": run,
    "chats": chats.chats,
    "show": chats.show,
    "diff": chats.diff,
    "apply": chats.apply,
    "discard": chats.discard,
    "undo": chats.undo,
    "restore": chats.restore,
    "rewind": chats.rewind,
    "delete": chats.delete,
    "trust": settings_and_rules.trust,
    "check": settings_and_rules.check,
    "schema": settings_and_rules.schema,
    "doctor": doctor,
    "mcp": mcp,
    "models": models,
}
