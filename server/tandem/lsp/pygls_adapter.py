"""Every use of pygls's internals, which is why its version is pinned.

It leaves out pygls's document store and its handling of errors, and keeps payloads as plain JSON.
"""

import logging
from collections.abc import Callable, Mapping
from typing import Any, cast

from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcInvalidRequest
from pygls.lsp.server import LanguageServer
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    LanguageServerProtocol,
    lsp_method,
)

from tandem.frozen import Frozen

log = logging.getLogger(__name__)

_UINTEGER_MAX = 2**31 - 1

Handlers = Mapping[str, Callable[..., Any]]


class Unreadable(Frozen):
    why: str


class _QuietServer(LanguageServer):
    def report_server_error(self, error: Exception, source: Any) -> None:
        log.info("a message failed: %s", error)


def lookup(data: Any, dotted_name: str) -> Any:
    for part in dotted_name.split("."):
        data = cast(dict[str, Any], data).get(part) if isinstance(data, dict) else None
    return data


def new_protocol(name: str, version: str) -> "Protocol":
    server = _QuietServer(name, version, protocol_cls=Protocol, converter_factory=_converter)
    return cast(Protocol, server.protocol)


def _converter() -> Any:
    """Editors pass on any linter's diagnostics, and lsprotocol refuses a request for an odd one."""

    def position(given: Any, _: object) -> types.Position:
        line, character = (
            int(min(max(given[key], 0), _UINTEGER_MAX)) for key in ("line", "character")
        )
        return types.Position(line, character)

    def diagnostic(given: Any, _: object) -> types.Diagnostic:
        span = converter.structure(given["range"], types.Range)
        known = (each for each in types.DiagnosticSeverity if each == given.get("severity"))
        severity = next(known, None)
        return types.Diagnostic(span, str(given["message"]), severity, source=given.get("source"))

    converter = converters.get_converter()
    converter.register_structure_hook(types.Position, position)
    converter.register_structure_hook(types.Diagnostic, diagnostic)
    return converter


class Protocol(LanguageServerProtocol):
    capabilities: Any = None
    """The client's, as plain JSON. None before `initialize`."""

    def register(self, features: Handlers, commands: Handlers, options: Mapping[str, Any]) -> None:
        """pygls's decorators take neither methods nor bare `*args`."""
        manager: Any = self.fm
        manager.features.update(features)
        manager.feature_options.update(options)
        manager.commands.update(commands)

    def folder_uris(self) -> list[str]:
        workspace: Any = self.workspace
        # Not the keys, which pygls has unquoted.
        return [each.uri for each in workspace.folders.values()] or [workspace.root_uri or ""]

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
        if refusal := self._out_of_turn(message.get("method")):
            if "id" in message:
                self._refuse(message["id"], refusal)
            return
        try:
            self.handle_message(self._structure(message))
        except Exception as error:
            log.warning("a malformed message: %.300s", message, exc_info=True)
            if "id" in message and "method" in message:
                why = f"Malformed {message['method']} request: {error}"
                self._refuse(message["id"], JsonRpcInvalidParams(why))

    def _out_of_turn(self, method: object) -> JsonRpcException | None:
        """pygls would try to serve what comes too early, and never answer what comes too late."""
        if method in (None, types.EXIT):
            return None
        if self._shutdown:
            return JsonRpcInvalidRequest("The server has been shut down.")
        if self.capabilities is None and method != types.INITIALIZE:
            code = types.ErrorCodes.ServerNotInitialized
            return JsonRpcException("The server has not been initialized.", code)
        return None

    def _structure(self, message: dict[str, Any]) -> Any:
        """Responses, and the parameters of our own methods, stay plain JSON."""
        version, method, params = self.VERSION, message.get("method"), message.get("params")
        if method is None and (error := message.get("error")):
            reported = types.ResponseError(error.get("code", 0), error.get("message", ""))
            return types.ResponseErrorMessage(id=message["id"], error=reported)
        if method is None:
            return JsonRPCResponseMessage(message["id"], version, message.get("result"))
        if method == types.INITIALIZE:
            return self._structure_initialize(message)
        if known := self.get_message_type(method):
            return self._converter.structure(message, known)
        if "id" in message:
            return JsonRPCRequestMessage(message["id"], method, version, params)
        return JsonRPCNotification(method, version, params)

    def _structure_initialize(self, message: dict[str, Any]) -> types.InitializeRequest:
        """lsprotocol refuses a capability's value that it does not know. pygls needs only one."""
        capabilities = message["params"]["capabilities"]
        general = {"positionEncodings": lookup(capabilities, "general.positionEncodings")}
        params = message["params"] | {"capabilities": {"general": general}}
        request = self._converter.structure(message | {"params": params}, types.InitializeRequest)
        self.capabilities = capabilities or {}
        return request

    def _serialize_message(self, data: Any) -> dict[str, Any]:
        """pygls would convert each item of a payload that is JSON already."""
        if isinstance(data, JsonRPCNotification):
            return {"jsonrpc": data.jsonrpc, "method": data.method, "params": data.params}
        if isinstance(data, JsonRPCResponseMessage):
            return {"jsonrpc": data.jsonrpc, "id": data.id, "result": data.result}
        return super()._serialize_message(data)

    def _refuse(self, request: Any, error: JsonRpcException) -> None:
        body = {"code": error.code, "message": error.message}
        self._send_data({"jsonrpc": self.VERSION, "id": request, "error": body})
