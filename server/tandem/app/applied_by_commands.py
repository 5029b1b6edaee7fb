"""Edits that count as applied, since a command outside the sandbox changed them or git's state."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING

from tandem.journal.chat import Chat
from tandem.journal.decisions import Decisions
from tandem.journal.journal import Journal
from tandem.journal.questions_and_queue import Mailbox
from tandem.journal.transcript import record_event
from tandem.sandbox.git.repositories import forget_index_changes
from tandem.sandbox.unsandboxed.write_out_record import Entry, Record
from tandem.wording import listed
from tandem.workspace.disk.replace import recover
from tandem.workspace.disk.write_record import WRITE_OUT
from tandem.workspace.folders import Folders
from tandem.workspace.merge.moves import find_moves
from tandem.workspace.merge.three_way import merge
from tandem.workspace.stage import Change, Stage

from .events import Decided

if TYPE_CHECKING:
    from .project import Project


async def count_as_applied(
    project: "Project", chat: Chat, stage: Stage, record: Record
) -> tuple[list[Change], Decided | None]:
    """Record one decision, from what the user had to what the command left, and return that."""
    edited = [entry for entry in record.entries if entry.written != entry.before]
    edits = [Change(entry.path, entry.typed, entry.written) for entry in edited]
    moves = await asyncio.to_thread(find_moves, stage.changes())
    states = await asyncio.to_thread(replace(record, entries=edited).as_left)
    left = [replace(edit, new=now) for edit, now in zip(edits, states, strict=True)]
    await _leave_the_stage(stage, record.entries)
    scratch = project.user_paths.for_sandbox(chat.id)
    if record.index:
        await asyncio.to_thread(forget_index_changes, chat.root, scratch)
    if not edited:
        await chat.save_stage(stage)
        return [], None
    changes = [replace(c, moved_from=moves.get(c.path)) for c in left if c.base != c.new]
    # A folder that was made for a file which the command then removed.
    changes += (Change(f, None, None) for f in record.made if f.is_dir() and not any(f.iterdir()))
    id = await Decisions(chat).record(
        "apply",
        changes,
        *chat.stage_updates(stage),
        entries=[edit for edit, change in zip(edits, left, strict=True) if edit != change],
        new_folders=record.made,
    )
    folders = Folders(chat.root, await chat.added_folders())
    names = sorted(folders.name_of(entry.path) for entry in edited)
    text = (
        f"Applied the edits to {listed(names, 5)}: a command changed them or git's state, so the "
        "disk stays as it left it."
    )
    return left, Decided("apply", True, text, names, decision=id)


async def repair(project: "Project") -> list[str]:
    """Conclude what a dead process began, under the project's lock. Returns notices."""
    notices = await asyncio.to_thread(recover, project.folder)
    if not (project.folder / WRITE_OUT).exists():
        return notices
    record = await asyncio.to_thread(Record.load, project.folder)
    if record.chat and not await asyncio.to_thread(record.is_untouched, after_crash=True):
        journal = Journal(project.user_paths.state)
        try:
            if chat := await journal.find(record.chat):
                _, decided = await count_as_applied(project, chat, await chat.stage(), record)
                if decided:
                    record_event(chat, decided)
                    await Mailbox(chat).post(f"[{decided.text}]")
                    undo = f"`tandem undo {chat.id}` takes that back."
                    notices.append(f"Tandem was interrupted. {decided.text} {undo}")
        finally:
            await journal.close()
        await asyncio.to_thread(record.remove)
        return notices
    notices += await asyncio.to_thread(record.take_back, after_crash=True)
    if names := [entry.path.name for entry in record.entries if entry.written != entry.before]:
        notices.insert(0, f"Took staged edits off the disk after an interruption: {listed(names)}.")
    return notices


async def _leave_the_stage(stage: Stage, entries: list[Entry]) -> None:
    """What was not written stays: a conflict, a stashed edit, or what was edited meanwhile."""
    for entry in entries:
        change = stage.get(entry.path) or Change(entry.path, entry.typed, entry.typed)
        merged = await asyncio.to_thread(merge, change.base, change.new, entry.typed, entry.path)
        if not merged.conflict:
            stage.put(Change(entry.path, entry.written, merged.state))
