"""`tandem mcp login NAME`."""

from argparse import Namespace

from tandem.app.engine import Engine
from tandem.app.mcp_servers import log_in
from tandem.app.project import Project

from ..terminal.output import say


async def mcp(engine: Engine, project: Project, args: Namespace) -> int:
    works, text = await log_in(project, args.name)
    say(f"Logged in. {text}")
    return 0 if works else 1
