"""Guards check each call before it runs. `PreToolUse` hooks and the Python API both use them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Literal

from tandem.core.ports import Proposal
from tandem.frozen import Frozen
from tandem_tools.contract import Json, ToolError

GUARD_SECONDS = 60.0


@dataclass(frozen=True)
class Decision:
    permission: Literal["allow", "ask", "deny"] | None = None
    reason: str = ""
    arguments: Json | None = None
    """Other input for the call. It is validated and judged again."""
    context: str = ""
    """Something for the model to know."""


Guard = Callable[[Proposal], Awaitable[Decision | None]]


class TimedGuard(Frozen):
    """A guard with a time limit other than the usual."""

    guard: Guard
    seconds: float

    async def __call__(self, proposal: Proposal) -> Decision | None:
        return await self.guard(proposal)


class Consensus(Frozen):
    """The guards' combined decision on a proposal that each of them has seen or written."""

    proposal: Proposal
    decision: Decision
    notes: tuple[str, ...] = ()


async def consult(guards: Sequence[Guard], proposal: Proposal) -> Consensus:
    """Ask each guard. A rewrite cancels any earlier `allow`, and the others are asked again."""
    waiting = list(range(len(guards)))
    rewriters: set[int] = set()
    decisions: list[Decision] = []
    notes: dict[str, None] = {}
    while waiting:
        index = waiting.pop(0)
        decision = await _decide(guards[index], proposal)
        notes[decision.context] = None
        revised = proposal
        if decision.permission != "deny" and decision.arguments is not None:
            try:
                revised = _revise(proposal, decision.arguments)
            except ToolError as error:
                decision = Decision("deny", f"a hook rewrote the input, and it is invalid: {error}")
        if revised.arguments != proposal.arguments:
            if index in rewriters:
                decision = Decision("deny", "hooks keep rewriting each other's input")
            else:
                rewriters.add(index)
                proposal = revised
                waiting = [other for other in range(len(guards)) if other != index]
                decisions = [one for one in decisions if one.permission == "ask"]
        decisions.append(decision)
        if decision.permission == "deny":
            break
    order = (None, "allow", "ask", "deny")
    decision = max(decisions, key=lambda one: order.index(one.permission), default=Decision())
    return Consensus(proposal, decision, tuple(filter(None, notes)))


async def _decide(guard: Guard, proposal: Proposal) -> Decision:
    seconds = guard.seconds if isinstance(guard, TimedGuard) else GUARD_SECONDS
    try:
        async with asyncio.timeout(seconds):
            # Pass a copy, so that a guard cannot change the call without the policy seeing it.
            answer = await guard(replace(proposal, arguments=deepcopy(proposal.arguments)))
        return _checked(answer)
    except TimeoutError:
        return Decision("deny", f"a hook gave no answer in {seconds:g} s")
    except Exception as error:
        return Decision("deny", f"a hook failed: {type(error).__name__}: {error}")


def _checked(answer: object) -> Decision:
    if answer is None:
        return Decision()
    if not isinstance(answer, Decision) or answer.permission not in (None, "allow", "ask", "deny"):
        raise ValueError(f"{answer!r} is not a decision")
    return answer


def _revise(proposal: Proposal, arguments: Json) -> Proposal:
    if arguments == proposal.arguments:
        return proposal
    # Keep any effect that was discovered while running, such as a redirect's host.
    declared = proposal.revise(proposal.arguments).effects
    found = [effect for effect in proposal.effects if effect not in declared]
    revised = proposal.revise(arguments)
    return replace(revised, effects=(*revised.effects, *found)) if found else revised
