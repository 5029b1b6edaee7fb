"""The variables that a command gets."""

import os
import re

from tandem.key_redaction import without_keys

_CREDENTIAL = re.compile(
    r"(.*_)?(AUTH|(AUTH)?TOKEN|SECRET|(PG)?PASSWORD|PASSWD|PASSPHRASE"
    r"|(ACCESS|PRIVATE|SECRET)_KEY(_BASE)?)",
    re.IGNORECASE,
)
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}
_SANDBOXED = {
    "TMPDIR": "/tmp",
    "GIT_OPTIONAL_LOCKS": "0",
    "UV_LINK_MODE": "copy",
    # The project is a mount of its own, and its repository may lie above it.
    "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
}
# These tools can work from their caches, but try the network first unless they are told.
_OFFLINE = {"UV_OFFLINE": "1", "CARGO_NET_OFFLINE": "true"}


def plain_environment() -> dict[str, str]:
    return without_keys(os.environ) | _UNATTENDED


def sandbox_environment(*, network: bool = False) -> dict[str, str]:
    """Sandboxed commands run without approval, so other services' tokens are removed too.

    XDG_CONFIG_HOME is removed because the sandbox has its config files in the default place.
    """
    kept = {
        name: value
        for name, value in plain_environment().items()
        if not _CREDENTIAL.fullmatch(name) and name != "XDG_CONFIG_HOME"
    }
    # As root, tar gives files to their owners in the archive, which the sandbox does not allow.
    kept["TAR_OPTIONS"] = f"--no-same-owner {kept.get('TAR_OPTIONS', '')}".rstrip()
    return kept | _SANDBOXED | ({} if network else _OFFLINE)
