"""The ways to settle a conflict. Each keeps what the two sides changed in different places."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tandem.frozen import Frozen
from tandem.workspace.disk.files import FileState
from tandem.workspace.file_layers import FileLayers
from tandem.workspace.merge.diff import differences
from tandem.workspace.merge.three_way import merge
from tandem.workspace.text.file_text import FileText
from tandem.workspace.text.lines import whole_lines

from ..frontend import Resolution


class Sides(Frozen):
    path: Path
    user: FileState | None
    """What the user has now."""
    mine: FileState | None
    """The merge, with the user's lines where the two conflict."""
    theirs: FileState | None
    """The merge, with the staged lines there."""

    def resolved(self, choice: Resolution) -> FileState | None:
        if choice == "markers":
            return _with_markers(self)
        return self.mine if choice == "mine" else self.theirs


def sides_of(files: Sequence[FileLayers]) -> list[Sides]:
    """For one staged file, or for the files that a move ties together. This blocks."""
    if len(files) == 1:
        return [Sides(now.path, now.user, now.state, _theirs(now)) for now in files]
    match sorted(files, key=lambda now: not now.conflict):
        case [old, new] if old.entry and not old.entry.new and not (new.conflict or new.user):
            # The user changed a file that is to be moved, so their change goes along.
            mine = merge(old.entry.base, new.state, old.user, new.path).state
            theirs = merge(old.entry.base, old.user, new.state, new.path).state
            return [Sides(old.path, old.user, None, None), Sides(new.path, None, mine, theirs)]
        case _:
            return [Sides(now.path, now.user, now.user, _theirs(now)) for now in files]


def _with_markers(sides: Sides) -> FileState | None:
    """Both sides between git's conflict markers. Raises `ValueError` unless both are text."""
    mine, theirs = sides.mine, sides.theirs
    if mine == theirs:
        return mine
    if not (mine and theirs) or mine.link or theirs.link:
        raise ValueError("only one side has such a file")
    versions = mine.data, theirs.data
    ours, other = (FileText.decode(data, sides.path, versions) for data in versions)
    if ours.binary or other.binary:
        raise ValueError("it is binary")
    lines, other_lines = whole_lines(ours.plain), whole_lines(other.plain)
    for start, end, other_start, other_end in reversed(differences(lines, other_lines)):
        yours, staged = _block(lines[start:end]), _block(other_lines[other_start:other_end])
        lines[start:end] = [f"<<<<<<< Yours\n{yours}=======\n{staged}>>>>>>> Tandem\n"]
    return replace(mine, data=ours.rewritten("".join(lines)).encode())


def _theirs(now: FileLayers) -> FileState | None:
    if not (now.entry and now.conflict):
        return now.state
    return merge(now.entry.base, now.user, now.entry.new, now.path).state


def _block(lines: list[str]) -> str:
    return "".join(line.removesuffix("\n") + "\n" for line in lines)
