"""A run's part in its commands outside the sandbox: consent, git's index, and the record."""

import asyncio
from collections.abc import AsyncGenerator, Collection
from contextlib import asynccontextmanager
from pathlib import Path

from tandem.journal.decisions import Decisions
from tandem.sandbox.git.index import IndexChanges
from tandem.sandbox.git.repositories import offer_index_changes, stored_copies
from tandem.sandbox.outcome import listing
from tandem.sandbox.unsandboxed.write_out_record import Record
from tandem.uninterrupted import uninterrupted
from tandem.workspace.apply.apply import apply
from tandem.workspace.snapshots import DiskChanges
from tandem.workspace.stage import Change, Stage
from tandem_tools.contract import ToolError

from ..applied_by_commands import count_as_applied
from .asking import may_save
from .context import RunContext

_APPLIED = "The disk stays as this command left it, so your edits to {} are applied, not staged."
_LEFT_OUT = (
    "What you did to the index in the sandbox was not done to the real one for {}: the entry is "
    "masked, protected or changed by the user, or the index is locked. Check `git status`."
)


class RealDisk:
    """Implements `write_out.Owner`."""

    def __init__(self, context: RunContext) -> None:
        self.folder = context.project.folder
        self.chat = None if context.is_attempt else context.chat.id
        self._context = context
        self._may_be_saved: set[Path] = set()

    def warn(self, text: str) -> None:
        self._context.warn(text)

    @asynccontextmanager
    async def lock(self) -> AsyncGenerator[None]:
        async with self._context.project.lock() as notices:
            for notice in notices:
                self.warn(notice)
            yield

    async def permit(self, edits: Collection[Path], unsaved: Collection[Path]) -> None:
        context = self._context
        if edits and context.settings.apply == "never":
            raise ToolError(
                "Outside the sandbox a command needs the staged edits on disk, "
                'which apply = "never" forbids.'
            )
        paths = sorted(set(unsaved) - self._may_be_saved)
        if paths and not await may_save(context, paths):
            raise ToolError(
                f"The command did not run: it needs {listing(paths, context.view.name_of)} on "
                "disk, and the user did not agree to saving their unsaved typing."
            )
        self._may_be_saved.update(paths)

    async def index_changes(self, notes: list[str]) -> dict[str, IndexChanges]:
        """Whatever the command is, since a script can run git too."""
        context, view, policy = self._context, self._context.view, self._context.policy
        scratch = context.project.user_paths.for_sandbox(context.chat.id)

        def offered() -> dict[str, IndexChanges]:
            found: dict[str, IndexChanges] = {}
            for copy in stored_copies(view.root, scratch):
                changes, left_out = offer_index_changes(copy, policy.may_read, policy.may_write)
                found |= {str(copy.top): changes} if changes else {}
                notes.extend(
                    [_LEFT_OUT.format(listing(left_out, view.name_of))] if left_out else []
                )
            return found

        return await asyncio.to_thread(offered)

    async def count_as_applied(self, record: Record) -> list[str]:
        context, view = self._context, self._context.view
        left, decided = await count_as_applied(context.project, context.chat, view.stage, record)
        for entry in record.entries:
            view.reloads.forget(entry.path)
        view.reloads.on_disk.clear()
        if not decided:
            return []
        context.on_disk.applied.update(change.path for change in left)
        context.on_disk.add(left)
        typed = {entry.path for entry in record.entries if entry.typed != entry.before}
        await self._update_buffers([change for change in left if change.path in typed])
        context.emit(decided)
        return [_APPLIED.format(listing([change.path for change in left], view.name_of))]

    @asynccontextmanager
    async def watching(self, but: Collection[Path]) -> AsyncGenerator[None]:
        context, on_disk = self._context, self._context.on_disk
        folders, applied = context.view.folders, set(on_disk.applied)

        def before(top: Path) -> DiskChanges:
            """The first also has the applied files that are in no folder."""
            first = next(iter(folders))
            return DiskChanges(top, {p for p in applied if (folders.top_of(p) or first) == top})

        disks = await asyncio.to_thread(lambda: [*map(before, folders)])

        async def record() -> None:
            changes: list[Change] = []
            for disk in disks:
                known, unknown = await asyncio.to_thread(disk.since)
                changes += (change for change in known if change.path not in but)
                on_disk.unknown.update(path for path in unknown if path not in but)
            on_disk.add(changes)
            # So that an undo of the edits does not collide with what was done to them later.
            if later := [change for change in changes if change.path in on_disk.applied]:
                await Decisions(context.chat).record("apply", later)
            if not context.is_attempt:  # whose parent does it, as this chat may not last
                await on_disk.record(context.chat)

        try:
            yield
        finally:
            await uninterrupted(record())

    async def _update_buffers(self, changes: list[Change]) -> None:
        """An editor does not reload a buffer with unsaved typing, and saving that would revert."""
        context, view = self._context, self._context.view
        stage = Stage(change for change in changes if change.base != change.new)

        async def on_record(plan: list[Change]) -> None:
            """The decision has them already."""

        await apply(
            view.with_stage(stage),
            None,
            editor=context.frontend.editor,
            closed_files="disk",
            record=on_record,
            records=self.folder,
        )
        for change in stage:  # it did not land, so the review offers it
            if not view.stage.get(change.path):
                view.stage.put(change)
