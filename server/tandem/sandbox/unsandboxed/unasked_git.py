"""Keeps git from running the repository's own programs in a line that nobody approved."""

import shlex
from pathlib import Path

from tandem.workspace.search.safe_git import SAFE_VARIABLES, safe_options
from tandem_tools.contract import ToolError

# One line, so that errors still have the command's own line numbers.
_FUNCTION = (
    'git() {{ [ "$1" != --no-pager ] || shift; local does=$1 more=; shift; case $does in '
    'diff|log|show) more="--no-ext-diff --no-textconv --ignore-submodules=all";; '
    "status) more=--ignore-submodules=all;; esac; "
    '{variables} command git {options} "$does" $more "$@"; }}; '
)


def with_safe_git(line: str, root: Path) -> str:
    """Blocks."""
    if "git" not in line.replace("\\", "").replace("'", "").replace('"', "").replace("\n", ""):
        return line
    if (options := safe_options(root)) is None:
        raise ToolError("Git's settings cannot be read, so the command did not run.")
    variables = " ".join(f"{name}={value}" for name, value in SAFE_VARIABLES.items())
    return _FUNCTION.format(variables=variables, options=shlex.join(options)) + line
