"""Which documents a server must hold open in order to see the view, and not the disk."""

import asyncio
import os
from collections.abc import Callable, Collection
from pathlib import Path

from tandem.workspace.disk.files import FileState
from tandem.workspace.text.file_text import FileText
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

KEPT_OPEN = 64


class OpenFiles:
    """LSP cannot hide a file. So one that is deleted, or kept from the model, is shown as empty."""

    def __init__(
        self, view: ProjectView, handles: Callable[[Path], bool], may_read: Callable[[Path], bool]
    ) -> None:
        self.hidden: list[Path] = []
        self._view = view
        self._handles = handles
        self._may_read = may_read
        self._recent: list[Path] = []
        self._decoded: dict[Path, tuple[FileState, str]] = {}

    async def find_hidden(self) -> None:
        """Else their text would come back in the inferred types and messages of other files."""
        self.hidden = await asyncio.to_thread(self._walk_for_hidden)

    def _walk_for_hidden(self) -> list[Path]:
        hidden: list[Path] = []
        for name, folders, files in os.walk(self._view.root):
            folder = Path(name)
            folders[:] = [each for each in folders if self._may_hide_files(folder / each)]
            handled = filter(self._handles, map(folder.joinpath, files))
            hidden += (path for path in handled if not self._may_read(path))
        return hidden

    def _may_hide_files(self, folder: Path) -> bool:
        """Ignored folders are huge, so only one that is refused as a whole is entered."""
        if folder.name == ".git":
            return False
        return not (self._view.is_ignored(folder, folder=True) and self._may_read(folder / "any"))

    async def texts(self, wanted: Collection[Path]) -> dict[Path, str]:
        """`wanted` have been judged readable. Recent ones stay open, since opening is slow."""
        earlier = [path for path in self._recent if path not in wanted and self._may_read(path)]
        self._recent = [*wanted, *earlier[: max(KEPT_OPEN - len(wanted), 0)]]
        texts = dict.fromkeys(self.hidden, "")
        overlay = await self._view.overlay()
        for path, state in overlay.items():
            if self._handles(path):
                readable = path in wanted or self._may_read(path)
                texts[path] = await self._plain(path, state) if state and readable else ""
        for path in self._recent:
            if path not in overlay:
                texts[path] = await read_or_empty(self._view, path)
        return texts

    async def _plain(self, path: Path, state: FileState) -> str:
        if state.link:
            return ""
        if path not in self._decoded or self._decoded[path][0] != state:
            plain = await asyncio.to_thread(lambda: FileText.decode(state.data).plain)
            self._decoded[path] = state, plain
        return self._decoded[path][1]


async def read_or_empty(view: ProjectView, path: Path) -> str:
    try:
        return await view.read(path)
    except ToolError:
        return ""
