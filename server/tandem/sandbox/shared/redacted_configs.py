"""Copies of configuration files, with the credentials left out."""

import codecs
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from tandem.key_redaction import without_credential_values

_USER_CONFIGS = (
    ".gitconfig",
    ".config/git/config",
    ".npmrc",
    ".cargo/config.toml",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
)

# Only settings known to be harmless are copied: who the user is, and where packages come from.
_HARMLESS = re.compile(
    rb"""\s* (?: \[ [^\]]* \]+ \s* $
      | (?: name | email | autocrlf | eol | filemode | directory | defaultbranch | excludesfile
          | clean | smudge | process | required
          | (?:@[\w.-]+:)? registry | (?:extra-)? index (?:-url)? | replace-with | trusted-host
          | cafile | cert | strict-ssl | ignore-scripts
        ) \s* = )""",
    re.VERBOSE | re.IGNORECASE,
)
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


def user_configs(home: Path, environ: Mapping[str, str]) -> Iterator[tuple[Path, bytes]]:
    """Each config's default place, and what commands may see of it."""
    for name in _USER_CONFIGS:
        source = home / name
        if name.startswith(".config/") and (folder := environ.get("XDG_CONFIG_HOME")):
            source = Path(folder, name.removeprefix(".config/"))
        try:
            lines = source.read_bytes().splitlines(keepends=True)
        except OSError:
            continue
        yield (home / name, without_credentials(b"".join(filter(_HARMLESS.match, lines))))
