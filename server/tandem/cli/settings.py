"""The commands on settings: trust, rules, MCP servers and models."""

import json
from argparse import Namespace
from dataclasses import asdict

from tandem.app.engine import Engine
from tandem.app.mcp_servers import log_in
from tandem.app.project import Project
from tandem.config.settings import Settings
from tandem.models.catalog import ListedModel
from tandem.models.providers import NO_MODEL

from .terminal.output import print_json, printable, say

_HEADINGS = ("MODEL", "WINDOW", "$ IN", "$ OUT", "")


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


async def mcp(engine: Engine, project: Project, args: Namespace) -> int:
    works, text = await log_in(project, args.name)
    say(f"Logged in. {text}")
    return 0 if works else 1


async def models(engine: Engine, project: Project, args: Namespace) -> int:
    found = await engine.models(project.config().settings)
    if not found:
        say(NO_MODEL)
    elif args.json:
        for model in found:
            print_json(asdict(model))
    else:
        rows = [_HEADINGS, *map(_row, found)]
        width = max(len(row[0]) for row in rows)
        for name, window, input_price, output_price, notes in rows:
            line = f"{name:<{width}}  {window:>10}  {input_price:>7}  {output_price:>7}  {notes}"
            print(printable(line.rstrip()))
        say("Windows are in tokens, and prices for a million tokens, as litellm lists them.")
    return 0


def _row(model: ListedModel) -> tuple[str, str, str, str, str]:
    notes = {"reasons": model.reasoning, "sees images": model.images, "in use": model.current}
    return (
        model.name,
        f"{model.window:,}" if model.window else "?",
        _price(model.input_price),
        _price(model.output_price),
        ", ".join(note for note, holds in notes.items() if holds),
    )


def _price(dollars: float | None) -> str:
    return "?" if dollars is None else f"{dollars:.2f}"
