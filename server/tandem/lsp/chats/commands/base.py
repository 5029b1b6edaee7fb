"""What the groups of commands share."""

import os
from typing import Any

from tandem.workspace.editor.uris import name_in

from ..presenter import ChatPresenter
from ..registry import ChatRegistry
from ..services import EditorServices

Json = dict[str, Any]


class CommandGroup:
    """A method has its command's name, and the type of its argument says which fields it takes."""

    def __init__(self, services: EditorServices, chats: ChatRegistry) -> None:
        self._services, self._chats, self._client = services, chats, services.client


def is_running(presenter: ChatPresenter) -> bool:
    return presenter.session.state != "idle"


def has_edits(presenter: ChatPresenter) -> bool:
    return bool(presenter.session.stage.files)


def name_of(path: str) -> str:
    """`path` is a name in the project, an absolute path or a URI."""
    return name_in(path, windows=os.name == "nt") or path
