"""Records the calls that reach beyond the stage, so that a rewind can name what it leaves done."""

from collections.abc import Callable

from tandem.core.events import Event
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem_tools.contract import Connects, Effect, Result, Runs, Uses

from ..present.status_lines import brief


class LastingEffect(Event):
    """Goes to the journal alone."""

    type = "lasting_effect"
    what: str


class LastingEffects(Middleware):
    def __init__(self, record: Callable[[Event], None], *, sandboxed: bool) -> None:
        self._record, self._sandboxed = record, sandboxed

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        for what in filter(None, map(self._describe, call.effects)):
            self._record(LastingEffect(what))
        return await proceed()

    def _describe(self, effect: Effect) -> str | None:
        match effect:
            case Runs() if effect.unsandboxed or not self._sandboxed:
                return f"`{brief(effect.command, 60)}` ran outside the sandbox"
            case Runs(network=True):
                return f"`{brief(effect.command, 60)}` used the network"
            case Connects():
                return f"{effect.host} was contacted"
            case Uses():
                return f"{effect.name} was called"
            case _:
                return None
