"""A chat's staged edits as plain data, for a front end to show."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from tandem.frozen import Frozen
from tandem.workspace.disk.files import FileState
from tandem.workspace.merge.git_patch import line_counts
from tandem.workspace.merge.hunks import Hunk, hunks
from tandem.workspace.merge.moves import plain_moves
from tandem.workspace.stage import Change
from tandem.workspace.text.file_text import FileText
from tandem.workspace.view import Pending, ProjectView

from .review.restage import sides_of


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
    hunks: list[Hunk]
    conflicting_hunks: list[str]
    """The ids of the hunks that would replace what the user has typed."""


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
    versions = [side.data for side in (change.base, change.new) if side]
    text = FileText.decode(state.data if state else b"", change.path, versions)
    return None if text.binary else text.plain
