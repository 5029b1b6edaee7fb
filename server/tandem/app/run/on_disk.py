"""What a run's commands outside the sandbox have changed on the user's disk."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tandem.journal.chat import Chat
from tandem.journal.decisions import Decisions
from tandem.workspace.merge.git_patch import patch
from tandem.workspace.stage import Change
from tandem_tools.contract import clip

_DIFF_BYTES = 100_000


@dataclass
class OnDisk:
    applied: set[Path] = field(default_factory=set[Path])
    """The files whose edits came to count as applied."""
    unknown: set[Path] = field(default_factory=set[Path])
    """Changed files that cannot be shown or undone, since they are too many or too large."""
    _changes: dict[Path, Change] = field(default_factory=dict[Path, Change])
    _unrecorded: list[Change] = field(default_factory=list[Change])

    @property
    def unstaged(self) -> set[Path]:
        changed = {path for path, change in self._changes.items() if change.base != change.new}
        return (changed | self.unknown) - self.applied

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            first = self._changes.get(change.path, change)
            self._changes[change.path] = Change(change.path, first.base, change.new)
            if change.path not in self.applied:
                self._unrecorded.append(change)

    async def record(self, chat: Chat) -> None:
        """So that `undo` can take back the changes to files that were never staged."""
        # One decision holds one change to a file, and attempts may have made several.
        while changes := {change.path: change for change in reversed(self._unrecorded)}:
            self._unrecorded = [each for each in self._unrecorded if each is not changes[each.path]]
            await Decisions(chat).record("command", list(changes.values()))

    def diff(self, root: Path, may_read: Callable[[Path], bool]) -> str:
        changes = [self._changes[path] for path in sorted(filter(may_read, self._changes))]
        return clip(patch(changes, root).decode(errors="replace"), _DIFF_BYTES) if changes else ""
