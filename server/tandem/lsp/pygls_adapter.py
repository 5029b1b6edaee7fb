"""Every use of pygls's internals, which is why its version is pinned.

It leaves out pygls's document store and its handling of errors, and keeps payloads as plain JSON.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast

from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    LanguageServerProtocol,
    lsp_method,
)

log = logging.getLogger(__name__)

Handlers = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Unreadable:
    why: str


class _QuietServer(LanguageServer):
    def report_server_error(self, error: Exception, source: Any) -> None:
        log.info("a message failed: %s", error)


def new_protocol(name: str, version: str) -> "Protocol":
    server = _QuietServer(
        name, version, protocol_cls=Protocol, converter_factory=converters.get_converter
    )
    return cast(Protocol, server.protocol)


class Protocol(LanguageServerProtocol):
    def register(self, features: Handlers, commands: Handlers) -> None:
        """pygls's decorators take neither methods nor bare `*args`."""
        manager: Any = self.fm
        manager.features.update(features)
        manager.commands.update(commands)

    def folder_uris(self) -> list[str]:
        workspace: Any = self.workspace
        return list(workspace.folders) or [workspace.root_uri or ""]

    def _register_builtin_features(self) -> None:
        """pygls splits lines as Python does, which corrupts text with a form feed in it."""
        super()._register_builtin_features()
        for method in (
            types.TEXT_DOCUMENT_DID_OPEN,
            types.TEXT_DOCUMENT_DID_CHANGE,
            types.TEXT_DOCUMENT_DID_CLOSE,
            types.WINDOW_WORK_DONE_PROGRESS_CANCEL,
            types.EXIT,
        ):
            del self.fm.builtin_features[method]  # pyright: ignore[reportUnknownMemberType]

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(  # pyright: ignore[reportIncompatibleMethodOverride]
        self, params: types.ExecuteCommandParams
    ) -> Any:
        """pygls's own coerces the arguments, and keeps every finished command in memory."""
        commands = cast(dict[str, Any], self.fm.commands)  # pyright: ignore[reportUnknownMemberType]
        if params.command not in commands:
            raise JsonRpcInvalidParams(f"There is no command {params.command}.")
        return await commands[params.command](*params.arguments or ())

    def receive(self, data: object) -> None:
        """Handle one message. A malformed one costs that message only."""
        if not isinstance(data, dict):
            why = data.why if isinstance(data, Unreadable) else "A message must be an object."
            self._refuse(None, JsonRpcException(why, types.ErrorCodes.ParseError))
            return
        message = cast(dict[str, Any], data)
        try:
            self.handle_message(self._structure(message))
        except Exception as error:
            log.warning("a malformed message: %.300s", message, exc_info=True)
            if "id" in message and "method" in message:
                why = f"Malformed {message['method']} request: {error}"
                self._refuse(message["id"], JsonRpcInvalidParams(why))

    def _structure(self, message: dict[str, Any]) -> Any:
        """Responses, and the parameters of our own methods, stay plain JSON."""
        version, method, params = self.VERSION, message.get("method"), message.get("params")
        if method is None and (error := message.get("error")):
            reported = types.ResponseError(error.get("code", 0), error.get("message", ""))
            return types.ResponseErrorMessage(id=message["id"], error=reported)
        if method is None:
            return JsonRPCResponseMessage(message["id"], version, message.get("result"))
        if known := self.get_message_type(method):
            return self._converter.structure(message, known)
        if "id" in message:
            return JsonRPCRequestMessage(message["id"], method, version, params)
        return JsonRPCNotification(method, version, params)

    def _refuse(self, request: Any, error: JsonRpcException) -> None:
        body = {"code": error.code, "message": error.message}
        self._send_data({"jsonrpc": self.VERSION, "id": request, "error": body})
