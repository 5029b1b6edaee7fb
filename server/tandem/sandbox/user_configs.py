"""The settings of the user's tools that lie outside the view, as commands may see them."""

import json
import os
import re
import tomllib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from tandem.key_redaction import credential_names
from tandem.workspace.folders import Folders

from .environment import without_credential_lines, without_credentials

Filter = Callable[[bytes], bytes]
"""Leaves out the credentials. Raises `ValueError` for a file that cannot be shown at all."""

# Only settings known to be harmless are copied: who the user is, and where packages come from.
_HARMLESS = rb"""(?ix) \s* (?: \[ [^\]]* \]+ \s* $
      | (?: name | email | autocrlf | eol | filemode | directory | defaultbranch | excludesfile
          | clean | smudge | process | required
          | (?:@[\w.-]+:)? registry | (?:extra-)? index (?:-url)? | replace-with | trusted-host
          | cafile | cert | strict-ssl | ignore-scripts
          | legacy_version_file | GO (?: PROXY | FLAGS | PRIVATE | TOOLCHAIN | (?:NO)?SUMDB )
        ) \s* = )"""
_HARMLESS_TO_GRADLE = rb"""(?ix) \s* (?: (?: org\.gradle | kotlin | android ) \. [\w.-]+
    | [\w.-]* (?: url | proxyHosts? | proxyPort ) ) \s* [=:] (?! .* \\ \s* $ )"""
_NPM_OPTION = rb"""(?x) \s* (?: [a-z-]+ \s*=\s* (?: true | false | \d{1,5} )
    | (?: save-prefix | before | install-strategy | node-linker ) \s*=\s* [\w"'~^:.-]* ) \s* $"""
_CREDENTIAL_WORD = r"(?i)auth(?!or)|token|pass|pwd|secret|key|credential|header|://[^/\s]*@"
_URL_LOGIN = r"(?<=://)[^/@\s]+@"


def _known_lines(data: bytes) -> bytes:
    lines = data.splitlines(keepends=True)
    return without_credentials(b"".join(line for line in lines if re.match(_HARMLESS, line)))


def _npmrc(data: bytes) -> bytes:
    """It decides what an install writes into the project. No switch or count is a credential."""
    lines = data.splitlines(keepends=True)
    return b"".join(each if re.match(_NPM_OPTION, each) else _known_lines(each) for each in lines)


def _gradle_properties(data: bytes) -> bytes:
    known = (line for line in data.splitlines(keepends=True) if re.match(_HARMLESS_TO_GRADLE, line))
    return without_credential_lines(without_credentials(b"".join(known)))


def _whole(data: bytes) -> bytes:
    """For a program, from which no line can be taken."""
    if re.search(_CREDENTIAL_WORD, data.decode(errors="replace")):
        raise ValueError("it may hold a credential")
    return data


def _is_credential(name: str, value: object) -> bool:
    """`name` is a setting's, such as `sonar.login` or `apiKey`."""
    if isinstance(value, bool | int | float):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(re.search(r"(?i)login$", name) or credential_names({words: str(value)}))


def _toml(*tables: str) -> Filter:
    """Keeps those keys of the top level."""

    def clean(value: object, name: str = "") -> str | None:
        """On one line, as TOML."""
        if isinstance(value, dict):
            if name and _is_credential(name, "a table"):
                return None
            items = cast(dict[str, object], value).items()
            kept = ((key, clean(each, key)) for key, each in items)
            return "{" + ", ".join(f"{json.dumps(k)} = {v}" for k, v in kept if v) + "}"
        if isinstance(value, list):
            cleaned = (clean(each, name) for each in cast(list[object], value))
            return f"[{', '.join(filter(None, cleaned))}]"
        if not isinstance(value, bool | int | float):
            value = re.sub(_URL_LOGIN, "", str(value))
        return None if _is_credential(name, value) else json.dumps(value, ensure_ascii=False)

    def kept(data: bytes) -> bytes:
        values: dict[str, Any] = tomllib.loads(data.decode("utf-8-sig"))
        if isinstance(variables := values.get("env"), dict):  # in mise, `_` loads other files
            cast(dict[str, object], variables).pop("_", None)
        lines = ((key, clean(values[key], key)) for key in tables if key in values)
        return "".join(f"{key} = {text}\n" for key, text in lines if text).encode()

    return kept


def _maven(data: bytes) -> bytes:
    from xml.etree import ElementTree

    try:
        top = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from error
    for element in top.iter():
        element.tag, element.attrib = element.tag.rpartition("}")[2], {}
        element.text = element.text and re.sub(_URL_LOGIN, "", element.text)
    for parent in list(top.iter()):
        for child in list(parent):
            if child.tag == "servers" or _is_credential(child.tag, child.text or ""):
                parent.remove(child)
    return ElementTree.tostring(top, encoding="utf-8")


_mise = _toml("min_version", "tools", "settings", "alias", "tool_alias", "plugins", "env")
_poetry = _toml("virtualenvs", "installer", "solver", "repositories", "python")
_uv = _toml(
    *("index", "index-url", "extra-index-url", "index-strategy", "find-links", "no-index"),
    *("native-tls", "exclude-newer", "python-preference", "python-downloads", "resolution"),
)

_IN_HOME: dict[str, Filter] = {
    ".gitconfig": _known_lines,
    ".config/git/config": _known_lines,
    ".npmrc": _npmrc,
    ".cargo/config.toml": _known_lines,
    ".config/pip/pip.conf": _known_lines,
    ".pip/pip.conf": _known_lines,
    "Library/Application Support/pip/pip.conf": _known_lines,
    ".config/go/env": _known_lines,
    "Library/Application Support/go/env": _known_lines,
    ".asdfrc": _known_lines,
    ".config/uv/uv.toml": _uv,
    ".config/pypoetry/config.toml": _poetry,
    "Library/Application Support/pypoetry/config.toml": _poetry,
    ".config/mise/config.toml": _mise,
    ".config/mise/conf.d/*.toml": _mise,
    ".config/mise.toml": _mise,
    ".m2/settings.xml": _maven,
    ".m2/toolchains.xml": _maven,
    ".gradle/gradle.properties": _gradle_properties,
    ".gradle/init.gradle*": _whole,
    ".gradle/init.d/*": _whole,
}
# Version managers look for these in each folder above the one that a command is in.
_ABOVE: dict[str, Filter] = {
    **dict.fromkeys([".tool-versions", ".nvmrc", ".node-version", ".python-version"], bytes),
    **dict.fromkeys([".ruby-version", ".java-version", ".go-version", ".sdkmanrc"], bytes),
    **dict.fromkeys(["rust-toolchain", "rust-toolchain.toml"], bytes),
    **dict.fromkeys(["mise.toml", ".mise.toml"], _mise),
}


def user_configs(home: Path, environ: Mapping[str, str]) -> Iterator[tuple[Path, bytes]]:
    """Each config's default place, and what commands may see of it."""
    for glob, kept in _IN_HOME.items():
        usual = folder = home
        if glob.startswith(".config/") and (moved := environ.get("XDG_CONFIG_HOME")):
            usual, folder, glob = home / ".config", Path(moved), glob.removeprefix(".config/")
        for file in folder.glob(glob) if "*" in glob else [folder / glob]:
            with suppress(OSError, ValueError):
                yield (
                    usual / file.relative_to(folder),
                    kept(file.read_bytes().removeprefix(BOM_UTF8)),
                )


def version_files_above(view: Folders) -> dict[Path, bytes]:
    """Without them a version manager would pick another version, and not say so."""
    found: dict[Path, bytes] = {}
    above = {parent for top in view for parent in top.parents if not view.top_of(parent)}
    # Not from /tmp, where a command could put a link in the file's place.
    for folder in above - {Path(os.path.realpath("/tmp"))}:
        for name, kept in _ABOVE.items():
            with suppress(OSError, ValueError):  # a link could lead to a secret
                if os.path.isfile(file := f"{folder}/{name}") and not os.path.islink(file):
                    found[Path(file)] = kept(Path(file).read_bytes())
    return found
