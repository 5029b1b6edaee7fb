"""The user's own servers that their secrets or tools name: a database, or a package index.

The model cannot read those, so it cannot know which port to ask for.
"""

import errno
import re
import socket
from collections.abc import Mapping
from pathlib import Path

from ..user_configs import user_configs

_USUAL_PORTS = {
    "postgres": 5432,
    "mysql": 3306,
    "mariadb": 3306,
    "redis": 6379,
    "mongodb": 27017,
    "amqp": 5672,
}
# Not the web's, since those mostly name the project's own server.
_URL = r"(?i)\b(?!http|ws)(\w+)[\w+]*://(?:\S*@)?(?:localhost|127\.0\.0\.1)\b(?::(\d{1,5}))?"
_PORT = r"(?i)(?:DB|DATABASE|PG|POSTGRES|SQL|REDIS|MONGO)\w{,12}PORT\W{1,5}(\d{1,5})\b"
_INDEX = r"https?://(?:\S*@)?(?:localhost|127\.0\.0\.1):(\d{1,5})\b"
_INDEX_VARIABLE = r"(?i)(pip|uv|npm_config|yarn|cargo)_\w*(index|registry)\w*|GOPROXY"


def index_ports(home: Path, environ: Mapping[str, str]) -> set[int]:
    texts = [data.decode(errors="replace") for _, data in user_configs(home, environ)]
    texts += (value for name, value in environ.items() if re.fullmatch(_INDEX_VARIABLE, name))
    return {port for port in map(int, re.findall(_INDEX, "\n".join(texts))) if 0 < port < 2**16}


def ports_named_in(text: str) -> set[int]:
    ports = set(map(int, re.findall(_PORT, text)))
    for scheme, port in re.findall(_URL, text):
        usual = (number for name, number in _USUAL_PORTS.items() if scheme.startswith(name))
        ports.add(int(port or next(usual, 0)))
    return {port for port in ports if 0 < port < 2**16}


def is_served(port: int) -> bool:
    """Found out without connecting, which nobody has allowed yet."""
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind(("127.0.0.1", port))
        except OSError as error:
            return error.errno == errno.EADDRINUSE
    return False
