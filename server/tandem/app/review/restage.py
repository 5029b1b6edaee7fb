"""Staging again what a discard, an undo or a lost buffer took away."""

import asyncio
from dataclasses import replace
from pathlib import Path

from tandem.journal.chat import Chat
from tandem.journal.decisions import Decisions
from tandem.workspace.apply.apply import Applied
from tandem.workspace.merge.moves import find_moves, with_other_halves
from tandem.workspace.merge.three_way import merge
from tandem.workspace.stage import Change
from tandem.workspace.view import ProjectView


async def restore(chat: Chat, view: ProjectView, only: int | None = None) -> Applied:
    """Stage again the edits of the latest decision, or of `only`, that are missing from the files.

    A decision that has been restored, or of which nothing is lacking, is passed over, so restoring
    again goes further back. An edit that the user has typed over comes back as a conflict.
    """
    decisions, rewritten = Decisions(chat), set[Path]()
    for index, decision in enumerate(await decisions.all()):
        # What a later apply or undo did to a file is not a loss.
        is_apply, skipped = decision.kind == "apply", rewritten.copy()
        if decision.kind != "discard":
            rewritten.update(decision.files)
        if only not in (None, decision.id):
            continue
        if decision.restored or (is_apply and skipped.issuperset(decision.files)):
            continue
        changes = [
            change
            for change in await decisions.changes(decision)
            if not (
                is_apply and (change.path in skipped or decision.files[change.path] == "undone")
            )
        ]
        # A conflict with an older apply is most likely the user's later work, so skip it.
        result = await _stage_lacking(view, changes, with_conflicts=index == 0 or not is_apply)
        if result.done or result.refused:
            mark = [] if result.refused else [decisions.mark_restored(decision.id)]
            await chat.database.write(*chat.stage_updates(view.stage), *mark)
            return result
    return Applied()


async def _stage_lacking(
    view: ProjectView, changes: list[Change], *, with_conflicts: bool
) -> Applied:
    layers = await view.read_layers_of(change.path for change in changes)
    result, entries = Applied(), dict[Path, Change]()

    def plan() -> None:
        for change in changes:
            if change.path not in layers:
                result.refused[change.path] = "it cannot be read"
                continue
            now = layers[change.path]
            merged = merge(change.base, change.new, now.state, change.path)
            if (merged.conflict or now.conflict) and not with_conflicts:
                continue
            if now.entry and (merged.conflict or now.conflict):
                result.refused[change.path] = "newer edits to the same lines are staged"
            elif merged.conflict:
                entries[change.path] = change
            elif merged.state != now.state:
                entries[change.path] = replace(change, base=now.base, new=merged.state)
        for path in with_other_halves(result.refused, find_moves(changes)):
            entries.pop(path, None)

    await asyncio.to_thread(plan)
    for entry in entries.values():
        view.stage.put(entry)
        result.done.append(entry)
    return result
