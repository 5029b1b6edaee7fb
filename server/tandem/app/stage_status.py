"""What a front end shows of a chat's stage at a glance."""

from dataclasses import field
from pathlib import Path

from tandem.frozen import Frozen
from tandem.journal.chat import Proof
from tandem.wording import listed, one_line

from .events import StageChanged
from .present.status_lines import verification_label


class StageStatus(Frozen):
    files: dict[Path, str] = field(default_factory=dict[Path, str])
    """What is staged, with each file's name in the project."""
    summary: str = ""
    """Such as `a.py, b.py (+3 -1)`."""
    verified: bool | None = None
    undoable: dict[Path, str] = field(default_factory=dict[Path, str])
    """The files that `undo` would change."""
    fingerprint: str = ""
    proof: Proof = field(default_factory=Proof)
    ignored: tuple[str, ...] = ()
    """The ignored files that `verify` saw as commands left them, and that Apply leaves out."""
    reversible: tuple[int, ...] = ()
    applied_attempts: tuple[tuple[int, int], ...] = ()
    """As in `StageChanged`."""

    @property
    def short_verdict(self) -> str:
        """Such as `verified, proven`."""
        label = verification_label(self.verified, self.proof.text)
        return f"{label}, with ignored files" if self.ignored else label

    @property
    def verdict(self) -> str:
        """The same, with the names of those ignored files."""
        names = f" ({one_line(listed(self.ignored, 3))})" if self.ignored else ""
        return self.short_verdict + names

    def as_event(self) -> StageChanged:
        staged, undoable = tuple(sorted(self.files.values())), tuple(self.undoable.values())
        proof = self.proof if self.verified else Proof()
        return StageChanged(
            staged,
            self.verified,
            undoable,
            self.reversible,
            proof.proven,
            proof.text,
            self.verdict,
            self.applied_attempts,
        )
