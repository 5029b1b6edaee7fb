"""What a chat tells its front end beside the events of its runs. See docs/protocol.md."""

from dataclasses import field
from typing import Literal

from tandem.core import events
from tandem.core.events import CallKind, Event
from tandem.wording import one_line

Action = Literal["apply", "discard", "undo", "restore"]

ON_DISK = "Already on the disk, through commands:"
"""The heading of a run's `disk_diff`."""


class ChatEvent(Event):
    """Not part of a run's own stream, which `tandem run --json` and the Python API give."""


class Requested(ChatEvent):
    """The user is asked to choose. The first choice is always the one that changes nothing."""

    request: str
    """Never reused, even by another process, so a late answer cannot settle something else."""
    message: str
    detail: str
    choices: tuple[str, ...]


class ApprovalRequested(Requested):
    type = "approval_requested"
    call: str | None = None
    """The tool call that is waiting, if it is one."""
    kind: CallKind = "other"
    paths: tuple[str, ...] = ()
    diff: str = ""
    """What the call would change, or the staged edits that a command would find on the disk."""

    @property
    def message_in_lines(self) -> str:
        """`message`, with a command of several lines set as those lines.

        Each starts with a bar, so that none can pass for Tandem's own words.
        """
        if "\n" not in self.detail:
            return self.message
        lines = "\n│ ".join(map(one_line, self.detail.split("\n")))
        return self.message.replace(f"{one_line(self.detail)} ", f"{lines}\n", 1)


class ReviewRequested(Requested):
    type = "review_requested"


class Settled(ChatEvent):
    request: str
    choice: str | None
    """None if the request was dismissed or withdrawn."""


class ApprovalSettled(Settled):
    type = "approval_settled"


class ReviewSettled(Settled):
    type = "review_settled"


class Queued(ChatEvent):
    """The user said something that the model gets at its next step, or in the chat's next run."""

    type = "queued"
    text: str


class JobStarted(Event):
    type = "job_started"
    job: str
    command: str


class JobEnded(Event):
    type = "job_ended"
    job: str
    command: str
    code: int | None
    """None if it was stopped."""


class JobEndedBetweenRuns(JobEnded, ChatEvent):
    """Kept out of a run's own stream, where nothing follows `run_ended`."""


class PlanOffered(ChatEvent):
    """A run in mode `plan` has answered. The offer stands until the chat's next run."""

    type = "plan_offered"


class StageChanged(ChatEvent):
    type = "stage_changed"
    staged: tuple[str, ...]
    verified: bool | None
    undoable: tuple[str, ...]
    """The files that `undo` would change."""
    reversible: tuple[int, ...] = ()
    """The decisions that can still be taken back: an apply by `undo`, any other by `restore`."""
    proven: bool | None = None
    proof: str = ""


class Decided(ChatEvent):
    """What came of an apply, discard, undo or restore. Files are named relative to the project."""

    type = "decision"
    action: Action
    ok: bool
    text: str
    files: list[str]
    conflicts: list[str] = field(default_factory=list[str])
    refused: dict[str, str] = field(default_factory=dict[str, str])
    """Why each of these files was left as it was."""
    unsaved: list[str] = field(default_factory=list[str])
    """The files whose new text is only in a buffer."""
    decision: int | None = None
    """Its id, for taking back this one alone."""


NOT_RECORDED_BY_THE_LOOP = (
    events.Answered,
    events.Asked,
    events.AttemptEnded,
    events.Compacted,
    events.ModelCalled,
    events.ModelSwitched,
    events.Notice,
    events.ProofEnded,
    events.StepStarted,
    events.TodosChanged,
    events.VerifyEnded,
    Decided,
    JobEnded,
    JobStarted,
    Queued,
)
"""The transcript needs these too, to be all that was shown."""
