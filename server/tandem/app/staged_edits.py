"""A chat's edits as they are now: read from the journal, and merged with the user's files."""

import asyncio
from pathlib import Path

from tandem.core.events import Emit
from tandem.errors import ConfigError
from tandem.journal.chat import Chat
from tandem.journal.decisions import Decisions
from tandem.workspace.editor.buffers import Buffers
from tandem.workspace.merge.moves import find_moves, may_be_moved, with_other_halves
from tandem.workspace.staged_file_stamps import SAMPLE
from tandem.workspace.view import Pending, ProjectView, name_in

from .changes import FileChange, file_changes
from .frontend import Frontend, Names
from .project import Project
from .review.by_name import ReviewByName, locate
from .review.ignored import IgnoredChanges
from .review.review import Review
from .review.undo import reversible, undoable_files
from .stage_overview import StageOverview
from .stage_status import StageStatus

_MOST_FILE_NAMES = 100_000


class ChatEdits:
    """Front ends read through this. `ChatSession` makes the decisions, under the chat's lock."""

    def __init__(
        self, chat: Chat, project: Project, frontend: Frontend, buffers: Buffers, emit: Emit
    ) -> None:
        self._chat, self._project, self._frontend = chat, project, frontend
        self._buffers, self._emit = buffers, emit
        self._overview = StageOverview(chat, buffers)

    async def pending(self, names: Names = None) -> Pending:
        return await _pending(await self.view(), names)

    async def changes(self, names: Names = None) -> list[FileChange]:
        view = await self.view()
        return await asyncio.to_thread(file_changes, await _pending(view, names), view)

    async def ignored(self) -> list[str]:
        """The ignored files and folders that commands changed, and that have not been taken."""
        return await asyncio.to_thread(self._ignored_changes(await self.view()).names)

    async def verified(self) -> bool:
        return await self._view_if_verified(for_good=True) is not None

    async def staged_paths(self) -> set[Path]:
        return await self._chat.staged_paths()

    async def decided_or_staged_paths(self) -> set[Path]:
        decided = {path for each in await Decisions(self._chat).all() for path in each.files}
        return decided | await self.staged_paths()

    async def can_restore(self) -> bool:
        decisions = await Decisions(self._chat).all()
        return any(each.kind != "apply" and not each.restored for each in decisions)

    async def file_names(self) -> list[str]:
        """The project's files as the model sees them, without those that git ignores."""
        view = await self.view()
        return [view.name_of(path) for path in await view.glob("**/*", _MOST_FILE_NAMES)]

    async def status(self, *, failed: bool, for_good: bool, sampled: bool) -> StageStatus:
        """`failed`: `verify` did, in the last run. `Review.verified` explains `for_good`."""
        view = await self._view_if_verified(for_good=for_good)
        ignored = await asyncio.to_thread(self._ignored_changes(view).names) if view else []
        overview = await self._overview.current(sampled=sampled)
        decisions = await Decisions(self._chat).all()
        return StageStatus(
            overview.files,
            overview.summary,
            True if view else False if failed else None,
            {path: name_in(self._chat.root, path) for path in undoable_files(decisions)},
            overview.fingerprint,
            await self._chat.proof(),
            tuple(ignored),
            reversible(decisions),
            is_sampled=sampled and overview.entries > SAMPLE,
        )

    async def view(self) -> ProjectView:
        return ProjectView(self._chat.root, self._buffers, await self._chat.stage())

    async def for_deciding(self, *, was_verified: bool) -> ReviewByName:
        project, editor = self._project, self._frontend.editor
        settings = await self._frontend.settings(project.root)
        closed_files = project.config(settings).settings.closed_files if editor else "disk"
        view = await self.view()
        return ReviewByName(
            Review(project, self._chat, view, self._emit, editor, closed_files),
            self._ignored_changes(view),
            lambda: project.policy(project.config(settings), sandboxed=True),
            was_verified,
            self._frontend.apply_command,
        )

    async def _view_if_verified(self, *, for_good: bool) -> ProjectView | None:
        if not await self._chat.verified():
            return None
        review = Review(self._project, self._chat, await self.view(), self._emit)
        return review.view if await review.verified(for_good=for_good) else None

    def _ignored_changes(self, view: ProjectView) -> IgnoredChanges:
        return IgnoredChanges(self._project.user_paths.for_sandbox(self._chat.id), view)


async def _pending(view: ProjectView, names: Names) -> Pending:
    if (paths := locate(view, names)) is None:
        return await view.pending()
    if unknown := [path for path in paths if not view.stage.get(path)]:
        raise ConfigError(f"Nothing is staged for {view.name_of(unknown[0])}.")
    movable = may_be_moved(view.stage)
    pending = await view.pending({*paths} if movable.isdisjoint(paths) else movable.union(paths))
    chosen = with_other_halves(paths, await asyncio.to_thread(find_moves, pending.changes))
    changes = [change for change in pending.changes if change.path in chosen]
    return Pending(changes, [path for path in pending.conflicts if path in chosen])
