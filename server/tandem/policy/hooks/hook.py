"""A hook command, the calls that it is for, and the files that it depends on."""

import os
import re
from collections.abc import Container, Iterable
from pathlib import Path

from tandem.core.calls.gate import paths_of
from tandem.core.ports import Proposal
from tandem.frozen import Frozen
from tandem_tools.contract import Json

from ..policy import Policy
from ..rules.sensitive_files import secret_marks
from ..rules.syntax import Rule, Rules
from ..shell.folders import locate
from ..shell.part_types import Command, Word

EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SessionStart")

_ON_THE_VIEW = ("PostToolUse", "Stop")
_PROJECT_VARIABLE = re.compile(r"\$(CLAUDE_PROJECT_DIR|PWD)\b|\$\{(CLAUDE_PROJECT_DIR|PWD)[^}]*\}")
_HOME_VARIABLE = re.compile(r"\$HOME\b|\$\{HOME\}")
_TOP_LEVEL = "$(git rev-parse --show-toplevel)"
_ONLY_WRITE = {"echo", "mkdir", "printf", "rm", "tee", "touch"}
_INSPECT = {"[", "black", "cat", "cmp", "diff", "grep", "head", "ruff", "sed", "tail", "test", "wc"}
_RUNS_OUTPUT = re.compile(
    r"\b(\w*sh|eval|source|xargs|python\S*|node)\b|[$<]\(|`|sed.* (-f|--file)"
)


class Hook(Frozen):
    """A hook command, and which calls it is for."""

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
            if path.startswith("$"):  # a file in the temporary folder
                path = next(iter(paths_of(call.effects)), path)
            return call.arguments | {"file_path": os.path.normpath(root / os.path.expanduser(path))}
        return call.arguments


def files_of_hooks(hooks: Iterable[Hook], root: Path) -> list[Path]:
    """Files that a hook only inspects after a call are the model's work, and stay writable."""
    return sorted(
        {
            path
            for hook in hooks
            for path in files_named(
                [hook.command], root, _INSPECT if hook.event in _ON_THE_VIEW else ()
            )
        }
    )


def scripts_outside(hooks: Iterable[Hook], root: Path) -> list[Path]:
    """What the hooks that run in the sandbox need from outside the project, such as from home."""
    commands = [hook.command for hook in hooks if hook.event in _ON_THE_VIEW]
    return sorted(
        path
        for path in _all_named(commands, root, _INSPECT)
        if os.path.isfile(path)
        and not path.is_relative_to(root)
        and not secret_marks([name.lower() for name in path.resolve().parts])
    )


def files_named(commands: Iterable[str], root: Path, harmless: Container[str] = ()) -> list[Path]:
    """The project files that hook commands run or read, whether or not they exist yet.

    Files that a hook only writes are left out, since otherwise writing its log would end its trust.
    The operands of `harmless` programs are left out too, unless their output could be run.
    """
    root = Path(os.path.realpath(root))
    files = _all_named(commands, root, harmless)
    spellings = {
        Path(spell(path)) for path in files for spell in (os.path.normpath, os.path.realpath)
    }
    return sorted(
        path for path in spellings if path.is_relative_to(root) and not os.path.isdir(path)
    )


def _all_named(commands: Iterable[str], root: Path, harmless: Container[str]) -> set[Path]:
    files: set[Path] = set()
    for text in commands:
        from ..shell.reader import read_line

        text = _HOME_VARIABLE.sub(lambda _: str(Path.home()), text.replace(_TOP_LEVEL, "."))
        line = read_line(_PROJECT_VARIABLE.sub(".", text), root)
        files.update(path for one in line.redirects if not one.writes for path in one.paths or ())
        wrappers = {command.outer.words for command in line.commands if command.outer}
        exempt = () if _RUNS_OUTPUT.search(text) else harmless
        for command in line.commands:
            only_program = command.words in wrappers or command.program in exempt
            files.update(_files_of(command, root, only_program=only_program))
    return files


def _files_of(command: Command, root: Path, *, only_program: bool) -> Iterable[Path]:
    words = command.words[:1] if only_program or command.program in _ONLY_WRITE else command.words
    previous = ""
    for word in (*command.assignments, *words):
        names = [word.text.rpartition("=")[2]]
        if previous == "-m":
            module = word.text.replace(".", "/")
            names = [f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py"]
        for name in names:
            looks_like_path = re.fullmatch(r"[\w./-]*(/[\w.-]+|\w\.[a-z]{1,4})", name)
            for path in locate(Word(name, word.source), command.folders or frozenset([root])) or ():
                if looks_like_path or os.path.isfile(path):
                    yield path
        previous = word.text
