"""A hook command, and which calls it is for."""

import os
import re
from pathlib import Path

from tandem.core.ports import Proposal
from tandem.frozen import Frozen
from tandem_tools.contract import Json

from ..policy import Policy
from ..rules.syntax import Rule, Rules

EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SessionStart")


class Hook(Frozen):
    event: str
    command: str
    matcher: str = ""
    """A regular expression for the whole tool name. Empty or `*` matches every tool."""
    timeout: float = 60
    from_claude: bool = False
    """Written for Claude Code, it may print plain text, and expects `file_path` to be absolute."""
    tool_names: tuple[tuple[str, str], ...] = ()
    """Tools that it knows by another name: Tandem's, then its own."""
    only_if: tuple[Rule, ...] = ()
    """If there are any, it runs only for a call that one of them may match."""

    def is_for(self, call: Proposal, root: Path) -> bool:
        if self.matcher not in ("", "*") and not re.fullmatch(self.matcher, self.name_of(call)):
            return False
        if not self.only_if:
            return True
        policy = Policy(root, "auto", Rules(deny=self.only_if), sandboxed=True)
        rules = set(map(str, self.only_if))
        return any(verdict.rule in rules for verdict in policy.verdicts(call.effects, call.tool))

    def name_of(self, call: Proposal) -> str:
        return next((theirs for ours, theirs in self.tool_names if ours == call.tool), call.tool)

    def input_of(self, call: Proposal, root: Path) -> Json:
        path = call.arguments.get("file_path")
        if self.from_claude and isinstance(path, str) and not call.tool.startswith("mcp__"):
            return call.arguments | {"file_path": os.path.normpath(root / os.path.expanduser(path))}
        return call.arguments
