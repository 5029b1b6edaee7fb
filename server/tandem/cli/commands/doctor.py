"""`tandem doctor`: tries each thing that a run depends on, and says how to fix what fails."""

import asyncio
import shutil
from argparse import Namespace
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Literal, NamedTuple

from tandem.app.chat_folders import bytes_used
from tandem.app.engine import Engine
from tandem.app.mcp_servers import enabled_servers, try_server
from tandem.app.project import Project, model_options
from tandem.app.set_up_report import report
from tandem.config.resolve import Config
from tandem.core.events import Event, Notice
from tandem.core.messages import Request, System, ToolSpec, User
from tandem.core.ports import ModelError, RecordingFailed
from tandem.errors import Refused
from tandem.models.client import ModelClient
from tandem.wording import one_line

from ..terminal.output import printable

_PING = Request(
    (System("This is a test of tool calling."), User("Call the Ping tool once.")),
    (ToolSpec("Ping", "Checks the connection.", {"type": "object", "properties": {}}),),
)


class Finding(NamedTuple):
    grade: Literal["ok", "warn", "FAIL"]
    topic: str
    text: str


async def doctor(engine: Engine, project: Project, args: Namespace) -> int:
    failed = False
    async for grade, topic, text in _findings(engine, project):
        print(printable(f"{grade:<4}  {topic:<12}  {text}"), flush=True)
        failed |= grade == "FAIL"
    return int(failed)


async def _findings(engine: Engine, project: Project) -> AsyncIterator[Finding]:
    try:
        config = project.config()
    except Refused as error:
        yield Finding("FAIL", "config", f"{error}. Correct it, and run this again.")
        return
    file = engine.user_paths.config_file
    yield Finding("ok", "config", f"{file}{'' if file.exists() else ' (none yet)'}")
    yield _trust(config)
    yield await _journal(engine, project)
    yield await _state(engine)
    yield await _sandbox(project, config)
    if not shutil.which("rg"):
        yield Finding("warn", "search", "Grep works, but is faster with ripgrep (rg) on PATH.")
    for finding in (*await _set_up(project, config), *await _mcp(project, config)):
        yield finding
    async for finding in _model(engine, config):
        yield finding


def _trust(config: Config) -> Finding:
    if config.ignored:
        ignored = ", ".join(config.ignored)
        return Finding("warn", "trust", f"Ignored: {ignored}. Read them, then run `tandem trust`.")
    return Finding("ok", "trust", "None of this project's settings is ignored.")


async def _set_up(project: Project, config: Config) -> list[Finding]:
    found, cuts = await report(project, config)
    lines = [(each.status == "used", each.described(project.root)) for each in found]
    lines += [(False, cut) for cut in cuts]
    return [Finding("ok" if used else "warn", "set-up", one_line(text)) for used, text in lines]


async def _mcp(project: Project, config: Config) -> list[Finding]:
    """A run goes on without a server that fails, so that is only a warning."""
    servers = enabled_servers(config.settings)
    tried = await asyncio.gather(*(try_server(project, server) for server in servers))
    off = [name for name, server in config.settings.mcp.items() if server.disabled]
    tried += [(False, f"MCP server {name!r} is disabled.") for name in off]
    return [Finding("ok" if works else "warn", "mcp", text) for works, text in tried]


async def _journal(engine: Engine, project: Project) -> Finding:
    try:
        await engine.summaries(project.root, 1)
    except RecordingFailed as error:
        return Finding("FAIL", "journal", f"{error} XDG_STATE_HOME says where it lives.")
    return Finding("ok", "journal", str(engine.journal_file))


async def _state(engine: Engine) -> Finding:
    folder = engine.user_paths.state
    megabytes = await asyncio.to_thread(bytes_used, folder) / 10**6
    advice = "`tandem delete --older-than DAYS` frees a project's old chats."
    return Finding("ok", "state", f"{folder} holds {megabytes:,.1f} MB. {advice}")


async def _sandbox(project: Project, config: Config) -> Finding:
    try:
        sandbox = await project.sandbox(config.settings)
    except Refused as error:
        return Finding("FAIL", "sandbox", str(error))
    if sandbox is None:
        return Finding(
            "warn", "sandbox", 'It is off, so most commands need a yes. Set sandbox = "auto".'
        )
    if sandbox.problem:
        return Finding(
            "warn", "sandbox", f"There is none, so most commands need a yes. {sandbox.problem}"
        )
    text = f"{sandbox.backend}, confined by {sandbox.confined_by}."
    gaps = f"It does not stop {'; '.join(sandbox.gaps)}."
    return Finding("ok", "sandbox", f"{text} {gaps} {sandbox.passed_over}".rstrip())


async def _model(engine: Engine, config: Config) -> AsyncIterator[Finding]:
    try:
        options = model_options(config.settings)
    except Refused as error:
        yield Finding("FAIL", "key", str(error))
        return
    if variable := options.missing_key:
        yield Finding("FAIL", "key", f"{options.model} needs a key: set {variable}.")
        return
    yield Finding("ok", "key", "None that is known to be needed is missing.")

    seen: list[Event] = []
    client = ModelClient(engine.connections, replace(options, fallback_models=(), retry_seconds=()))
    try:
        reply = await client.complete(_PING, seen.append)
    except ModelError as error:
        yield Finding("FAIL", "model", f"{options.model}: {error}")
        return
    yield Finding("ok", "model", f"{options.model} answers.")
    if reply.calls:
        how = [event.text for event in seen if isinstance(event, Notice)]
        yield Finding("ok", "tool calling", " ".join(["It called a tool.", *how]))
    else:
        advice = 'It did not call a tool when asked to. Try tool_calling = "json".'
        yield Finding("warn", "tool calling", advice)
