"""Asks git about a repository without running any program that the repository names."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from shutil import which

from tandem.key_redaction import without_keys
from tandem_tools.contract import ToolError

_SETTINGS = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    *(f"gpg.{kind}program=false" for kind in ("", "openpgp.", "x509.", "ssh.")),
    "log.showSignature=false",
    "status.submoduleSummary=false",
)
_OPTIONS = ("--no-pager", *(word for setting in _SETTINGS for word in ("-c", setting)))
# A partial clone fetches what it lacks, through a program that its config can name.
SAFE_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
# One line, so that errors still have the command's own line numbers.
_SHELL_FUNCTION = (
    'git() {{ [ "$1" != --no-pager ] || shift; local does=$1 more=; shift; case $does in '
    'diff|log|show) more="--no-ext-diff --no-textconv --ignore-submodules=all";; '
    "status) more=--ignore-submodules=all;; esac; "
    '{variables} command git {options} "$does" $more "$@"; }}; '
)


def repository_of(folder: Path) -> Path | None:
    """The top of the work tree that holds `folder`."""
    return next((top for top in (folder, *folder.parents) if os.path.exists(top / ".git")), None)


def git_folders(top: Path) -> list[Path]:
    """A repository's own folder and then, for a worktree, the one that it shares."""
    own = _pointed_at(top / ".git", "gitdir: ") or top / ".git"
    named = filter(None, [own, _pointed_at(own / "commondir", "")])
    folders = [Path(os.path.realpath(folder)) for folder in named]
    # The project controls these pointers, so they may expose only real git folders.
    return folders if all(os.path.isfile(folder / "HEAD") for folder in folders) else []


def _pointed_at(file: Path, prefix: str) -> Path | None:
    """A linked work tree or a submodule names its git folders in small files."""
    with suppress(OSError):
        if file.is_file():
            with open(file, "rb") as opened:
                target = os.fsdecode(opened.readline(4096)).rstrip("\r\n").removeprefix(prefix)
            return None if "\0" in target else file.parent / target
    return None


def git(folder: Path, *arguments: str, seconds: float = 10) -> str | None:
    """What git prints, or None if it is missing, fails or is slow. Blocks.

    Only for commands that read no file's content, since those run filters: see `status`.
    """
    printed = git_bytes(folder, *arguments, seconds=seconds)
    return None if printed is None else os.fsdecode(printed)


def git_bytes(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    seconds: float | None = 60,
    environment: Mapping[str, str] | None = None,
) -> bytes | None:
    """Like `git`. `environment` takes the place of the user's."""
    if (program := which("git")) is None:
        return None
    try:
        done = subprocess.run(
            [program, *_OPTIONS, *arguments],
            cwd=folder,
            env={**(environment or without_keys(os.environ)), **SAFE_VARIABLES},
            input=stdin,
            capture_output=True,
            timeout=seconds,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout


def safe_options(folder: Path, seconds: float = 10) -> list[str] | None:
    """Git's own options that turn off the repository's programs, its filters too."""
    keys = git(folder, "config", "--null", "--list", "--name-only", seconds=seconds)
    filters = {k.rpartition(".")[0] for k in (keys or "").split("\0") if k.startswith("filter.")}
    if keys is None or any("=" in name for name in filters):  # `-c` cannot name such a filter
        return None
    off = [
        word
        for name in filters
        for setting in ("clean=", "smudge=", "process=", "required=false")
        for word in ("-c", f"{name}.{setting}")
    ]
    return [*_OPTIONS, *off]


def with_safe_git(line: str, root: Path) -> str:
    """A command line in which git runs none of the repository's own programs. Blocks."""
    if "git" not in line.replace("\\", "").replace("'", "").replace('"', "").replace("\n", ""):
        return line
    if (options := safe_options(root)) is None:
        raise ToolError("Git's settings cannot be read, so the command did not run.")
    variables = " ".join(f"{name}={value}" for name, value in SAFE_VARIABLES.items())
    return _SHELL_FUNCTION.format(variables=variables, options=shlex.join(options)) + line


def status(folder: Path, seconds: float) -> list[tuple[str, str]] | None:
    """The two-letter code and the name, from the work tree's top, of each change in `folder`."""
    if (off := safe_options(folder, seconds)) is None:
        return None
    # A submodule has its own config, and so its own filters.
    options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=all")
    listing = git(folder, *off, "status", *options, ".", seconds=seconds)
    if listing is None:
        return None
    return [(entry[:2], entry[3:]) for entry in listing.split("\0") if entry]
