"""A chat's edits as they are now: read from the journal, and merged with the user's files."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from tandem.core.events import Emit
from tandem.errors import ConfigError
from tandem.frozen import Frozen
from tandem.journal.chat import Chat
from tandem.journal.decisions import Decisions
from tandem.workspace.buffers import Buffers
from tandem.workspace.disk.files import FileState
from tandem.workspace.folders import Folders, path_named
from tandem.workspace.merge.git_patch import line_counts
from tandem.workspace.merge.hunks import Hunk, hunks
from tandem.workspace.merge.moves import find_moves, may_be_moved, plain_moves, with_other_halves
from tandem.workspace.snapshots import StagedFiles
from tandem.workspace.stage import Change, Stage
from tandem.workspace.text.file_text import FileText
from tandem.workspace.text.lines import LINE_END
from tandem.workspace.view import Pending, ProjectView

from .chat_state import AttemptsItem, ChatState
from .frontend import Frontend, Names
from .present.status_lines import StageStatus, change_summary
from .project import Project
from .review.by_name import ReviewByName, locate
from .review.ignored import IgnoredChanges
from .review.restage import missing_edits, sides_of
from .review.review import Review
from .review.undo import reversible, undoable_files
from .run.preflight import folders_of

_MOST_FILE_NAMES = 100_000
_LINE_ENDS = {"\n": "LF", "\r\n": "CRLF", "\r": "CR"}


class FileChange(Frozen):
    path: Path
    name: str
    kind: Literal["created", "modified", "deleted", "moved"]
    source: str | None
    """The name that a moved file had."""
    added: int
    removed: int
    conflict: bool
    old: str | None
    new: str | None
    """Like `old`, None for a binary file."""
    old_form: str
    new_form: str
    """What differs between the sides, and does not show in their text, such as `mode 755, CRLF`."""
    hunks: list[Hunk]
    conflicting_hunks: list[str]
    """The ids of the hunks that would replace what the user has typed."""


class Rival(Frozen):
    chat: str
    attempt: int
    applies: list[int]
    """The decisions that put its edits in the user's files, newest first."""


class ChatEdits:
    """Front ends read through this. `ChatSession` makes the decisions, under the chat's lock."""

    def __init__(
        self, chat: Chat, project: Project, frontend: Frontend, buffers: Buffers, emit: Emit
    ) -> None:
        self._chat, self._project, self._frontend = chat, project, frontend
        self._buffers, self._emit = buffers, emit
        self._last_overview: tuple[object, StagedFiles, StageStatus] | None = None
        self._missing: dict[int, list[Path]] = {}
        self._latest: tuple[tuple[int, ...], ProjectView] | None = None

    async def pending(self, names: Names = None) -> Pending:
        return await _pending(await self.view(), names)

    async def changes(self, names: Names = None) -> list[FileChange]:
        view = await self.view()
        return await asyncio.to_thread(file_changes, await _pending(view, names), view)

    async def ignored(self) -> list[str]:
        """The ignored files and folders that commands changed, and that have not been taken."""
        return await asyncio.to_thread(self._ignored_changes(await self.view()).names)

    async def packages(self) -> tuple[str, ...]:
        """Those of `ignored` that hold installed packages."""
        view = ProjectView(
            self._chat.root, self._buffers, Stage(), added=(await self.folders()).added
        )
        if not await asyncio.to_thread(self._ignored_changes(view).has_packages):
            return ()  # so the stage need not be loaded
        return tuple(await asyncio.to_thread(self._ignored_changes(await self.view()).packages))

    async def verified(self) -> bool:
        return await self._view_if_verified(record_lapse=True) is not None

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

    async def status(self, state: ChatState, *, record_lapse: bool) -> StageStatus:
        """`Review.verified` explains `record_lapse`."""
        view = await self._view_if_verified(record_lapse=record_lapse)
        ignored = await asyncio.to_thread(self._ignored_changes(view).names) if view else []
        decisions = await Decisions(self._chat).all()
        applied = await self._applied_attempts(state)
        folders = await self.folders()
        latest, tests = await self._chat.test_run(), None
        if latest and not view and await self._chat.staged_paths():
            tests = await Review(
                self._project, self._chat, await self.view(), self._emit
            ).test_run()
        verified = False if tests and not tests.passed else None
        # Only an editor takes edits back unasked, so other files need not be read.
        watched = {each.path for each in self._buffers}.union(*self._missing.values())
        users = ProjectView(self._chat.root, self._buffers, Stage(), added=folders.added)
        self._missing = await missing_edits(self._chat, users, decisions, watched)
        return replace(
            await self._overview(),
            verified=True if view else verified,
            undoable={path: folders.name_of(path) for path in undoable_files(decisions)},
            added=folders.added,
            packages=await self.packages(),
            checked=tests.command if tests and tests.passed and not tests.is_verify else None,
            can_verify=latest is not None,
            proof=await self._chat.proof(),
            ignored=tuple(ignored),
            reversible=reversible(decisions),
            applied_attempts=tuple(applied),
            missing=tuple(
                (id, folders.name_of(path)) for id, paths in self._missing.items() for path in paths
            ),
        )

    async def saved(self, names: Sequence[str]) -> tuple[str, ...]:
        """Those of the files that are open, and the same in their buffers as on the disk."""
        named = {path_named(self._chat.root, name): name for name in names}
        users = ProjectView(self._chat.root, self._buffers, Stage())
        layers = await users.read_layers_of(filter(self._buffers.get, named))
        return await asyncio.to_thread(
            lambda: tuple(
                named[path] for path, now in layers.items() if not now.differs_from_disk()
            )
        )

    async def applied_rival(self, state: ChatState) -> Rival | None:
        """Another attempt at this chat's last prompt, if its edits are in the user's files."""
        attempts = state.items[state.attempts_at] if state.attempts_at is not None else None
        if not isinstance(attempts, AttemptsItem) or attempts.run != state.runs:
            return None
        others = {row.result.chat: row.attempt for row in attempts.rows if row.result}
        if others.pop(state.chat, None) is None:  # it was rewound from one of them
            return None
        for chat, attempt in others.items():
            if applies := await self._decisions_of(chat).applies_after(attempts.run):
                return Rival(chat, attempt, applies)
        return None

    async def _applied_attempts(self, state: ChatState) -> list[tuple[int, int]]:
        return [
            (item.run, row.attempt)
            for item in [*state.items]
            if isinstance(item, AttemptsItem)
            for row in item.rows
            if row.result and await self._decisions_of(row.result.chat).applies_after(item.run)
        ]

    def _decisions_of(self, chat: str) -> Decisions:
        return Decisions(replace(self._chat, id=chat))

    async def _overview(self) -> StageStatus:
        """The files that would change. They are merged again only if they or the stage changed."""
        # The revision and the files are noted first, so a change meanwhile shows the next time.
        revision = await self._chat.stage_revision()
        if self._last_overview and self._last_overview[0] == revision:
            _, files, overview = self._last_overview
            if not await asyncio.to_thread(files.have_changed):
                return overview
        view = await self.view()
        paths = [change.path for change in view.stage]
        files = await asyncio.to_thread(StagedFiles, paths, self._buffers)
        fingerprint = view.stage.fingerprint()  # as it is stored, without typing that moves along
        overview = await asyncio.to_thread(_overview, view, (await view.pending()).changes)
        overview = replace(overview, fingerprint=fingerprint)
        self._last_overview = revision, files, overview
        return overview

    async def folders(self) -> Folders:
        return Folders(self._chat.root, await self._chat.added_folders())

    async def view(self) -> ProjectView:
        stage, added = await self._chat.stage(), await self._chat.added_folders()
        return ProjectView(self._chat.root, self._buffers, stage, added=added)

    async def latest_view(self) -> ProjectView:
        """For reading often: it is the same object until the stored stage changes."""
        revision = await self._chat.stage_revision()
        if not self._latest or self._latest[0] != revision:
            self._latest = revision, await self.view()
        return self._latest[1]

    async def for_deciding(self, *, was_verified: bool) -> ReviewByName:
        project, editor = self._project, self._frontend.editor
        settings = await self._frontend.settings(project.root)
        closed_files = project.config(settings).settings.closed_files if editor else "disk"
        view = await self.view()
        return ReviewByName(
            Review(project, self._chat, view, self._emit, editor, closed_files),
            self._ignored_changes(view),
            lambda: project.policy(
                project.config(settings, [folders_of(view.folders.added)]), sandboxed=True
            ),
            was_verified,
            self._frontend.apply_command,
        )

    async def _view_if_verified(self, *, record_lapse: bool) -> ProjectView | None:
        if not await self._chat.verified():
            return None
        review = Review(self._project, self._chat, await self.view(), self._emit)
        return review.view if await review.verified(record_lapse=record_lapse) else None

    def _ignored_changes(self, view: ProjectView) -> IgnoredChanges:
        return IgnoredChanges(self._project.user_paths.for_sandbox(self._chat.id), view)


def _overview(view: ProjectView, changes: list[Change]) -> StageStatus:
    names = {change.path: view.name_of(change.path) for change in changes}
    summary = change_summary(changes, names.__getitem__)
    return StageStatus(names, summary)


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


def file_changes(pending: Pending, view: ProjectView) -> list[FileChange]:
    """A move is one change, under its new path. This blocks, so call it in a thread."""
    sources, conflicts = plain_moves(pending.changes), set(pending.conflicts)
    moved_away = {source.path for source in sources.values()}

    def described(change: Change) -> FileChange:
        source = sources.get(change.path)
        shown = Change(change.path, source.base, change.new) if source else change
        conflict = change.path in conflicts or bool(source and source.path in conflicts)
        clean: set[str] = set()
        if conflict:
            with suppress(OSError):  # an unreadable file is shown as it was staged
                shown, clean = _against_typing(view, change.path, source and source.path)
        parts = hunks(change if source else shown)
        kind = "created" if not change.base else "modified" if change.new else "deleted"
        return FileChange(
            change.path,
            view.name_of(change.path),
            "moved" if source else kind,
            view.name_of(source.path) if source else None,
            *line_counts(shown),
            conflict=conflict,
            old=_text(shown.base, shown),
            new=_text(shown.new, shown),
            old_form=_form(shown.base, shown.new, shown),
            new_form=_form(shown.new, shown.base, shown),
            hunks=parts,
            conflicting_hunks=[each.id for each in parts if conflict and each.id not in clean],
        )

    return [described(change) for change in pending.changes if change.path not in moved_away]


def _against_typing(view: ProjectView, path: Path, source: Path | None) -> tuple[Change, set[str]]:
    """From what the user has to what taking the staged side gives, and the clean hunks' ids."""
    files = [view.layers_reader(each)() for each in (path, source) if each]
    sides = next(each for each in sides_of(files) if each.path == path)
    shown = Change(path, sides.user or files[-1].user, sides.theirs)
    clean = [] if source else hunks(Change(path, sides.user, sides.mine))
    return shown, {each.id for each in clean}


def _text(state: FileState | None, change: Change) -> str | None:
    text = _decoded(state, change)
    return None if text.binary else text.plain


def _decoded(state: FileState | None, change: Change) -> FileText:
    versions = [side.data for side in (change.base, change.new) if side]
    return FileText.decode(state.data if state else b"", change.path, versions)


def _form(state: FileState | None, other: FileState | None, change: Change) -> str:
    """The ways in which `state` is unlike the other side, apart from its text."""

    def traits(side: FileState) -> list[str]:
        text = _decoded(side, change)
        found = set[str]() if text.binary else set(LINE_END.findall(text.raw))
        ends = " and ".join(name for end, name in _LINE_ENDS.items() if end in found)
        encoding = text.codec.name.upper() + (" with BOM" if text.codec.bom else "")
        return [f"mode {side.mode:o}", ends, "" if text.binary else encoding]

    if state is None:
        return ""
    if state.link:
        return f"link to {os.fsdecode(state.data)}"
    if other is None:
        return "executable" if state.mode & 0o100 else ""
    if other.link:
        return "file"
    pairs = zip(traits(state), traits(other), strict=True)
    return ", ".join(own for own, others in pairs if own and others and own != others)
