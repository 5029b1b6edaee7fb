"""Asks git about a repository without running any program that the repository names."""

import os
import subprocess
from pathlib import Path
from shutil import which

from tandem.key_redaction import without_keys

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


def repository_of(folder: Path) -> Path | None:
    """The top of the work tree that holds `folder`."""
    return next((top for top in (folder, *folder.parents) if os.path.exists(top / ".git")), None)


def git(folder: Path, *arguments: str, seconds: float = 10) -> str | None:
    """What git prints, or None if it is missing, fails or is slow. Blocks.

    Only for commands that read no file's content, since those run filters: see `status`.
    """
    if (program := which("git")) is None:
        return None
    try:
        done = subprocess.run(
            [program, *_OPTIONS, *arguments],
            cwd=folder,
            env=without_keys(os.environ) | SAFE_VARIABLES,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout)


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
