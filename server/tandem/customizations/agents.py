"""Named agents: a prompt, and the tools that a child run may use."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from tandem.frozen import Frozen

from .files import Locations, Reader, Unusable
from .markdown import Document, NamedFiles, NotOne, ignored_fields

_FIELDS = ("name", "description", "tools", "disallowedTools", "skills", "color")
_CHANGE_FILES = ("Delete", "Move", "apply_patch")
"""Claude Code has none of these. An agent that is kept from editing is kept from them too."""

_TANDEMS = {
    "Agent": "Delegate",
    "Task": "Delegate",
    "AskUserQuestion": "Ask",
    "TodoWrite": "Todo",
    "TodoRead": "Todo",
    "TaskCreate": "Todo",
    "TaskUpdate": "Todo",
    "MultiEdit": "Edit",
    "LS": "Glob",
    "LSP": "Lsp",
    "NotebookRead": "Read",
    "BashOutput": "Job",
    "KillBash": "Job",
    "KillShell": "Job",
    "TaskOutput": "Job",
    "TaskStop": "Job",
    "SlashCommand": "Skill",
}
_SHARED = {"Bash", "Edit", "Glob", "Grep", "Read", "Skill", "WebFetch", "WebSearch", "Write"}


class Agent(Frozen):
    name: str
    path: Path
    description: str
    prompt: str
    tools: tuple[str, ...]
    """Patterns for Tandem's names, like `forbidden`."""
    forbidden: tuple[str, ...]
    skills: tuple[str, ...]
    """It starts with these loaded."""
    remarks: tuple[str, ...]

    def may_use(self, tool: str) -> bool:
        def among(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(tool.lower(), pattern.lower()) for pattern in patterns)

        return among(self.tools) and not among(self.forbidden)


def read_agents(places: Locations, project: Reader, user: Reader) -> NamedFiles[Agent]:
    agents = NamedFiles[Agent]("agent", places.root)
    for folders, reader in (places.in_project("agents"), project), (places.of_user("agents"), user):
        for folder in folders:
            agents.add(folder, reader.markdown_files(folder), reader, _agent)
    return agents


def _agent(file: Path, document: Document) -> Agent:
    if not document.fields and file.stem.upper() in ("README", "AGENTS", "CLAUDE", "INDEX"):
        raise NotOne("it has no front matter, so it is not an agent")
    if not document.body and not document.text("description"):
        raise Unusable("it has neither a description nor a prompt")
    listed = document.items("tools")
    whole = [name for name in listed or () if "(" not in name or name.endswith("(*)")]
    whole = [name.removesuffix("(*)") for name in whole]
    forbidden = [tandem_name(n.partition("(")[0]) for n in document.items("disallowedTools") or ()]
    if {"Edit", "Write"} & set(forbidden):
        forbidden += _CHANGE_FILES
    remarks = ignored_fields(document, _FIELDS)
    if partial := [name for name in listed or () if "(" in name and not name.endswith("(*)")]:
        remarks += (
            f"left out, since an agent gets a tool whole or not at all: {', '.join(partial)}",
        )
    if unknown := [name for name in whole if not has_counterpart(name)]:
        remarks += (f"tools that it gets only if a run has one by that name: {', '.join(unknown)}",)
    return Agent(
        document.word("name") or file.stem,
        file,
        document.text("description") or document.body.partition("\n")[0].lstrip("# ")[:400],
        document.body,
        ("*",) if listed is None else tuple(map(tandem_name, whole)),
        tuple(forbidden),
        tuple(document.items("skills") or ()),
        remarks,
    )


def tandem_name(name: str) -> str:
    """As a pattern, in which `*` is any text. An MCP server's name stands for all of its tools."""
    if name.startswith("mcp__") and name.count("__") == 1 and "*" not in name:
        return f"{name}__*"
    return _TANDEMS.get(name, name)


def has_counterpart(name: str) -> bool:
    return name in _SHARED or name in _TANDEMS or name.startswith("mcp__") or "*" in name


def claude_names(matcher: str) -> tuple[tuple[str, str], ...]:
    """For each renamed tool that a hook's matcher selects: Tandem's name, and the hook's."""
    if not matcher:
        return ()
    return tuple(
        (ours, theirs)
        for theirs, ours in _TANDEMS.items()
        if re.fullmatch(matcher, theirs) and not re.fullmatch(matcher, ours)
    )
