"""What a chat tells its front end beside the events of its runs. The reference is made of these."""

from dataclasses import field
from typing import Literal

from tandem.core.events import AttemptResult, CallKind, Event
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
    """A yes is needed. The first choice is always the one that changes nothing."""

    type = "approval_requested"
    call: str | None = None
    """The tool call that is waiting, if it is one."""
    kind: CallKind = "other"
    paths: tuple[str, ...] = ()
    diff: str = ""
    """What the call would change, or the staged edits that a command would find on the disk."""
    reason: str = ""
    """What `message` says after `detail`, as a sentence, for showing the two apart."""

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
    """A run has left edits."""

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
    images: tuple[str, ...] = ()
    """As `data:` URIs."""
    held: bool = False
    """It is a `/command` that waits for a run of its own. It ends with its process."""
    path: str | None = None
    line: int = 0
    """A comment is on this line of that file, counted from 0."""


class Unqueued(ChatEvent):
    """The user took a queued message back before the model got it."""

    type = "unqueued"
    text: str


class Attached(ChatEvent):
    """The images of the prompt that has just started a run, as `data:` URIs."""

    type = "attached"
    images: tuple[str, ...]


class ModeSet(ChatEvent):
    """The mode of the run that is going."""

    type = "mode_set"
    mode: str


class Pausing(ChatEvent):
    """The run will pause before its next step, and `paused` says when it has."""

    type = "pausing"


class Resumed(ChatEvent):
    type = "resumed"


class Reopened(ChatEvent):
    """The chat has been read again, so any of its state may have changed."""

    type = "reopened"
    running: bool
    """Whether its last run is still going, in any process."""
    mode: str | None
    """Of that run."""
    jobs: tuple[str, ...]
    """Those that are known to be running. Any other has ended with its process."""


class AttemptsRanked(ChatEvent):
    """Follows the run of an attempt that was not the best, in that attempt's own chat."""

    type = "attempts_ranked"
    attempts: tuple[AttemptResult, ...]


class Saved(ChatEvent):
    """Files that a decision left unsaved are now the same as on the disk."""

    type = "saved"
    files: tuple[str, ...]


class JobStarted(Event):
    """A command goes on in the background."""

    type = "job_started"
    job: str
    command: str


class JobListening(Event):
    """A job listens on a port. Between runs, only an editor gets this."""

    type = "job_listening"
    job: str
    url: str
    """Where the user can open it."""


class JobListeningBetweenRuns(JobListening, ChatEvent):
    """Kept out of a run's own stream, where nothing follows `run_ended`."""


class JobEnded(Event):
    """Between runs, only an editor gets this."""

    type = "job_ended"
    job: str
    command: str
    code: int | None
    """None if it was stopped."""


class JobEndedBetweenRuns(JobEnded, ChatEvent):
    """Kept out of a run's own stream, where nothing follows `run_ended`."""


class Found(Event):
    """A reviewer or a failed `verify` names a fault."""

    type = "finding"
    id: int
    path: str
    line: int
    """Counted from 1."""
    severity: Literal["error", "warning", "info"]
    message: str


class FindingsClosed(ChatEvent):
    """They were dismissed, or a later review or `verify` has replaced them."""

    type = "findings_closed"
    ids: tuple[int, ...]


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
    verdict: str = ""
    """All that in words, such as `verified, proven`."""
    applied_attempts: tuple[tuple[int, int], ...] = ()
    """The attempts whose edits are in the user's files, each as its run's number and its own."""
    packages: tuple[str, ...] = ()
    """The folders in which commands installed packages that the edits may need."""
    missing: tuple[tuple[int, str], ...] = ()
    """Each of the latest applies, with an open file that no longer has its edits."""
    checked: str | None = None
    """The tests that passed on these very edits, if `verify` has not."""
    can_verify: bool = False
    """Tests have run in the chat, so there is a command to run again."""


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
    undoing: int | None = None
    """For an undo of one apply, the id of that apply."""
