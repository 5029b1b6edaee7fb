"""Runs a command that needs the engine, and turns its failures into messages and exit codes."""

import asyncio
from argparse import Namespace
from collections.abc import Awaitable, Callable
from importlib import import_module
from pathlib import Path

from tandem.app.commands.table import COMMANDS
from tandem.app.engine import EXPLAINED, Engine
from tandem.app.frontend import Frontend
from tandem.app.project import Project
from tandem.config.paths import UserPaths, log_to_file, project_root
from tandem.core.events import Event, Notice
from tandem.errors import ConfigError
from tandem.workspace.buffers import Buffers

from .terminal.output import say

_MODULES = {
    ".chat.main": ["chat"],
    ".run": ["run", "attach"],
    ".chats": ["chats", "show", "delete"],
    ".settings": ["trust", "check", "schema", "mcp", "models"],
    ".doctor": ["doctor"],
    ".exec": ["exec"],
}
"""Where the command line's own commands are. Only the one that is asked for is imported."""


def dispatch(args: Namespace) -> int:
    user_paths = UserPaths.of_user()
    log_to_file(user_paths)
    return asyncio.run(_perform(args, user_paths))


async def _perform(args: Namespace, user_paths: UserPaths) -> int:
    engine = Engine(user_paths, Buffers(), Frontend(_show_notices))
    try:
        project = engine.project(project_root(Path.cwd()))
        for notice in await project.recover():
            say(notice)
        return await _function_of(args.command)(engine, project, args)
    except EXPLAINED as error:
        say(f"tandem: {error}")
        return 2 if isinstance(error, ConfigError) else 1
    finally:
        await engine.close()


def _function_of(name: str) -> Callable[[Engine, Project, Namespace], Awaitable[int]]:
    if name in COMMANDS:
        return import_module(".chats", __package__).from_table
    [module] = [module for module, names in _MODULES.items() if name in names]
    return getattr(import_module(module, __package__), name)


def _show_notices(chat: str, event: Event) -> None:
    if isinstance(event, Notice):
        say(event.text)
