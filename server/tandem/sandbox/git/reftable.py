"""Writes refs that git keeps in tables as plain files, the only form that Tandem reads."""

from collections.abc import Callable
from pathlib import Path


def write_as_files(git: Callable[..., bytes | None], git_dir: Path) -> None:
    """`git` runs on the real repository. Of the reflogs, only that of the stash is kept."""
    refs = git("for-each-ref", "--format=%(objectname) %(refname)")
    (git_dir / "packed-refs").write_bytes(refs or b"")
    branch = git("symbolic-ref", "-q", "HEAD")
    head = b"ref: " + branch if branch else git("rev-parse", "HEAD")
    (git_dir / "HEAD").write_bytes(head or b"")

    entry = "--format=%H %gn <%ge> %ct +0000%x09%gs"
    stashes = git("log", "-g", "--no-show-signature", entry, "refs/stash", "--") or b""
    log, previous = b"", b""
    for row in reversed(stashes.splitlines()):
        stash = row.partition(b" ")[0]
        log += b"%b %b\n" % (previous or b"0" * len(stash), row)
        previous = stash
    (git_dir / "logs/refs").mkdir()
    (git_dir / "logs/refs/stash").write_bytes(log)
