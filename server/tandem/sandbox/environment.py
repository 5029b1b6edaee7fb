"""The variables and project settings that a command gets, with the credentials left out."""

import codecs
import os
import re
from collections.abc import Collection

from tandem.key_redaction import credential_names, without_credential_values, without_keys

from .network.offline import OFFLINE

STAGED_VIEW = "TANDEM_STAGED_VIEW"
"""The variable that names the project whose path shows staged edits, in `tandem exec`."""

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
    # mise asks before it loads a config that could run code, which the sandbox confines anyway.
    "MISE_TRUSTED_CONFIG_PATHS": "/",
}


def plain_environment() -> dict[str, str]:
    return without_keys(os.environ) | _UNATTENDED


def users_environment(*, attached: bool) -> dict[str, str]:
    own = {name: _SANDBOXED[name] for name in ("UV_LINK_MODE", "GIT_DISCOVERY_ACROSS_FILESYSTEM")}
    return own | dict(os.environ) | ({} if attached else _UNATTENDED)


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
    return kept | _SANDBOXED | ({} if network else OFFLINE)


_URL_LOGIN = re.compile(rb"(?<=://)[^/@\s]+@")
_CREDENTIAL_LINE = re.compile(rb"(?im)^\s*(extraheader|helper|\w*(token|pass(word)?))\s*=.*$")
_MAY_HOLD_CREDENTIAL = re.compile(
    rb"(?i)auth(?!or)|token|passw|passphrase|secret|key|credential|://[^/\s]*@|[\w+/]{36}"
)
_SWITCH = re.compile(rb"[\w-]+\s*=\s*(true|false)\s*")


def settings_for_commands(name: str, settings: bytes, notice: bytes) -> bytes:
    """A project's file of settings without its credentials, under `notice` if that fits there."""
    if name.lower() == ".npmrc":
        clean = without_credential_lines(settings)
    else:
        text = without_credential_values(settings.decode(errors="surrogateescape"))
        # Yarn stops at a variable that is not set, and this one is withheld.
        text = re.sub(r"(npmAuth\w+:.*\$\{\w+)\}", r"\1:-}", text)
        clean = text.encode(errors="surrogateescape")
    is_xml = clean.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<")
    return clean if clean == settings or is_xml else notice + clean


def without_credential_lines(settings: bytes) -> bytes:
    """For a project's `.npmrc`. Comments go too if they may hold a credential."""
    lines = settings.splitlines(keepends=True)
    return b"".join(line for line in lines if not _may_hold_credential(line.strip()))


def _may_hold_credential(line: bytes) -> bool:
    return bool(_MAY_HOLD_CREDENTIAL.search(line)) and not _SWITCH.fullmatch(line)


def without_credentials(config: bytes) -> bytes:
    return _CREDENTIAL_LINE.sub(b"", _URL_LOGIN.sub(b"", config))
