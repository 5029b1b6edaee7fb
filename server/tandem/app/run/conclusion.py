"""What becomes of a run's edits when it ends: they are listed, stored, and perhaps applied."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from tandem.core.events import Notice, RunEnded
from tandem.core.ports import RecordingFailed
from tandem.errors import Refused
from tandem.journal.search import catch_up
from tandem_tools.contract import ToolError

from ..present.status_lines import review_caveats
from ..review.ignored import IgnoredChanges
from ..review.review import Review
from .context import RunContext


async def conclude(
    context: RunContext, ended: RunEnded, add_attempts: Callable[[RunEnded], RunEnded] | None
) -> RunEnded:
    """Complete `ended`, and record it."""
    chat = context.chat
    ended = await _with_changes(context, ended)
    note = review_caveats(ended, context.frontend.apply_command)
    if note and not context.is_attempt:
        context.emit(Notice(note, "info"))
    if add_attempts:
        ended = add_attempts(ended)
    try:
        await chat.save_stage(context.stage)
        if not context.is_attempt:
            await context.on_disk.record(chat)
        if ended.changed:
            ended = await _verify_and_apply(context, ended)
        await chat.end_run(context.run, ended)
        with suppress(RecordingFailed):  # the next search catches up instead
            await catch_up(chat.database)
    except RecordingFailed as error:
        text = ended.text if ended.text == str(error) else f"{ended.text}\n\n{error}"
        return replace(ended, reason="error", text=text)
    return ended


async def _with_changes(context: RunContext, ended: RunEnded) -> RunEnded:
    view, on_disk = context.view, context.on_disk
    pending = await view.pending()
    ignored = IgnoredChanges(context.project.user_paths.for_sandbox(context.chat.id), view)
    return replace(
        ended,
        changed=tuple(sorted(view.name_of(change.path) for change in pending.changes)),
        conflicts=tuple(sorted(map(view.name_of, pending.conflicts))),
        ignored=tuple(await asyncio.to_thread(ignored.names)),
        unstaged=tuple(sorted(map(view.name_of, on_disk.unstaged))),
        applied_by_commands=tuple(sorted(map(view.name_of, on_disk.applied))),
        disk_diff=await asyncio.to_thread(on_disk.diff, view.root, context.policy.may_read),
    )


async def _verify_and_apply(context: RunContext, ended: RunEnded) -> RunEnded:
    """Note whether the edits are verified, and apply them if `apply` is "auto"."""
    review = Review(
        context.project,
        context.chat,
        context.view,
        context.emit,
        context.frontend.editor,
        context.settings.closed_files,
    )
    verified = False if ended.reason == "unverified" else await review.verified() or None
    proof = await context.chat.proof()
    tests = await (context.chat if verified else review).test_run()
    checked = tests.command if tests and tests.passed else None
    ended = replace(
        ended, verified=verified, checked=checked, proven=proof.proven, proof=proof.text
    )
    if not context.applies_by_itself or ended.reason != "done" or ended.conflicts:
        return ended
    try:
        decided = await review.apply()
    except (ToolError, Refused) as error:
        context.warn(f"The edits stay staged. {error}")
        return ended
    if decided.ok:
        context.emit(decided)
    else:
        context.warn(decided.text)
    return replace(ended, applied=decided.ok, conflicts=tuple(decided.conflicts))
