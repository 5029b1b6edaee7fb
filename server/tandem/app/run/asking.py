"""What a run asks the user about trust, limits and unsaved text, and an approval's preview."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from tandem.config.resolve import Config
from tandem.core.budget import Budget
from tandem.core.ports import Proposal
from tandem.policy.authorizer import ALLOW_ONCE, DENY, Approval, Approver, Preview
from tandem.wording import counted, listed, one_line
from tandem.workspace.merge.git_patch import patch
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Runs, ToolError, Writes, clip

from ..waiting import Answer
from .context import RunContext

log = logging.getLogger(__name__)

NOT_NOW, TRUST = "Not now", "Trust"
STOP, GO_ON = "Stop", "Go on"

DIFF_BYTES = 100_000


async def may_save(context: RunContext, paths: list[Path]) -> bool:
    names = [context.view.name_of(path) for path in paths]
    message = (
        f"Tandem wants to write your unsaved text in {one_line(listed(names))} to disk for a "
        "command outside the sandbox. It stays there if the command changes the edits or "
        "git's state."
    )
    approval = Approval(message, "\n".join(names), (DENY, ALLOW_ONCE))
    return await _choice(context.approver, approval) == ALLOW_ONCE


async def trusts(approver: Approver | None, root: Path, config: Config) -> bool:
    message = (
        f"Tandem: trust the settings of {root.name} ({', '.join(config.ignored)})? They can run "
        "programs and send your code elsewhere, so read them first."
    )
    files = "\n".join(map(str, config.project_files.present))
    approval = Approval(one_line(message), files, (NOT_NOW, TRUST))
    return await _choice(approver, approval) == TRUST


async def goes_on(approver: Approver, limit: str) -> bool:
    message = f"Tandem has reached its limit of {limit}. Go on for as much again?"
    return await _choice(approver, Approval(message, limit, (STOP, GO_ON))) == GO_ON


async def off_the_clock(budget: Budget, approver: Approver, approval: Approval) -> Answer:
    """A detached run may wait all night for a yes, which must not use up its own time."""
    with budget.clock_stopped():
        return await approver(approval)


async def _choice(approver: Approver | None, approval: Approval) -> object:
    try:
        return await approver(approval) if approver else None
    except Exception:
        log.info("a prompt got no answer", exc_info=True)
        return None


async def preview(view: ProjectView, proposal: Proposal, *, sandboxed: bool) -> Preview:
    """A call that edits is tried on a copy of the stage. A command never is."""
    commands = [effect for effect in proposal.effects if isinstance(effect, Runs)]
    if any(command.unsandboxed or not sandboxed for command in commands):
        changes = (await view.pending()).changes
        note = (
            f"The staged edits ({counted(len(changes), 'file')}) go on the disk for it, and stay "
            "there as applied if it changes them or git's state"
        )
        return Preview(diff=await _diff(changes, view), note=note) if changes else Preview()
    with suppress(ToolError):  # the call itself will report it
        if changes := await _rehearsed(view, proposal):
            return Preview(_action(changes, view), await _diff(changes, view))
    return Preview()


async def _rehearsed(view: ProjectView, proposal: Proposal) -> list[Change]:
    rehearsals = proposal.rehearsals or [
        partial(ProjectView.write, path=effect.path, text=effect.text)
        for effect in proposal.effects
        if isinstance(effect, Writes) and effect.text is not None
    ]
    if not rehearsals:
        return []
    copy = view.with_stage(Stage(view.stage))
    *earlier, last = rehearsals
    for rehearse in earlier:
        await rehearse(copy)
    before = view.with_stage(Stage(copy.stage))
    copy.stage.take_dirty()
    await last(copy)
    paths = sorted(copy.stage.take_dirty())
    old, new = await before.read_layers_of(paths), await copy.read_layers_of(paths)
    gone = [path for path in new if new[path].state is None]
    source = gone[0] if gone else None
    return [
        Change(path, old[path].state, new[path].state, None if old[path].state else source)
        for path in paths
        if path in old and path in new
    ]


def _action(changes: Sequence[Change], view: ProjectView) -> str:
    sources = {change.moved_from for change in changes}
    actions: list[str] = []
    for change in changes:
        name = view.name_of(change.path)
        if change.moved_from:
            actions.append(f"move {view.name_of(change.moved_from)} to {name}")
        elif change.base is None:
            actions.append(f"create {name}")
        elif change.new:
            actions.append(f"edit {name}")
        elif change.path not in sources:
            actions.append(f"delete {name}")
    return "; ".join(actions)


async def _diff(changes: Sequence[Change], view: ProjectView) -> str:
    text = (await asyncio.to_thread(patch, changes, view.root)).decode(errors="replace")
    if (clipped := clip(text, DIFF_BYTES)) == text:
        return text
    names = listed([view.name_of(change.path) for change in changes], 200)
    return f"[This diff is too long to show whole. It changes {names}.]\n{clipped}"
