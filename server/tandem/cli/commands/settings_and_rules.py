"""The commands on settings and rules."""

import json
from argparse import Namespace

from tandem.app.engine import Engine
from tandem.app.project import Project
from tandem.config.settings import Settings

from ..terminal.output import printable, say


async def trust(engine: Engine, project: Project, args: Namespace) -> int:
    if args.revoke:
        project.revoke_trust()
        say(f"{project.root} is no longer trusted.")
        return 0
    config = project.config()
    files = config.project_files.present
    if not files:
        say(
            f"{project.root} has no .tandem/config.toml or .mcp.json, so there is nothing to trust."
            ' Its .claude settings need trust only with claude_settings = "all".'
        )
        return 0
    project.grant_trust(config.project_files)
    say("Trusted, until they change:")
    for path in files:
        say(f"  {path}")
    return 0


async def check(engine: Engine, project: Project, args: Namespace) -> int:
    config = project.config()
    verdict = await project.explain(config, args.rule)
    print(printable(f"{verdict.decision}: {verdict.why}\nrule: {verdict.rule}"))
    if verdict.decision == "ask" and (remedy := verdict.remedy or verdict.broad_remedy):
        print(printable(f"this allow rule would settle it: {remedy}"))
    if config.ignored:
        say(f"Not counted, since the project is not trusted: {', '.join(config.ignored)}.")
    return 0


async def schema(engine: Engine, project: Project, args: Namespace) -> int:
    print(json.dumps(Settings.model_json_schema(), indent=2))
    return 0
