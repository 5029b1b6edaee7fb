"""Notes for the model about a command's failure or its dropped changes."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from tandem.wording import listed
from tandem_tools.contract import Completed

_LISTED = 8
_BRIEF = 1_000

_NO_NETWORK = re.compile(
    r"network is unreachable|name resolution|(not|n't|unable to|failed to) resolve (host|'|proxy)"
    r"|name or service not known|getaddrinfo|EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED"
    r"|dial tcp|dns error|failed to (establish a new connection|connect to)|UnknownHostException"
    r"|connection refused",
    re.IGNORECASE,
)
_READ_ONLY = re.compile(r"Read-only file system|EROFS")
_READ_ONLY_GIT = re.compile(r"(\.git\b|\.lock\b|FETCH_HEAD).*Read-only file system")


def advice(done: Completed, *, network: bool) -> list[str]:
    """What to do about a failure that the sandbox itself seems to have caused."""
    printed = done.output + done.errors
    notes: list[str] = []
    if _READ_ONLY_GIT.search(printed):
        notes.append("Git is read-only in the sandbox. To change it, set `unsandboxed`.")
    elif done.code != 0 and _READ_ONLY.search(printed):
        notes.append("The sandbox can write only to the project and /tmp. See `unsandboxed`.")
    # A pipe hides a failure's exit code, but long output may merely mention these words.
    failed = done.code != 0 or len(printed) < _BRIEF
    if failed and not network and _NO_NETWORK.search(printed):
        notes.append("The sandbox has no network. If the command needs it, set `network`.")
    if "Value too large for defined data type" in printed:
        notes.append("The sandbox cannot change files of another user or group. Use Edit.")
    return notes


def listing(paths: Collection[Path], name_of: Callable[[Path], str]) -> str:
    return listed([name_of(path) for path in sorted(paths)], _LISTED)


def dropped_notes(dropped: Mapping[Path, str], name_of: Callable[[Path], str]) -> list[str]:
    by_reason: dict[str, list[Path]] = defaultdict(list)
    for path, reason in dropped.items():
        by_reason[reason].append(path)
    return [
        f"Dropped the changes to {listing(paths, name_of)}: {reason}."
        for reason, paths in by_reason.items()
    ]
