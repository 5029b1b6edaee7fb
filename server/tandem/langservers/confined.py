"""A language server in the sandbox. In a mirror it knows the project under another path."""

from typing import Any, cast
from urllib.parse import quote, unquote

from tandem.sandbox.helper import Helper
from tandem_tools.contract import Json

from .jsonrpc import framed

_FILE = "file://"


class Confined:
    """Implements `Peer`. The text of a file passes unchanged, or positions in it would shift."""

    def __init__(self, helper: Helper) -> None:
        self.output, self.last_words, self.close = helper.output, helper.last_words, helper.close
        self._helper = helper

    def send(self, message: Json) -> None:
        if not self._helper.input.is_closing():
            self._helper.input.write(framed(self._outgoing(message)))

    def received(self, message: Json) -> Json:
        return self._incoming(message)

    def _outgoing(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._outgoing(each, name) for name, each in cast(Json, value).items()}
        if isinstance(value, list):
            return [self._outgoing(each) for each in cast(list[Any], value)]
        if key in ("uri", "rootUri", "file"):
            return _FILE + quote(self._helper.to_own(unquote(value.removeprefix(_FILE))))
        return value

    def _incoming(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                self._incoming(name): each if name == "newText" else self._incoming(each)
                for name, each in cast(Json, value).items()
            }
        if isinstance(value, list):
            return [self._incoming(each) for each in cast(list[Any], value)]
        if not isinstance(value, str) or "/" not in value:
            return value
        if value.startswith(_FILE):
            return _FILE + quote(self._helper.to_real(unquote(value.removeprefix(_FILE))))
        return self._helper.to_real(value.encode(errors="replace").decode())
