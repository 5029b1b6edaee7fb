"""Merges what a command wrote into the stage, and says what became of it."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from ..git.stashes import Stashes
from ..layers.command_dirs import CommandDirs
from ..layers.ignored_files import IgnoredFiles
from ..layers.layer_stack import LayerStack
from ..layers.read_upper import MAX_BYTES, MAX_FILES, Collector, StartState, TooManyChanges
from ..result_notes import dropped_notes, ignored_note, listing
from .disk_space import has_room

_TOO_MANY_CHANGES = (
    f"Dropped the command's changes: one command can stage {MAX_FILES:,} files and "
    f"{MAX_BYTES // 10**6} MB at most. If they are build output, add them to .gitignore."
)
_DISK_FULL = (
    "Dropped the command's changes: the disk that holds Tandem's state has no room for them. "
    "Earlier edits are still staged. Write less, or ask the user to free some space."
)
_STASHED = (
    "Commands see {} without the stashed changes, until you pop them or finish. "
    "Your other tools, and the user, still see those changes."
)
# A staged file is in the journal, in the journal's log, and in the layer that commands see.
_COPIES = 3


async def stage_writes(
    view: ProjectView,
    layers: LayerStack,
    dirs: CommandDirs,
    start: StartState,
    may_write: Callable[[Path], bool],
    stashes: Stashes,
) -> list[str]:
    def is_ignored(path: Path, folder: bool) -> bool:
        return view.is_ignored(path, folder=folder)

    upper = dirs.upper
    # On a full disk any file may have been cut short, so none is staged.
    if not has_room(upper):
        return [_DISK_FULL]
    staged: dict[Path, bool] = {}  # False for a file that was only stashed or popped
    dropped: dict[Path, str] = {}
    kept: list[Path] = []
    notes: list[str] = []
    for step in (Collector.collect_ignore_files, Collector.collect):
        found = Collector(
            upper, start, layers.ignored_layer, is_ignored, dirs.git.tracks, may_write
        )
        try:
            await asyncio.to_thread(step, found)
        except TooManyChanges:
            notes.append(_TOO_MANY_CHANGES)
            break
        if not has_room(upper, _COPIES * sum(write.size for write in found.writes)):
            notes.append(_DISK_FULL)
            break
        dropped |= found.dropped
        kept += found.kept
        # Deletions go first, to make room where a file and a folder change places.
        for write in sorted(found.writes, key=lambda write: write.now is not None):
            if write.path in staged or write.path in dropped:
                continue
            try:
                staged[write.path] = await stashes.stage(view, write)
            except ToolError as error:
                dropped[write.path] = str(error).rstrip(".")
                continue
            if write.now:
                layers.mtimes.note(write.path, write.now, write.modified)
    notes += _staged_notes(view, set(filter(staged.get, staged)), stashes.finish())
    files = IgnoredFiles(layers.ignored_layer, view)
    if kept and (ignored := await asyncio.to_thread(files.topmost_over, kept)):
        notes.append(ignored_note(listing(ignored, view.name_of)))
    return notes + dropped_notes(dropped, view.name_of)


def _staged_notes(view: ProjectView, staged: set[Path], stashed: list[Path]) -> list[str]:
    deleted = {path for path in staged if (change := view.stage.get(path)) and not change.new}
    kinds = {
        "Staged {}.": staged - deleted,
        "Staged the deletion of {}.": deleted,
        _STASHED: stashed,
    }
    return [text.format(listing(paths, view.name_of)) for text, paths in kinds.items() if paths]
