"""The dependencies of one run."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tandem_tools.contract import Json, View

from .budget import Budget
from .calls.toolbox import Toolbox
from .events import Emit, inside
from .history.seen_lines import MatchLines
from .middleware import ChildChain, Middleware
from .ports import Authorizer, Model, Recorder
from .steering import ChangeNotice, Steering


@dataclass(frozen=True, kw_only=True)
class RunDeps:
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
    change_notice: ChangeNotice | None = None
    output_schema: Json | None = None

    def for_child(self, call: str) -> "RunDeps":
        return replace(
            self,
            toolbox=self.toolbox.where(lambda traits: traits.for_children),
            recorder=self.recorder.child(call),
            emit=inside(call, self.emit),
            middleware=ChildChain([self.middleware]),
            steering=self.steering.for_child(),
            change_notice=None,
            output_schema=None,
        )
