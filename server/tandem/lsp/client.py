"""Requests and notifications to the editor. Its capabilities are hints: try, then fall back."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tandem.config.paths import project_root
from tandem.errors import Refused
from tandem.wording import single_spaced
from tandem.workspace.buffers import path_of, uri_of

from .pygls_adapter import Protocol, lookup

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
_SAVE_ALL = {"neovim": ":wa", "helix": ":wa", "eglot": "C-u C-x s"}


class Client:
    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.name = ""
        self.options: dict[str, Any] = {}
        """Its initialization options."""
        self.pushed_settings: Any = None
        self.serves_settings = False
        self._last_settings: dict[Path, Any] = {}
        self._warned_of: set[Path] = set()
        """The projects whose settings have failed since they last came."""
        self._tasks: set[asyncio.Task[Any]] = set()
        self._unanswered: set[asyncio.Future[Any]] = set()
        self._is_gone = False

    @property
    def has_own_ui(self) -> bool:
        """It shows answers, notices and the review itself, from events."""
        return self.options.get("own_ui") is True

    @property
    def draws_state(self) -> bool:
        """It is sent each chat's state."""
        return self.options.get("state") is True

    def capability(self, name: str) -> Any:
        """By its dotted name in the specification; None if it is not advertised."""
        return lookup(self.protocol.capabilities, name)

    def folders(self) -> list[Path]:
        folders = [path for uri in self.protocol.folder_uris() if (path := path_of(uri))]
        # Helix names the root of each language, such as the folder of a `pyproject.toml`.
        return [*dict.fromkeys(map(project_root, folders))] if self.name == "helix" else folders

    @property
    def save_all(self) -> str:
        """What its user types to save every buffer, if that is known."""
        return _SAVE_ALL.get(self.name, "")

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run something in the background. Its failure goes to the log, and no further."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    async def stop_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def notify(self, method: str, params: Any) -> None:
        if not self._is_gone:
            self.protocol.notify(method, params)

    async def request(self, method: str, params: Any) -> Any:
        """The result, as plain JSON. Raises `JsonRpcException` for an error."""
        if self._is_gone:
            raise _gone()
        answer = asyncio.wrap_future(self.protocol.send_request(method, params))
        self._unanswered.add(answer)
        try:
            return await answer
        finally:
            self._unanswered.discard(answer)

    def disconnect(self) -> None:
        """The editor has quit. From now on it is like one that supports no request."""
        self._is_gone = True
        for answer in self._unanswered:
            if not answer.done():
                answer.set_exception(_gone())

    async def attempt(self, method: str, params: Any, seconds: float = _TIMEOUT_SECONDS) -> Any:
        """The result; None after an error or a timeout."""
        try:
            return await asyncio.wait_for(self.request(method, params), seconds)
        except (JsonRpcException, TimeoutError) as error:
            log.info("%s failed: %r", method, error)
            return None

    def event(self, chat: str, event: dict[str, Any]) -> None:
        if self.options.get("events") is True:
            self.notify("tandem/event", {"chat": chat, **event})

    def tell(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        """Show a message. It is one line, since several stall Neovim."""
        line = "".join(c if c.isprintable() else " " for c in single_spaced(text))
        if not self.has_own_ui:
            signed = line if line.startswith("Tandem ") else f"Tandem: {line}"
            self.notify(types.WINDOW_SHOW_MESSAGE, types.ShowMessageParams(kind, signed))

    def warn(self, text: str) -> None:
        self.tell(text, types.MessageType.Warning)

    async def choose(self, message: str, choices: Sequence[str]) -> str | None:
        actions = [types.MessageActionItem(choice) for choice in choices]
        params = types.ShowMessageRequestParams(types.MessageType.Info, message, actions)
        match await self.request(types.WINDOW_SHOW_MESSAGE_REQUEST, params):
            case {"title": str(title)} if title in choices:
                return title
            case _:
                return None

    async def show(self, path: Path, line: int = 0) -> None:
        cursor = types.Range(types.Position(line, 0), types.Position(line, 0))
        params = types.ShowDocumentParams(uri_of(path), take_focus=True, selection=cursor)
        await self._show(params, str(path))

    async def browse(self, url: str) -> None:
        await self._show(types.ShowDocumentParams(url, external=True), url)

    async def _show(self, params: types.ShowDocumentParams, name: str) -> None:
        match await self.attempt(types.WINDOW_SHOW_DOCUMENT, params):
            case {"success": True}:
                pass
            case _:
                self.tell(f"open {name}")

    async def settings(self, root: Path) -> Any:
        """Its `tandem` configuration section: as it is now or, failing that, as it last was."""
        is_owed = self.capability("workspace.configuration")
        if is_owed or self.serves_settings:
            try:
                self._last_settings[root] = await self._ask_for_settings(root)
                self._warned_of.discard(root)
            except TimeoutError:
                # They may hold a mode or a rule that forbids what the run would do.
                if is_owed and root not in self._last_settings:
                    raise Refused("The editor did not send its settings. Try again.") from None
            except JsonRpcException as error:
                # With none before, it has no such section.
                if self._last_settings.setdefault(root, None) and root not in self._warned_of:
                    self._warned_of.add(root)
                    self.warn(f"Using the editor's last settings, since it answered: {error}")
        return self._last_settings.get(root) or self.pushed_settings

    async def _ask_for_settings(self, root: Path) -> Any:
        params = types.ConfigurationParams([types.ConfigurationItem(uri_of(root), "tandem")])
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            match await self.request(types.WORKSPACE_CONFIGURATION, params):
                case [section]:  # pyright: ignore[reportUnknownVariableType]
                    return section  # pyright: ignore[reportUnknownVariableType]
                case _:
                    return None

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("a background task failed", exc_info=error)


def _gone() -> JsonRpcException:
    return JsonRpcException("it has quit", types.ErrorCodes.MethodNotFound)
