"""The files that a broad rule does not open.

A path's marks, found from the lower-case names along it, are the names that an allow rule must
spell out to open it.
"""

import re
from collections.abc import Sequence
from pathlib import Path

SECRET_FOLDERS = frozenset({".aws", ".azure", ".gnupg", ".kube", ".password-store", ".ssh"})
SECRET_FILES = frozenset(
    {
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
SECRET_PAIRS = frozenset(
    {
        (".cargo", "credentials"),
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
PROTECTED_SUFFIXES = (".code-workspace", ".sublime-project")

_EXAMPLE = re.compile(r"[._-](example|sample|template|tmpl|dist|defaults)s?($|\.)")
_LOGIN = re.compile(rb"https?://[^/\s]*@|extraheader|password", re.IGNORECASE)
_SSH_KEY = re.compile(r"(id_(?:rsa|dsa|ecdsa|ed25519))(?!.*\.pub$)")
_CERTIFICATE = re.compile(r"(?!.*(key|priv))(.*(cert|chain|bundle|public|roots).*|ca)\.pem$")


def secret_marks(names: Sequence[str]) -> list[str]:
    marks = [name for name in names if name in SECRET_FOLDERS]
    name = names[-1]
    if name == ".env" or (name.startswith(".env.") and not _EXAMPLE.search(name)):
        marks.append(".env")
    elif name in SECRET_FILES or tuple(names[-2:]) in SECRET_PAIRS:
        marks.append(name)
    elif name.endswith(KEY_SUFFIXES) and not _CERTIFICATE.match(name):
        marks.append(name[name.rindex(".") :])
    elif key := _SSH_KEY.match(name):
        marks.append(key[1])
    return marks


def holds_login(git_config: Path) -> bool:
    try:
        return git_config.is_file() and bool(_LOGIN.search(git_config.read_bytes()))
    except OSError:
        return True


def protected_marks(names: Sequence[str]) -> list[str]:
    marks = [name for name in names if name in PROTECTED_FOLDERS]
    name = names[-1]
    if name in PROTECTED_FILES:
        marks.append(name)
    elif name.endswith(PROTECTED_SUFFIXES):
        marks.append(name[name.rindex(".") :])
    return marks
