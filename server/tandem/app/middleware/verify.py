"""Runs the `verify` command when the model finishes, and sends the model back if it fails."""

import asyncio
from collections.abc import Sequence

from tandem.core.events import Emit, Notice, VerifyEnded, VerifyStarted
from tandem.core.middleware import Middleware
from tandem.core.ports import Stop
from tandem.journal.chat import Chat
from tandem.sandbox.shell import ChatShell, Checked
from tandem.wording import listed
from tandem.workspace.snapshots import Fingerprint, changed_names, fingerprint
from tandem.workspace.stage import Change
from tandem.workspace.view import ProjectView
from tandem_tools.command_output import plain_text
from tandem_tools.contract import ToolError, clip

VERIFY_TRIES = 3
VERIFY_OUTPUT_BYTES = 12_000
_APART = (
    "It runs as it would after Apply: it cannot reach jobs, and has none of what earlier commands "
    "left in the temporary folder, the home folder or git's index. Stop a job that holds its port."
)


class Verify(Middleware):
    def __init__(
        self,
        command: str,
        seconds: float,
        shell: ChatShell,
        view: ProjectView,
        chat: Chat,
        emit: Emit,
    ) -> None:
        self._command, self._seconds, self._shell = command, seconds, shell
        self._view, self._chat, self._emit = view, chat, emit
        self._failures = 0

    async def on_answer(self, answer: str) -> str | None:
        pending = await self._view.pending()
        if not pending.changes or pending.conflicts:
            return None
        await self._chat.set_verified(None)
        self._emit(VerifyStarted(self._command))
        unseen = await self._what_it_will_miss(pending.changes)
        try:
            checked, before, after = await self._run()
        except ToolError as error:
            self._emit(VerifyEnded(self._command, ok=False))
            raise Stop(
                "unverified", f"{answer}\n\n`{self._command}` could not run. {error}"
            ) from None
        done = checked.done
        self._emit(VerifyEnded(self._command, ok=done.code == 0))
        if done.code == 0:
            for note in done.notes:
                self._emit(Notice(f"{self._command}: {note}", "info"))
            await self._record_pass(before, after, unseen or self._masks_opened(checked))
            return None

        self._failures += 1
        printed = plain_text(done.output)
        failed = f"`{self._command}` failed with exit code {done.code}"
        apart = [_APART] if self._shell.sandboxed else []
        if self._failures >= VERIFY_TRIES:
            report = "\n\n".join([f"{failed}, {VERIFY_TRIES} times:", clip(printed, 2000), *apart])
            raise Stop("unverified", f"{answer}\n\n{report}")
        output = "\n".join([clip(printed, VERIFY_OUTPUT_BYTES), *done.notes, *apart])
        return f"[{failed}. Fix the cause, then finish again.]\n{output}"

    async def _run(self) -> tuple[Checked, Fingerprint, Fingerprint]:
        """With the files before and after. It runs again if a job staged files that it missed."""
        while True:
            merges, before = self._shell.job_merges, await fingerprint(self._view)
            checked = await self._shell.check(self._command, self._seconds)
            passed = checked.done.code == 0
            after = await fingerprint(self._view, before.by_content) if passed else before
            if self._shell.job_merges == merges:
                return checked, before, after

    async def _what_it_will_miss(self, changes: Sequence[Change]) -> str:
        """Why a pass would say nothing of the user's disk after Apply, if it would not."""
        view, command = self._view, f"`{self._command}`"
        if self._shell.sandboxed:
            outside = [view.name_of(c.path) for c in changes if view.root not in c.path.parents]
            if outside:
                return f"{command} cannot see edits outside the project: {listed(outside, 5)}."
        elif unsaved := await self._unsaved_files():
            missed = f"could not see the unsaved text in {listed(unsaved, 5)}"
            return f"without a sandbox, {command} {missed}."
        elif self._shell.has_outdated_job:
            return f"without a sandbox, {command} can reach a job that runs older code."
        return ""

    def _masks_opened(self, checked: Checked) -> str:
        if not (names := [self._view.name_of(path) for path in checked.opened_masks]):
            return ""
        return (
            f"`{self._command}` opened {listed(names, 5)}, which the sandbox masks. "
            "If the model may see such a file, add the allow rule `read(PATH)`."
        )

    async def _unsaved_files(self) -> list[str]:
        """Without a sandbox, only edits are written out."""
        view = self._view
        opened = (each.path for each in view.buffers if view.root in each.path.parents)
        layers = await view.read_layers_of(opened)
        return await asyncio.to_thread(
            sorted,
            (
                view.name_of(path)
                for path, now in layers.items()
                if now.state == now.user and now.differs_from_disk() and not view.is_ignored(path)
            ),
        )

    async def _record_pass(self, before: Fingerprint, after: Fingerprint, unseen: str) -> None:
        """The pass counts only if the files are still those that were tested."""
        view = self._view
        if self._shell.sandboxed:  # what the command wrote is staged, and is part of what passed
            changed = changed_names(before.users_files, after.users_files)
        else:
            # A new file on the real disk is the command's report or build, unless it is open.
            changed = [
                name
                for name in changed_names(before.files, after.files)
                if name in before.files or view.buffers.get(view.root / name)
            ]
        if changed:
            names = listed(changed, 5)
            self._emit(Notice(f"Not verified: {names} changed while `{self._command}` ran."))
        elif unseen:
            self._emit(Notice(f"Not verified: {unseen}"))
        else:
            await self._chat.set_verified(after.serialized())
