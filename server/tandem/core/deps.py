"""The dependencies of one run."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from tandem.frozen import Frozen
from tandem_tools.contract import Call, Json, Role, View

from .budget import Budget
from .calls.toolbox import Toolbox
from .events import Emit, inside
from .history.seen_lines import MatchLines
from .messages import Message
from .middleware import ChildChain, Middleware
from .ports import Authorizer, Model, Recorder
from .steering import News, Steering


class RunDeps(Frozen, kw_only=True):
    model: Model
    toolbox: Toolbox
    view: View
    authorizer: Authorizer
    recorder: Recorder
    emit: Emit
    budget: Budget
    middleware: Middleware
    steering: Steering
    match_lines: MatchLines
    situation: Callable[[], str]
    """The files changed and the open to-dos, for a checkpoint."""
    news: Sequence[News] = ()
    keep_output: Callable[[str], Awaitable[str]] | None = None
    """Stores a text that had to be cut, and returns a note that says where."""
    redact: Callable[[str], str] = str
    """Removes credentials from a text, before the model first sees it."""
    sources_of: Callable[[str], Awaitable[tuple[str, ...]]] | None = None
    """The files that an objection quotes, as the output of a failed check does."""
    output_schema: Json | None = None
    expand_prompt: Callable[[str, Call], Awaitable[str]] | None = None
    """Turns `/NAME words` into that command's text."""
    instructions_due: Callable[[Sequence[Message]], str] | None = None
    """Given the history after a step, the instructions for the folders that it worked in."""

    def for_child(self, call: str, role: Role | None = None) -> "RunDeps":
        toolbox = self.toolbox.where(lambda traits: traits.for_children)
        return replace(
            self,
            toolbox=toolbox.named(role.may_use) if role else toolbox,
            recorder=self.recorder.child(call),
            emit=inside(call, self.emit),
            middleware=ChildChain([self.middleware]),
            steering=self.steering.for_child(),
            news=(),
            output_schema=None,
        )
