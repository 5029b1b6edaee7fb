"""Notes for the model about a command's failure or its dropped changes."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from tandem.wording import listed
from tandem_tools.contract import Completed

from .git.private_copy import REFUSAL
from .shared.mechanism import Mechanism

_LISTED = 8
_MASKS_LISTED = 5
_SEARCHED = 100_000
_BRIEF = 1_000

_NO_NETWORK = re.compile(
    r"network is unreachable|name resolution|(not|n't|unable to|failed to) resolve (host|'|proxy)"
    r"|name or service not known|getaddrinfo|EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED"
    r"|dial tcp|dns error|failed to (establish a new connection|connect to)|UnknownHostException"
    r"|connection refused|network (connectivity is|was) disabled|offline mode|--offline was"
    r"|could not transfer artifact|(listen|connect|bind) EACCES",
    re.IGNORECASE,
)
_SOCKET = re.compile(r"socket|urlopen", re.IGNORECASE)
_DENIED = re.compile(r"Permission denied|Operation not permitted|EACCES|EPERM", re.IGNORECASE)
_READ_ONLY = re.compile(r"Read-only file system|EROFS")
_READ_ONLY_GIT = re.compile(r"(\.git\b|\.lock\b|FETCH_HEAD).*Read-only file system")

SWITCHED_BRANCH = (
    "Dropped the command's changes: git cannot switch branches in the sandbox. Set `unsandboxed`."
)
_NETWORK_ADVICE = "The sandbox has no network. If the command needs it, set `network`."
_LOOPBACK_ADVICE = (
    "The sandbox has no network, not even loopback. Set `network` if the command needs it, "
    "also to start or reach a local server."
)
_MIRROR_ADVICE = (
    "This sandbox runs commands on a copy of the project. They can write only there and to "
    "$TMPDIR (not /tmp), and cannot read the real project or the user's home folder. "
    "See `unsandboxed`."
)


def advice(done: Completed, sandbox: Mechanism, *, network: bool) -> list[str]:
    """What to do about a failure that the sandbox itself seems to have caused."""
    printed = done.output[-_SEARCHED:] + done.errors[-_SEARCHED:]
    # A pipe hides a failure's exit code, but long output may merely mention these words.
    failed = done.code != 0 or len(printed) < _BRIEF
    denied = failed and sandbox.name == "mirror" and _DENIED.search(printed)
    notes: list[str] = []
    if REFUSAL in printed or _READ_ONLY_GIT.search(printed):
        notes.append("Git cannot change the repository from the sandbox. Set `unsandboxed`.")
    elif done.code != 0 and _READ_ONLY.search(printed):
        notes.append("The sandbox can write only to the project and /tmp. See `unsandboxed`.")
    is_cut_off = _NO_NETWORK.search(printed) or (denied and _SOCKET.search(printed))
    if failed and not network and is_cut_off:
        notes.append(_NETWORK_ADVICE if sandbox.has_loopback else _LOOPBACK_ADVICE)
    elif denied:
        notes.append(_MIRROR_ADVICE)
    if "Value too large for defined data type" in printed:
        notes.append("The sandbox cannot change files of another user or group. Use Edit.")
    if (
        failed
        and sandbox.name == "overlay"
        and re.search(r"EXDEV|Invalid cross-device link", printed)
    ):
        notes.append("The sandbox cannot rename a folder that was there before. `mv` can.")
    return notes


def masked_note(
    done: Completed, masked: Collection[Path], name_of: Callable[[Path], str]
) -> list[str]:
    if done.code in (0, None) or not masked:
        return []
    # Those nearest the root are the project's own. The deep ones are mostly test data.
    names = [name_of(path) for path in sorted(masked, key=lambda path: (len(path.parts), path))]
    return [
        f"Secrets are masked in the sandbox: {listed(names, _MASKS_LISTED)}. "
        "If the command needs them, set `unsandboxed`. For one that is only test data, ask the "
        "user to add the allow rule `read(PATH)`."
    ]


def ignored_note(names: str) -> str:
    return (
        f"Not staged, as ignored or empty: {names}. Commands see these, but Apply leaves them out."
    )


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
