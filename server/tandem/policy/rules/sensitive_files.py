"""The files that a broad allow rule does not cover.

A path's "marks" are its sensitive names, such as `.git`, compared in lower case. An allow rule
covers the path only if it spells them out.
"""

import re
from collections.abc import Sequence
from pathlib import Path

SECRET_FOLDERS = frozenset({".aws", ".azure", ".gnupg", ".kube", ".password-store", ".ssh"})
SECRET_FILES = frozenset(
    {
        ".claude.json",
        ".dockercfg",
        ".envrc",
        ".git-credentials",
        ".htpasswd",
        ".my.cnf",
        ".netrc",
        ".npmrc",
        ".pgpass",
        ".pypirc",
        ".s3cfg",
        ".vault-token",
        "_netrc",
        "application_default_credentials.json",
        "credentials.json",
        ".credentials.json",
        "credentials.tfrc.json",
        "credentials.toml",
        "service-account.json",
    }
)
SETTINGS_FILES = frozenset({".npmrc"})
"""The secret files that mostly hold settings, one to a line, which tools need."""
SECRET_PAIRS = frozenset(
    {
        (".cargo", "credentials"),
        (".codex", "auth.json"),
        (".docker", "config.json"),
        (".gem", "credentials"),
        ("gh", "hosts.yml"),
    }
)
KEY_SUFFIXES = (".jks", ".key", ".keystore", ".p12", ".p8", ".pem", ".pfx", ".ppk")
PROTECTED_FOLDERS = frozenset({".git", ".helix", ".idea", ".tandem", ".vscode", ".zed"})
PROTECTED_FILES = frozenset(
    {
        ".dir-locals-2.el",
        ".dir-locals.el",
        ".exrc",
        ".lazy.lua",
        ".mcp.json",
        ".nvim.lua",
        ".nvimrc",
        ".vimrc",
    }
)
PROTECTED_PAIRS = frozenset({(".claude", "settings.json"), (".claude", "settings.local.json")})
PROTECTED_SUFFIXES = (".code-workspace", ".sublime-project")

_DOTENV = re.compile(r"^\.env[._-]|\.env(\.(local|dev|development|prod|production|staging))?$")
_EXAMPLE = re.compile(r"(^|[._-])(example|sample|template|tmpl|dist|defaults)s?($|[.~#])")
_DECORATION = re.compile(
    r"""
    (?=[#.~_ -]) (?:  # a quick first test, as every file's name comes through here
        ^\.?\# | \#$ | \.~\d+~$ | \.un~$ | ~$ | ___jb_(tmp|old)___$
      | \.(sw[a-p]|kate-swp|rej|local)$
      | [._ -] (bak|backup|bkp?|old|orig|original|save|saved|copy|new|te?mp|\d|\(\d+\)) \d*+
        (?= $ | \.(json|toml|yml)$ )
    )
    """,
    re.VERBOSE,
)
_MOST_DECORATIONS = 8
_LOGIN = re.compile(rb"https?://[^/\s]*@|extraheader|password", re.IGNORECASE)
_SSH_KEY = re.compile(r"(id_(?:rsa|dsa|ecdsa|ed25519))(?!.*\.pub$)")
_CERTIFICATE = re.compile(r"(?!.*(key|priv))(.*(cert|chain|bundle|public|roots).*|ca)\.pem$")


def secret_marks(names: Sequence[str]) -> list[str]:
    """A backup or a copy of a secret is a secret too."""
    marks = [mark for name in names if name[:1] == "." for mark in _folder_marks(name)]
    parent, name = names[-2] if len(names) > 1 else "", names[-1]
    for original in _originals(name):
        if mark := _file_mark(parent, original):
            return [*marks, mark if mark in name else name]
    return marks


def is_git_config(names: Sequence[str]) -> bool:
    return len(names) > 1 and names[-2] == ".git" and "config" in _originals(names[-1])


def _folder_marks(name: str) -> list[str]:
    return [original for original in _originals(name) if original in SECRET_FOLDERS][:1]


def _file_mark(parent: str, name: str) -> str | None:
    if _DOTENV.search(name):
        return None if _EXAMPLE.search(name) else ".env"
    if name in SECRET_FILES or (parent, name) in SECRET_PAIRS:
        return name
    if name.endswith(KEY_SUFFIXES) and not _CERTIFICATE.match(name):
        return name[name.rindex(".") :]
    return key[1] if (key := _SSH_KEY.match(name)) else None


def _originals(name: str) -> list[str]:
    """The name, and the names of which it may be a backup, a swap file or a copy."""
    found = [name]
    for _ in range(_MOST_DECORATIONS):
        shorter = _DECORATION.sub("", name, count=1)
        if shorter == name:
            break
        found.append(name := shorter)
    # An editor's swap file for `id_rsa` is hidden: `.id_rsa.swp`.
    return found + [one[1:] for one in found[1:] if one.startswith(".")]


def holds_login(git_config: Path) -> bool:
    try:
        return git_config.is_file() and bool(_LOGIN.search(git_config.read_bytes()))
    except OSError:
        return True


def protected_marks(names: Sequence[str]) -> list[str]:
    marks = [name for name in names if name in PROTECTED_FOLDERS]
    name = names[-1]
    if name in PROTECTED_FILES or tuple(names[-2:]) in PROTECTED_PAIRS:
        marks.append(name)
    elif name.endswith(PROTECTED_SUFFIXES):
        marks.append(name[name.rindex(".") :])
    return marks
