"""Claude Code's names for tools, where Tandem's differ."""

import re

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
