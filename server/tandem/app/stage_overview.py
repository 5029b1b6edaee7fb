"""Which files a chat would change, worked out again only when the stage or those files change."""

import asyncio
from pathlib import Path

from tandem.frozen import Frozen
from tandem.journal.chat import Chat
from tandem.workspace.editor.buffers import Buffers
from tandem.workspace.stage import Change
from tandem.workspace.staged_file_stamps import StagedFiles
from tandem.workspace.view import ProjectView

from .present.status_lines import change_summary


class Overview(Frozen):
    files: dict[Path, str]
    summary: str
    fingerprint: str
    entries: int
    """How many the stage has, those that the user has made too included."""


class StageOverview:
    def __init__(self, chat: Chat, buffers: Buffers) -> None:
        self._chat, self._buffers = chat, buffers
        self._last: tuple[object, StagedFiles, Overview] | None = None

    async def current(self, *, sampled: bool) -> Overview:
        # The revision and the files are noted first, so a change meanwhile shows the next time.
        revision = await self._chat.stage_revision()
        if self._last and self._last[0] == revision:
            _, files, overview = self._last
            if not await asyncio.to_thread(files.have_changed, sampled=sampled):
                return overview
        view = ProjectView(self._chat.root, self._buffers, await self._chat.stage())
        paths = [change.path for change in view.stage]
        files = await asyncio.to_thread(StagedFiles, paths, self._buffers)
        overview = await asyncio.to_thread(_overview, view, (await view.pending()).changes)
        self._last = revision, files, overview
        return overview


def _overview(view: ProjectView, changes: list[Change]) -> Overview:
    names = {change.path: view.name_of(change.path) for change in changes}
    summary = change_summary(changes, names.__getitem__)
    return Overview(names, summary, view.stage.fingerprint(), len(view.stage))
