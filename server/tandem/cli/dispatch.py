"""Runs a command that needs the engine, and turns its failures into messages and exit codes."""

import asyncio
import gc
from argparse import Namespace
from pathlib import Path

from tandem.config.log_file import log_to_file
from tandem.config.paths import UserPaths, project_root

_STARTING_SECONDS = 0.5
"""A run goes on importing until its first request."""


def dispatch(args: Namespace) -> int:
    user_paths = UserPaths.of_user()
    log_to_file(user_paths)
    return asyncio.run(_perform(args, user_paths))


async def _perform(args: Namespace, user_paths: UserPaths) -> int:
    gc.disable()  # what the imports make is there to stay, so scanning it only delays the start
    from tandem.app.engine import EXPLAINED, Engine
    from tandem.app.frontend import Frontend
    from tandem.core.events import Event, Notice
    from tandem.errors import ConfigError
    from tandem.workspace.editor.buffers import Buffers

    from .commands.registry import COMMANDS
    from .terminal.output import say

    gc.freeze()
    asyncio.get_running_loop().call_later(_STARTING_SECONDS, gc.enable)

    def show_notices(chat: str, event: Event) -> None:
        if isinstance(event, Notice):
            say(event.text)

    engine = Engine(user_paths, Buffers(), Frontend(show_notices))
    try:
        project = engine.project(project_root(Path.cwd()))
        for notice in await project.recover():
            say(notice)
        return await COMMANDS[args.command](engine, project, args)
    except EXPLAINED as error:
        say(f"tandem: {error}")
        return 2 if isinstance(error, ConfigError) else 1
    finally:
        await engine.close()
