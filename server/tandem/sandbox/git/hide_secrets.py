"""Keeps git from printing its own copies of the files that commands may not read.

Text that is only in the index is taken out of the commands' copy of the index. Text that is in a
commit or a stash cannot be, so a replace ref swaps in a placeholder.
"""

import json
import os
import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from tandem.workspace.disk.files import FileState, write_state
from tandem.workspace.search.safe_git import git_bytes

from ..layers.secrets import PLACEHOLDER
from .index import Entries, Git, blob_of, object_id

# A row of `git log --raw`. It has a colon, a mode and a blob for each parent, and then the file's.
_VERSION = re.compile(
    rb":+(?:\d{6} )+(100\d{3}) (?:[0-9a-f]{40,64} )+([0-9a-f]{40,64}) \w+\0([^\0]*)"
)


def blobs_in_history(git: Git, is_secret: Callable[[str], bool], cache: Path) -> set[str]:
    """Every version that a secret has had in any commit, stash or reflog.

    Reading all of a history is slow, so `cache` has its names, and the versions of the secrets.
    """
    real = Git(git.top)  # which has all of the reflogs
    tips = os.fsdecode(real("rev-list", "--no-walk", "--all", "--reflog") or b"").split()
    known, names, blobs = list[str](), list[str](), dict[str, list[str]]()
    with suppress(OSError, ValueError):
        known, names, blobs = json.loads(cache.read_bytes())
    secrets = set(filter(is_secret, names))
    versions = _versions(git, known, [], secrets - blobs.keys()) if secrets - blobs.keys() else []
    if unread := set(tips) - set(known):
        versions += _versions(git, unread, known, [])
    if versions or unread:
        added = {name for name, _ in versions}.difference(names)
        secrets.update(filter(is_secret, added))
        blobs |= {name: [] for name in secrets - blobs.keys()}
        for name, blob in versions:
            if name in blobs:
                blobs[name].append(blob)
        write_state(cache, FileState(json.dumps([tips, [*names, *added], blobs]).encode(), 0o600))
    return {blob for name in secrets for blob in blobs.get(name, ())}


def _versions(
    git: Git, commits: Iterable[str], but: Iterable[str], only: Iterable[str]
) -> list[tuple[str, str]]:
    """The name and blob of each file that those commits and their ancestors brought in."""
    paths = (name for name in only if "\n" not in name)
    lines = [*commits, *(f"^{commit}" for commit in but), "--", *paths, ""]
    printed = git_bytes(
        git.top,
        *("--literal-pathspecs", "--no-replace-objects", "log", "--format=", "--raw", "-z", "-c"),
        *("--root", "--no-abbrev", "--no-renames", "--full-history", "--ignore-missing", "--stdin"),
        stdin=os.fsencode("\n".join(lines)),
        seconds=None,
        environment=git.environment,
    )
    return [
        (os.fsdecode(name), blob.decode()) for _, blob, name in _VERSION.findall(printed or b"")
    ]


def hide(
    git: Git, index: Entries, head: Entries, unseen: set[str], secrets: set[str], history: set[str]
) -> set[str]:
    """Returns the blobs that now read as the placeholder, and the placeholder's own.

    `unseen` are the names that commands cannot read, and `secrets` those of them in the project.
    """
    like = git.must("hash-object", "--stdin").decode().strip()
    placeholder = object_id(PLACEHOLDER, like)
    indexed = unseen & index.keys()
    if changed := [name for name in indexed if index[name] != head.get(name)]:
        git.set_entries({name: head.get(name, [f"100644 {placeholder} 0"]) for name in changed})
    for flag in ("--assume-unchanged", "--skip-worktree") if indexed else ():
        names = os.fsencode("".join(f"{name}\0" for name in indexed))
        git.must("update-index", "-z", flag, "--stdin", stdin=names)
    # A blob that a readable file shares is no secret, and that file must stay as it is.
    readable = {
        blob_of(row)
        for entries in (index, head)
        for name, rows in entries.items()
        if name not in secrets
        for row in rows
    }
    if replaced := history - readable - {placeholder, like}:
        rows = "".join(f"update refs/replace/{blob} {placeholder}\n" for blob in replaced)
        git.must("update-ref", "--stdin", stdin=rows.encode())
    return replaced | {placeholder}


def write_placeholder(objects: Path) -> None:
    stored = zlib.compress(b"blob %d\0%b" % (len(PLACEHOLDER), PLACEHOLDER))
    for name in (object_id(PLACEHOLDER, "0" * length) for length in (40, 64)):
        (objects / name[:2]).mkdir(parents=True, exist_ok=True)
        (objects / name[:2] / name[2:]).write_bytes(stored)
