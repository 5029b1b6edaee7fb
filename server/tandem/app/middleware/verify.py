"""Runs the `verify` command when the model finishes, and sends the model back if it fails."""

import asyncio

from tandem.core.ending import Stop
from tandem.core.events import Emit, Notice, VerifyEnded, VerifyStarted
from tandem.core.middleware import Middleware
from tandem.journal.chat import Chat
from tandem.sandbox.project_shell import ProjectShell
from tandem.wording import listed
from tandem.workspace.view import ProjectView
from tandem.workspace.view_fingerprint import Fingerprint, changed_names, fingerprint
from tandem_tools.command_output import plain_text
from tandem_tools.contract import Completed, ToolError, clip

VERIFY_TRIES = 3
VERIFY_OUTPUT_BYTES = 12_000


class Verify(Middleware):
    def __init__(
        self,
        command: str,
        seconds: float,
        shell: ProjectShell,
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
        unseen = await self._unsaved_files()
        try:
            done, before, after = await self._run()
        except ToolError as error:
            self._emit(VerifyEnded(self._command, ok=False))
            raise Stop(
                "unverified", f"{answer}\n\n`{self._command}` could not run. {error}"
            ) from None
        self._emit(VerifyEnded(self._command, ok=done.code == 0))
        if done.code == 0:
            for note in done.notes:
                self._emit(Notice(f"{self._command}: {note}", "info"))
            await self._record_pass(before, after, unseen)
            return None

        self._failures += 1
        printed = plain_text(done.output)
        failed = f"`{self._command}` failed with exit code {done.code}"
        if self._failures >= VERIFY_TRIES:
            report = f"{failed}, {VERIFY_TRIES} times:\n\n{clip(printed, 2000)}"
            raise Stop("unverified", f"{answer}\n\n{report}")
        output = "\n".join([clip(printed, VERIFY_OUTPUT_BYTES), *done.notes])
        return f"[{failed}. Fix the cause, then finish again.]\n{output}"

    async def _run(self) -> tuple[Completed, Fingerprint, Fingerprint]:
        """With the files before and after. It runs again if a job staged files that it missed."""
        while True:
            merges, before = self._shell.job_merges, await fingerprint(self._view)
            done = await self._shell.run(self._command, self._seconds)
            after = await fingerprint(self._view, before.by_content) if done.code == 0 else before
            if self._shell.job_merges == merges:
                return done, before, after

    async def _unsaved_files(self) -> list[str]:
        """Those whose text the command will miss: without a sandbox, only edits are written out."""
        view = self._view
        if self._shell.sandboxed:
            return []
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

    async def _record_pass(
        self, before: Fingerprint, after: Fingerprint, unseen: list[str]
    ) -> None:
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
            missed = f"could not see the unsaved text in {listed(unseen, 5)}"
            self._emit(Notice(f"Not verified: without a sandbox, `{self._command}` {missed}."))
        else:
            await self._chat.set_verified(after.serialized())
