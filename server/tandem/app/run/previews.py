"""What a call would do to the user's files, for its approval."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from tandem.core.ports import Proposal
from tandem.policy.authorizer import Preview
from tandem.wording import counted, listed
from tandem.workspace.merge.git_patch import patch
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Runs, ToolError, Writes, clip

DIFF_BYTES = 100_000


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
    copy = ProjectView(view.root, view.buffers, Stage(view.stage))
    *earlier, last = rehearsals
    for rehearse in earlier:
        await rehearse(copy)
    before = ProjectView(view.root, view.buffers, Stage(copy.stage))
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
