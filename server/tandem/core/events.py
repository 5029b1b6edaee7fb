"""What a run tells its observers. Its names and fields are public, and in the reference."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, field, replace
from typing import Any, ClassVar, Literal, cast

from tandem.frozen import Frozen

from .messages import Usage

Reason = Literal[
    "done",
    "cancelled",
    "max_steps",
    "budget",
    "stuck",
    "overflow",
    "incomplete",
    "blocked",
    "unverified",
    "error",
]
CallKind = Literal["read", "edit", "execute", "fetch", "other"]


class Event(Frozen, kw_only=True):
    """Each has `type`. Ignore types and fields that you do not know."""

    type: ClassVar[str]
    parent: str | None = None
    """The call that this happened inside of, such as a child run's Delegate."""
    of_attempt: int | None = None
    """The attempt that this happened in. It is on record in that attempt's own chat."""

    def to_json(self) -> dict[str, Any]:
        fields = {name: _as_json(value) for name, value in vars(self).items()}
        for name in ("parent", "of_attempt"):
            if fields[name] is None:
                del fields[name]
        return {"type": self.type, **fields}


def _as_json(value: Any) -> Any:
    """As `asdict` would give it, without the cost of copying each string."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, tuple):
        return tuple(map(_as_json, cast(tuple[Any, ...], value)))
    return asdict(value) if hasattr(value, "__dataclass_fields__") else deepcopy(value)


Emit = Callable[[Event], None]


def inside(call: str, emit: Emit) -> Emit:
    """Emit events as having happened inside `call`."""
    return lambda event: emit(replace(event, parent=event.parent or call))


class RunStarted(Event):
    """The first of a run."""

    type = "run_started"
    chat: str
    prompt: str
    review: bool = False
    """Only a review has it. That neither gets the chat's history nor adds to it."""

    def to_json(self) -> dict[str, Any]:
        return {k: v for k, v in super().to_json().items() if k != "review" or v}


class StepStarted(Event):
    """The model is asked."""

    type = "step_started"
    step: int


class Text(Event):
    """The next piece of the model's reply."""

    type = "text"
    text: str


class Reasoning(Event):
    """The next piece of the model's thinking, or of its summary. It is no part of the reply."""

    type = "reasoning"
    text: str


class TextWithdrawn(Event):
    """The text since the last `step_started` came from an attempt that failed."""

    type = "text_withdrawn"


class Retrying(Event):
    """A request will be tried again."""

    type = "retrying"
    error: str
    attempt: int
    seconds: float


class ModelSwitched(Event):
    """The run goes on with another model."""

    type = "model_fallback"
    model: str
    why: str


class ModelCalled(Event):
    """A reply is complete."""

    type = "model_called"
    model: str
    ms: int
    usage: Usage
    window: int | None = None
    compacts_at: int | None = None
    """These two are in tokens, if the model's window is known."""
    tools_size: int = 0
    """The characters of the request that describe the tools."""


class ToolStarted(Event):
    type = "tool_started"
    call: str
    tool: str
    title: str
    kind: CallKind = "other"
    paths: tuple[str, ...] = ()
    """The files and folders that it reads or changes, as absolute paths."""


class ToolEnded(Event):
    """The result is on record."""

    type = "tool_ended"
    call: str
    tool: str
    title: str
    ok: bool
    ms: int
    output: str
    """The head and tail of what the model was told."""
    kind: CallKind = "other"
    paths: tuple[str, ...] = ()
    denied: bool = False
    """A rule, a hook or the user kept it from running."""


class Judged(Event):
    """A call has been allowed or denied. It is recorded in the journal, but not emitted."""

    type = "verdict"
    call: str
    tool: str
    title: str
    allowed: bool
    rule: str
    why: str
    paths: tuple[str, ...] = ()
    arguments: dict[str, Any] = field(default_factory=dict[str, Any])


class Notice(Event):
    type = "notice"
    text: str
    level: Literal["info", "warning"] = "warning"


class Compacting(Event):
    """The model is writing a summary of the history."""

    type = "compacting"


class Compacted(Event):
    """The history was cut down. Sizes are in characters."""

    type = "compacted"
    before: int
    after: int
    summary: str = ""
    """The model's own, of what was removed. Empty if it wrote none."""


class Paused(Event):
    type = "paused"


class Steered(Event):
    """The model has been given what the user said during the run."""

    type = "steered"
    text: str


class TodosChanged(Event):
    type = "todos"
    items: list[dict[str, str]]
    """Each has `content`, and a `status` of `pending`, `in_progress` or `completed`."""


class Asked(Event):
    """The model asks the user."""

    type = "question"
    question: str
    """Its id."""
    text: str
    wait: bool
    options: tuple[str, ...] = ()
    """Choices to offer. Any other answer is taken too, and an option's number stands for it."""


class Answered(Event):
    type = "answered"
    question: str
    text: str


class VerifyStarted(Event):
    type = "verify_started"
    command: str


class VerifyEnded(Event):
    type = "verify_ended"
    command: str
    ok: bool
    output: str = ""
    """The head and tail of what it printed."""


class ProofStarted(Event):
    """`verify` runs again, with only the staged tests."""

    type = "proof_started"
    command: str


class ProofEnded(Event):
    type = "proof_ended"
    proven: bool | None
    text: str


class AttemptResult(Frozen):
    chat: str
    model: str
    reason: Reason
    verified: bool | None
    proven: bool | None
    changed: tuple[str, ...]
    attempt: int
    """Its number, from 1."""
    proof: str


class AttemptStarted(Event):
    """Its own events have `attempt N` as their `parent`."""

    type = "attempt_started"
    attempt: int
    model: str


class AttemptEnded(Event):
    type = "attempt_ended"
    result: AttemptResult


class RunEnded(Event):
    """The last of a run, exactly once."""

    type = "run_ended"
    chat: str
    reason: Reason
    """`max_steps` and `budget`: it reached a limit. `stuck`: it kept repeating itself. `overflow`:
    it does not fit the model's window. `incomplete`: a reply was cut off or filtered. `blocked`: a
    hook stopped it. `unverified`: it failed `verify` three times. These exit with 3, as does `done`
    with conflicts. `error` exits with 1, and `cancelled` with 130.
    """
    text: str
    changed: tuple[str, ...] = ()
    """The files that have edits."""
    applied: bool = False
    conflicts: tuple[str, ...] = ()
    output: Any = None
    """The answer as JSON, if the run had a schema."""
    usage: Usage = field(default_factory=Usage)
    verified: bool | None = None
    """Whether `verify` passed on these very edits; None if it has not run on them."""
    bytes_saved: int = 0
    """What Read left out because the model already had it."""
    proven: bool | None = None
    """Whether `verify` fails with only the staged tests; None if that is not known."""
    proof: str = ""
    """The same in words for the review, with what became of existing tests."""
    attempts: tuple[AttemptResult, ...] = ()
    """Best first."""
    ignored: tuple[str, ...] = ()
    """The topmost ignored files and folders that commands changed. Apply leaves them out."""
    unstaged: tuple[str, ...] = ()
    """The project's files that commands outside the sandbox changed on disk."""
    applied_by_commands: tuple[str, ...] = ()
    """The files whose edits such a command left on the disk, where they count as applied."""
    disk_diff: str = ""
    """A patch of what became of the files in those two lists, less secrets, cut at 100 KB."""
    filtered: bool = False
    """The run is `incomplete` because the provider's filter ended its reply."""
    interrupted: bool = False
    """The run is `cancelled` because its editor or terminal closed."""
    checked: str | None = None
    """The last test command that passed on these very edits."""
