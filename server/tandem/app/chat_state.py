"""A chat as every front end shows it. It is plain data, which `reducer.py` builds from events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from tandem.core.events import Asked, AttemptResult, CallKind, Reason
from tandem.core.messages import Usage
from tandem.frozen import Frozen

from .events import Action, ApprovalRequested, JobListening, JobStarted, Queued, ReviewRequested


class Offer(Frozen):
    """Something that the user can do now: a command, with its arguments."""

    label: str
    command: str
    arguments: dict[str, Any]


class Moment(Frozen):
    """What a chat can be rewound to: before that run, or after its `step`."""

    run: int
    step: int | None = None


class _Item(Frozen, kw_only=True):
    moment: Moment | None = None
    """A prompt has one, and so has the last item of each step."""


class UserItem(_Item):
    text: str
    images: tuple[str, ...] = ()
    """As `data:` URIs."""
    kind: Literal["user"] = "user"


class TextItem(_Item):
    """The model's words. They grow as they stream, and are empty once they are withdrawn."""

    kind: Literal["reply", "reasoning"]
    text: str


class ToolItem(_Item):
    """A tool call, or one of the checks that follow the last step."""

    call: str
    tool: str
    title: str
    call_kind: CallKind = "other"
    paths: tuple[str, ...] = ()
    nested: bool = False
    """Another call made it."""
    attempt: int | None = None
    """The attempt that made it, for as long as the attempts are not ranked."""
    status: Literal["running", "ok", "failed", "denied", "unknown"] = "running"
    output: str = ""
    ms: int | None = None
    kind: Literal["tool"] = "tool"


class NoticeItem(_Item):
    level: Literal["info", "warning", "error"]
    text: str
    kind: Literal["notice"] = "notice"


class SummaryItem(_Item):
    """The history was compacted here."""

    title: str
    text: str
    """The model's summary, in Markdown."""
    kind: Literal["summary"] = "summary"


class JobItem(_Item):
    """A background job has started or ended."""

    job: str
    command: str
    text: str
    """Such as `Job j1 ended with exit code 2`."""
    ok: bool
    kind: Literal["job"] = "job"


class QuestionItem(_Item):
    question: str
    text: str
    options: tuple[str, ...]
    open: bool = True
    kind: Literal["question"] = "question"


class AttemptRow(Frozen):
    attempt: int
    model: str
    activity: str = ""
    result: AttemptResult | None = None
    """None while it is at work."""
    applied: bool = False
    review: Offer | None = None
    """Leads to this attempt's edits. None if they are those of the chat that is shown."""


def rival_among(rows: Sequence[AttemptRow], chat: str) -> AttemptRow | None:
    """If that chat is one of these attempts: another one, whose edits have been applied."""
    chats = {row.result.chat: row for row in rows if row.result}
    if chats.pop(chat, None) is None:
        return None
    return next((row for row in chats.values() if row.applied), None)


class AttemptsItem(_Item):
    """The attempts at one prompt."""

    run: int
    rows: tuple[AttemptRow, ...]
    """Best first, once they are ranked."""
    ranked: bool = False
    kind: Literal["attempts"] = "attempts"


class DecisionItem(_Item):
    action: Action
    ok: bool
    text: str
    files: tuple[str, ...]
    decision: int | None
    take_back: Offer | None = None
    since: str = ""
    """Says which files have lost an apply's edits since, as to the editor's own undo."""
    way_on: Offer | None = None
    """Brings those edits back, or leads on from an undo that met a conflict."""
    kind: Literal["decision"] = "decision"


class EndingItem(_Item):
    """The last item of a run."""

    reason: Reason
    level: Literal["info", "warning", "error"]
    text: str
    """Why the run stopped short. It is empty for one that is done, whose answer is a reply."""
    facts: str
    """Such as `done · 2 files changed · verified · 1,200 tokens in, 80 out`."""
    disk_diff: str = ""
    kind: Literal["ending"] = "ending"


Item = (
    UserItem
    | TextItem
    | ToolItem
    | NoticeItem
    | SummaryItem
    | JobItem
    | QuestionItem
    | AttemptsItem
    | DecisionItem
    | EndingItem
)


class ItemChange(Frozen):
    index: int
    old: Item | None
    """None if the item is new."""
    new: Item


class Todo(Frozen):
    content: str
    status: Literal["pending", "in_progress", "completed"]


class Verdict(Frozen):
    verified: bool | None = None
    proven: bool | None = None
    proof: str = ""
    text: str = "not verified"
    checked: str | None = None
    """The tests that passed on these edits, if `verify` has not."""


@dataclass
class Panels:
    """All of a chat but its items. Its size does not grow with the chat."""

    chat: str
    state: Literal["idle", "running", "pausing", "paused"] = "idle"
    activity: str = ""
    mode: str | None = None
    """Of the run that is going, or else of the last one."""
    runs: int = 0
    unfinished: bool = False
    """The last run stopped short, and can be resumed."""
    has_plan: bool = False
    approvals: tuple[ApprovalRequested, ...] = ()
    review: ReviewRequested | None = None
    questions: tuple[Asked, ...] = ()
    """Those of the run that is going, and that have no answer yet."""
    queued: tuple[Queued, ...] = ()
    """What the user has sent, and the model has yet to get."""
    todos: tuple[Todo, ...] = ()
    jobs: tuple[JobStarted, ...] = ()
    """Those that are running."""
    previews: tuple[JobListening, ...] = ()
    """The addresses of those jobs."""
    staged: tuple[str, ...] = ()
    verdict: Verdict = field(default_factory=Verdict)
    unstaged: tuple[str, ...] = ()
    """The files that the last run's commands changed on disk. `undo` takes one back by name."""
    unsaved: tuple[str, ...] = ()
    """The files that a decision changed in a buffer, and that were not seen to be saved."""
    attempts_at: int | None = None
    """The index of the latest item that has attempts."""
    model: str = ""
    model_calls: int = 0
    usage: Usage = field(default_factory=Usage)
    """Of all the chat's requests."""
    spending: str = ""
    """The same in words."""
    context_tokens: int = 0
    """How much of the model's window the last request and its reply took."""
    offers: tuple[Offer, ...] = ()


@dataclass
class ChatState(Panels):
    items: list[Item] = field(default_factory=list[Item])

    def latest_attempts(self) -> tuple[AttemptRow, ...]:
        """Those at the last prompt that had any."""
        return (
            ()
            if self.attempts_at is None
            else cast(AttemptsItem, self.items[self.attempts_at]).rows
        )

    def moments(self) -> list[tuple[Moment, str]]:
        """What the chat can be rewound to, each with its prompt or the last thing in its step."""
        return [(item.moment, _words(item)) for item in self.items if item.moment]


def _words(item: Item) -> str:
    if isinstance(item, ToolItem):
        return f"{item.tool} {item.title}"
    return item.text if isinstance(item, UserItem | TextItem) else ""


class StateChange(Frozen):
    """What a client that has the state needs to keep it up to date."""

    panels: Panels
    items: list[tuple[int, Item]]
    """Each item that is new or has changed, after its index."""
    length: int
    """How many items there are now. It falls only if the chat has been read again."""
