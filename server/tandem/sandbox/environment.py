"""The variables that a command gets."""

import os
import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from tandem.key_redaction import credential_names, without_keys
from tandem.wording import listed
from tandem_tools.contract import Completed

if TYPE_CHECKING:
    from .backend import Command

_SEARCHED = 100_000
_PRINTS_ENVIRONMENT = re.compile(r"(^|[\s;&|(])(print)?env\s*($|[|;&)])")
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


def sandbox_environment(
    *, network: bool = False, withheld: Collection[str] | None = None
) -> dict[str, str]:
    """Sandboxed commands run without approval, so by default every credential is `withheld`.

    XDG_CONFIG_HOME is removed because the sandbox has its config files in the default place.
    """
    removed = {*(credential_names(os.environ) if withheld is None else withheld), "XDG_CONFIG_HOME"}
    if any(name.startswith("GIT_CONFIG_") for name in removed):
        removed.add("GIT_CONFIG_COUNT")  # git refuses to run if one of these settings is missing
    kept = {name: value for name, value in os.environ.items() if name not in removed} | _UNATTENDED
    # As root, tar gives files to their owners in the archive, which the sandbox does not allow.
    kept["TAR_OPTIONS"] = f"--no-same-owner {kept.get('TAR_OPTIONS', '')}".rstrip()
    return kept | _SANDBOXED | ({} if network else _OFFLINE)


def withheld_note(command: "Command", done: Completed) -> list[str]:
    """Names the withheld variables that the command or its output mentions.

    The exit code is no guide, since a pipe hides it.
    """
    text = "\n".join([command.line, done.output[-_SEARCHED:], done.errors[-_SEARCHED:]])
    has_failed_online = command.network and done.code != 0
    names = [
        f"${name}"
        for name in sorted(command.withheld or ())
        if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)
        or (has_failed_online and re.search(r"PROXY|INDEX|REGISTRY", name.upper()))
        or _PRINTS_ENVIRONMENT.search(command.line)
    ]
    if not names:
        return []
    return [
        f"Withheld from the sandbox as credentials: {listed(names)}. If the command needs one, "
        f'set use: ["{names[0]}"], which asks the user. The rule use({names[0]}) allows it.'
    ]
