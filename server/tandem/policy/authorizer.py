"""Decides on a call from hooks, rules and the user's answer. Only an explicit yes allows it."""

import asyncio
import json
import os
import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from tandem.core.calls.gate import kind_of, paths_of
from tandem.core.events import CallKind
from tandem.core.ports import Proposal, Ruling
from tandem.frozen import Frozen
from tandem.wording import one_line
from tandem_tools.contract import Effect, Reads, Runs, Writes

from .hooks.guards import Decision, Guard, consult
from .policy import Policy
from .rules.syntax import SAVED, Rule, RuleError, Verdict, strictest
from .stores import SavedRules, StoredError

_HOOK = "hook"

DENY, ALLOW_ONCE, ALWAYS_ALLOW = "Deny", "Allow once", "Always allow"

LONGEST_PROMPT = 4000
"""In characters. A longer one is refused, since cutting it could hide the part that matters."""


class Approval(Frozen):
    """The question that the user is asked before a call runs."""

    message: str
    """One line that is safe to show."""
    detail: str
    """The full command or path, as it is."""
    choices: tuple[str, ...]
    call: str | None = None
    """The id of the tool call that it is about, if any."""
    kind: CallKind = "other"
    paths: tuple[str, ...] = ()
    diff: str = ""
    reason: str = ""
    """Why the user is asked: the end of `message`, as a sentence of its own."""


class Preview(Frozen):
    """What a call would do to the user's files, as far as that is known before it runs."""

    action: str = ""
    """Such as `delete a.py`, where rules know only of a write."""
    diff: str = ""
    note: str = ""


class Denial(Frozen):
    """The answer `Deny`, with what the model should do instead."""

    instead: str


Approver = Callable[[Approval], Awaitable[str | Denial | None]]
"""Returns the choice that was picked, or None if the prompt was dismissed.

It keeps its own time limit, and then raises a `TimeoutError` that says so.
"""


class PolicyAuthorizer:
    def __init__(
        self,
        policy: Policy,
        guards: Sequence[Guard],
        approver: Approver | None,
        saved: SavedRules,
        preview: Callable[[Proposal], Awaitable[Preview]] | None = None,
    ) -> None:
        """With no `approver`, whatever needs approval is denied."""
        self._policy = policy
        self._guards = tuple(guards)
        self._approver = approver
        self._saved = saved
        self._preview = preview
        self._one_prompt = asyncio.Lock()

    async def authorize(self, proposal: Proposal) -> Ruling:
        try:
            self._policy.drop_revoked(self._saved.load)
            consensus = await consult(self._guards, proposal)
            ruling = await self._rule(consensus.proposal, consensus.decision, frozenset())
            return replace(ruling, notes=(*consensus.notes, *ruling.notes))
        except Exception as error:
            return _failed(proposal, error)

    async def confirm(self, earlier: Ruling, effects: tuple[Effect, ...]) -> Ruling:
        if not earlier.allowed:
            return earlier
        proposal = replace(earlier.proposal, effects=effects)
        try:
            verdicts = await self._verdicts(self._policy, proposal)
            if all(_is_covered(verdict, earlier.granted) for verdict in verdicts):
                return earlier
            ruling = await self._rule(proposal, Decision(), earlier.granted)
            return replace(ruling, notes=(*earlier.notes, *ruling.notes))
        except Exception as error:
            return _failed(proposal, error)

    async def _rule(self, proposal: Proposal, hooks: Decision, granted: frozenset[str]) -> Ruling:
        if hooks.permission == "deny":
            why = f"Denied by a hook: {hooks.reason or 'it gave no reason'}"
            return Ruling(False, proposal, _HOOK, why)
        outcome = await self._evaluate(proposal, hooks, granted)
        if isinstance(outcome, Ruling):
            return outcome
        waited = self._one_prompt.locked()
        async with self._one_prompt:
            if waited:  # the answer to that other prompt may have settled this one
                outcome = await self._evaluate(proposal, hooks, granted)
            if isinstance(outcome, Ruling):
                return outcome
            return await self._ask(proposal, outcome, granted)

    async def _evaluate(
        self, proposal: Proposal, hooks: Decision, granted: frozenset[str]
    ) -> Ruling | list[Verdict]:
        """A ruling, or else what the user must be asked about."""
        verdicts = await self._verdicts(self._policy, proposal)
        verdict = strictest(verdicts)
        if verdict.decision == "deny":
            return _denied(proposal, [verdict], verdict.why)
        asks = [one for one in verdicts if not _is_covered(one, granted)]
        if hooks.permission == "ask":
            why = f"a hook asks: {hooks.reason}" if hooks.reason else "a hook asks"
            actions = [one.action for one in verdicts] or [f"use {proposal.tool}"]
            asks += [Verdict("ask", _HOOK, why, action) for action in dict.fromkeys(actions)]
        if not asks:
            return Ruling(True, proposal, verdict.rule, verdict.why, granted=granted)
        if hooks.permission == "allow" and all(one.by_default for one in asks):
            why = hooks.reason or "a hook allowed it"
            return Ruling(True, proposal, _HOOK, why, granted=granted | _keys(asks))
        return asks

    async def _ask(
        self, proposal: Proposal, asks: list[Verdict], granted: frozenset[str]
    ) -> Ruling:
        remedies = await self._rules_to_allow(proposal, asks)
        if self._approver is None:
            return _denied(proposal, asks, _unasked(asks, remedies))
        preview = await self._preview(proposal) if self._preview else Preview()
        approval = approval_for(_with_input(asks, proposal), remedies, preview)
        if approval is None:
            why = (
                f"it needs approval, and is too long to show (over {LONGEST_PROMPT:,} characters)."
                " Split it up, or put the text in a file first"
            )
            return _denied(proposal, asks, why)
        kind, paths = kind_of(proposal.effects), paths_of(proposal.effects)
        approval = replace(approval, call=proposal.call or None, kind=kind, paths=paths)
        choice, failure = await self._prompt(self._approver, approval)
        if choice == DENY or isinstance(choice, Denial):
            why = "the user said no. Do not try another way to do it"
            if said := choice.instead if isinstance(choice, Denial) else "":
                why = f"the user said no, and told you what to do instead: “{said}”"
            ruling = _denied(proposal, asks, why)
            return replace(ruling, rule="user", by_user=True, said=said)
        if choice not in (ALLOW_ONCE, ALWAYS_ALLOW):
            return _denied(proposal, asks, f"it needs approval, and {failure}")
        why = await self._save(remedies) if choice == ALWAYS_ALLOW else "the user allowed it once"
        return Ruling(True, proposal, "user", why, by_user=True, granted=granted | _keys(asks))

    async def _prompt(
        self, approver: Approver, approval: Approval
    ) -> tuple[str | Denial | None, str]:
        """The choice, or why there is none."""
        try:
            choice = await approver(approval)
        except TimeoutError as error:
            return None, str(error)
        except Exception as error:
            return None, f"the prompt failed: {error}"
        is_valid = isinstance(choice, Denial) or choice in approval.choices
        return choice if is_valid else None, "the prompt was dismissed"

    async def _rules_to_allow(self, proposal: Proposal, asks: Sequence[Verdict]) -> list[Rule]:
        """Narrow allow rules that together allow the whole call; empty if there are none."""
        if not all(verdict.remedy for verdict in asks):
            return []
        try:
            texts = dict.fromkeys(str(verdict.remedy) for verdict in asks)
            rules = [Rule.parse(text, SAVED) for text in texts]
        except RuleError:
            return []
        verdicts = await self._verdicts(self._policy.allowing(rules), proposal)
        return rules if strictest(verdicts).decision == "allow" else []

    async def _save(self, rules: Sequence[Rule]) -> str:
        listed = ", ".join(map(str, rules))
        try:
            await asyncio.to_thread(self._saved.add, rules)
        except StoredError as error:
            self._policy.allow([replace(rule, source="allowed for this run") for rule in rules])
            return f"the user allowed {listed}, but only for this run: {error}"
        self._policy.allow(rules)
        return f"the user always allows {listed}"

    @staticmethod
    async def _verdicts(policy: Policy, proposal: Proposal) -> list[Verdict]:
        arguments = proposal.effects, proposal.tool, _links_named(proposal, policy.root)
        if any(isinstance(effect, Runs) for effect in proposal.effects):
            return await asyncio.to_thread(policy.verdicts, *arguments)
        return policy.verdicts(*arguments)


def _links_named(proposal: Proposal, root: Path) -> dict[Path, Path]:
    """For each path that the call reaches through a link, the name that it used."""
    paths = {effect.path for effect in proposal.effects if isinstance(effect, Reads | Writes)}
    links: dict[Path, Path] = {}
    for value in proposal.arguments.values() if paths else ():
        if isinstance(value, str) and len(value) < 1024 and value.isprintable():
            named = Path(os.path.normpath(root / value))
            if named not in paths and os.path.lexists(named):
                links[Path(os.path.realpath(named))] = named
    return links


def _with_input(asks: Sequence[Verdict], proposal: Proposal) -> list[Verdict]:
    """A tool's name alone does not tell the user what they are approving."""
    bare = f"use {proposal.tool}"
    full = f"{bare} with {json.dumps(proposal.arguments, ensure_ascii=False, default=str)}"
    return [replace(one, action=full) if one.action == bare else one for one in asks]


def _keys(verdicts: Sequence[Verdict]) -> frozenset[str]:
    return frozenset(f"{verdict.action}\0{verdict.why}" for verdict in verdicts)


def _is_covered(verdict: Verdict, granted: frozenset[str]) -> bool:
    return verdict.decision == "allow" or (
        verdict.decision == "ask" and _keys([verdict]) <= granted
    )


def _unasked(asks: Sequence[Verdict], remedies: Sequence[Rule]) -> str:
    reasons = "; ".join(dict.fromkeys(verdict.why for verdict in asks))
    why = f"it needs approval ({reasons}), and nobody can be asked"
    rules = remedies or [verdict.broad_remedy or verdict.remedy for verdict in asks]
    if not all(rules):
        return why
    flags = " ".join(f"--allow {shlex.quote(str(rule))}" for rule in dict.fromkeys(rules))
    return f"{why}. The user can let it through with {flags}"


def _denied(proposal: Proposal, verdicts: Sequence[Verdict], why: str) -> Ruling:
    action = verdicts[0].action or f"use {proposal.tool}"
    action = action if len(action) <= 200 else f"{action[:200]}…"
    return Ruling(False, proposal, verdicts[0].rule, f"Denied ({action}): {why}.")


def _failed(proposal: Proposal, error: Exception) -> Ruling:
    why = f"Denied, because authorization failed: {type(error).__name__}: {error}"
    return Ruling(False, proposal, "error", why)


def approval_for(
    asks: Sequence[Verdict], saves: Sequence[Rule], preview: Preview
) -> Approval | None:
    """None if the request is too long to show. `saves` are the rules of `Always allow`."""
    actions = list(dict.fromkeys(preview.action or verdict.action for verdict in asks))
    reasons = dict.fromkeys(one.why for one in sorted(asks, key=lambda one: one.by_default))
    what = "; ".join(actions)
    why = "; ".join(reasons).replace(f"`{what.partition(': ')[2]}`", "it")
    why = why.replace("`; no rule allows `", "`, `")
    # The other rules allow just what the message shows already.
    wider = ", ".join(str(rule) for rule in saves if rule.pattern.endswith(" *"))
    offer = f". {ALWAYS_ALLOW} saves {wider}" if wider else ""
    note = f". {preview.note}" if preview.note else ""
    message = one_line(f"Tandem wants to {what} — asked because {why}{note}{offer}")
    # A long run of spaces could push the rest of a command out of sight.
    message = re.sub(r" {20,}", lambda run: f" [{len(run[0])} spaces] ", message)
    if len(message) > LONGEST_PROMPT:
        return None
    choices = (DENY, ALLOW_ONCE, ALWAYS_ALLOW) if saves else (DENY, ALLOW_ONCE)
    reason = one_line(f"Asked because {why}{note}{offer}.")
    return Approval(message, "\n".join(actions), choices, diff=preview.diff, reason=reason)
