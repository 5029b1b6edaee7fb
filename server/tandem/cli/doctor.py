"""`tandem doctor`: tries each thing that a run depends on, and says how to fix what fails."""

import asyncio
import shutil
from argparse import Namespace
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from tandem.app.chat_folders import bytes_used
from tandem.app.engine import Engine
from tandem.app.mcp_servers import enabled_servers, try_server
from tandem.app.project import Project, model_options
from tandem.app.prompt.system import instruction_bytes, instruction_texts, listing
from tandem.app.sandbox_trials import try_language_servers, try_programs
from tandem.config.resolve import Config
from tandem.core.events import Event, Notice
from tandem.core.messages import Request, System, ToolSpec, User
from tandem.core.ports import ModelError, RecordingFailed
from tandem.customizations.catalog import unread_files
from tandem.customizations.files import Finding
from tandem.customizations.instructions import LOCAL_NAME, NAMES
from tandem.errors import Refused
from tandem.models.client import ModelClient
from tandem.wording import one_line
from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView

from .terminal.output import printable

_PING = Request(
    (System("This is a test of tool calling."), User("Call the Ping tool once.")),
    (ToolSpec("Ping", "Checks the connection.", {"type": "object", "properties": {}}),),
)
_ONLY_AT_THE_ROOT = (
    "settings.json",
    "settings.local.json",
    "skills",
    "commands",
    "agents",
    "rules",
)


class Check(NamedTuple):
    grade: Literal["ok", "warn", "FAIL"]
    topic: str
    text: str


async def doctor(engine: Engine, project: Project, args: Namespace) -> int:
    failed = False
    async for grade, topic, text in _checks(engine, project):
        print(printable(f"{grade:<4}  {topic:<12}  {text}"), flush=True)
        failed |= grade == "FAIL"
    return int(failed)


async def _checks(engine: Engine, project: Project) -> AsyncIterator[Check]:
    try:
        config = project.config()
    except Refused as error:
        yield Check("FAIL", "config", f"{error}. Correct it, and run this again.")
        return
    file = engine.user_paths.config_file
    yield Check("ok", "config", f"{file}{'' if file.exists() else ' (none yet)'}")
    yield _trust(config)
    yield await _journal(engine, project)
    yield await _state(engine)
    yield (sandbox := await _sandbox(project, config))
    if sandbox.grade == "ok":
        async for works, text in try_programs(engine, project.root):
            yield Check("ok" if works else "FAIL", "programs", one_line(text))
    async for check in _language_servers(engine, project, config, sandbox):
        yield check
    if not shutil.which("rg"):
        yield Check("warn", "search", "Grep works, but is faster with ripgrep (rg) on PATH.")
    for check in (*await _set_up(project, config), *await _mcp(project, config)):
        yield check
    async for check in _model(engine, config):
        yield check


def _trust(config: Config) -> Check:
    if config.ignored:
        ignored = ", ".join(config.ignored)
        return Check("warn", "trust", f"Ignored: {ignored}. Read them, then run `tandem trust`.")
    return Check("ok", "trust", "None of this project's settings is ignored.")


async def _set_up(project: Project, config: Config) -> list[Check]:
    found, cuts = await _set_up_files(project, config)
    lines = [(each.status == "used", each.described(project.root)) for each in found]
    lines += [(False, cut) for cut in cuts]
    return [Check("ok" if used else "warn", "set-up", one_line(text)) for used, text in lines]


async def _mcp(project: Project, config: Config) -> list[Check]:
    """A run goes on without a server that fails, so that is only a warning."""
    servers = enabled_servers(config.settings)
    tried = await asyncio.gather(*(try_server(project, server) for server in servers))
    off = [name for name, server in config.settings.mcp.items() if server.disabled]
    tried += [(False, f"MCP server {name!r} is disabled.") for name in off]
    return [Check("ok" if works else "warn", "mcp", text) for works, text in tried]


async def _language_servers(
    engine: Engine, project: Project, config: Config, sandbox: Check
) -> AsyncIterator[Check]:
    """A run goes on without one, so that is only a warning."""
    named = config.settings.lsp
    if named == {}:
        yield Check("ok", "lsp", "Language servers are turned off.")
    elif named is None and sandbox.grade != "ok":
        advice = "To have edits checked, name one in the setting `lsp`."
        yield Check("warn", "lsp", f"Without a sandbox, no language server is started. {advice}")
    elif sandbox.grade != "FAIL":
        try:
            async for works, text in try_language_servers(engine, project.root):
                yield Check("ok" if works else "warn", "lsp", one_line(text))
        except RecordingFailed as error:
            yield Check("warn", "lsp", f"No language server was tried. {error}")


async def _journal(engine: Engine, project: Project) -> Check:
    try:
        await engine.summaries(project.root, 1)
    except RecordingFailed as error:
        return Check("FAIL", "journal", f"{error} XDG_STATE_HOME says where it lives.")
    return Check("ok", "journal", str(engine.journal_file))


async def _state(engine: Engine) -> Check:
    folder = engine.user_paths.state
    megabytes = await asyncio.to_thread(bytes_used, folder) / 10**6
    advice = "`tandem delete --older-than DAYS` frees a project's old chats."
    return Check("ok", "state", f"{folder} holds {megabytes:,.1f} MB. {advice}")


async def _sandbox(project: Project, config: Config) -> Check:
    try:
        sandbox = await project.sandbox(config)
    except Refused as error:
        return Check("FAIL", "sandbox", str(error))
    if sandbox is None:
        return Check(
            "warn", "sandbox", 'It is off, so most commands need a yes. Set sandbox = "auto".'
        )
    if sandbox.problem:
        return Check(
            "warn", "sandbox", f"There is none, so most commands need a yes. {sandbox.problem}"
        )
    text = f"{sandbox.backend}, confined by {sandbox.confined_by}."
    gaps = f"It does not stop {'; '.join(sandbox.gaps)}."
    return Check("ok", "sandbox", f"{text} {gaps} {sandbox.passed_over}".rstrip())


async def _model(engine: Engine, config: Config) -> AsyncIterator[Check]:
    try:
        options = model_options(config.settings)
    except Refused as error:
        yield Check("FAIL", "key", str(error))
        return
    if lack := await engine.connections.lacks_key(options):
        yield Check("FAIL", "key", lack)
        return
    yield Check("ok", "key", "None that is known to be needed is missing.")

    seen: list[Event] = []
    client = ModelClient(engine.connections, replace(options, fallback_models=(), retry_seconds=()))
    try:
        reply = await client.complete(_PING, seen.append)
    except ModelError as error:
        yield Check("FAIL", "model", f"{options.model}: {error}")
        return
    yield Check("ok", "model", f"{options.model} answers.")
    if reply.calls:
        how = [event.text for event in seen if isinstance(event, Notice)]
        yield Check("ok", "tool calling", " ".join(["It called a tool.", *how]))
    else:
        advice = 'It did not call a tool when asked to. Try tool_calling = "json".'
        yield Check("warn", "tool calling", advice)


async def _set_up_files(project: Project, config: Config) -> tuple[list[Finding], list[str]]:
    """The findings, each file's together; and what a run would have to cut."""
    root, policy = project.root, project.policy(config, sandboxed=False)
    catalog = project.catalog(policy)
    view = ProjectView(root, Buffers(), Stage(), policy.may_search)
    names = ",".join(name for name in (*NAMES, LOCAL_NAME) if "/" not in name)
    for file in sorted(await view.glob(f"**/{{{names}}}")):
        if not {".claude", ".agents"} & set(file.relative_to(root).parts):
            catalog.instructions.for_path(file.parent)
    nested = [
        Finding("unused", place, "not read: of a subfolder's set-up, only its instructions are")
        for place in _nested(await view.glob("*/**/.claude/**"), root)
    ]
    findings = [*config.findings, *catalog.findings(), *nested, *unread_files(project.locations)]

    cuts: list[str] = []
    room = instruction_bytes(config.settings.context_window)
    instruction_texts(catalog.instructions.general, root, room, cuts.append)
    listing(catalog.skills, "skills", cuts.append)
    listing(catalog.agents, "agents", cuts.append)
    order = {path: n for n, path in enumerate(dict.fromkeys(each.path for each in findings))}
    return sorted(findings, key=lambda each: (order[each.path], each.status != "used")), cuts


def _nested(files: list[Path], root: Path) -> list[Path]:
    places: set[Path] = set()
    for file in files:
        parts = file.relative_to(root).parts
        at = parts.index(".claude")
        if at and parts[at + 1] in _ONLY_AT_THE_ROOT:
            places.add(root.joinpath(*parts[: at + 2]))
    return sorted(places)
