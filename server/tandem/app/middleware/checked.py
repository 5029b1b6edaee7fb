"""Notes the tests that the model runs, so that the review can name those that passed."""

import asyncio
import os
import re
import secrets
import shlex
from dataclasses import replace
from pathlib import Path

from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Ending, Proposal
from tandem.journal.chat import TestRun
from tandem.sandbox.shell import ChatShell
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Completed, Result, Runs, Writes
from tandem_tools.job import Ended

from ..run.context import RunContext


class TestRuns(Middleware):
    def __init__(self, context: RunContext, shell: ChatShell) -> None:
        self._context, self._shell = context, shell
        self._writers = 0
        """The calls that have ended and may have changed files. Child runs work side by side."""
        self._is_over = False

    async def after_run(self, ending: Ending) -> Ending:
        self._is_over = True
        return ending

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        try:
            return await proceed()
        finally:
            self._writers += any(isinstance(effect, Writes | Runs) for effect in call.effects)

    async def watch(self, command: Runs) -> tuple[str, Ended] | None:
        """If it runs tests: the line to run in its place, and what to pass its outcome through."""
        from tandem.policy.shell.reader import read_line
        from tandem.policy.shell.suites import find_suite
        from tandem.workspace.snapshots import fingerprint

        from .verify import what_a_pass_misses

        context, shell, view = self._context, self._shell, self._context.view
        if not (suite := find_suite(command.command)) or shell.has_stash:
            return None
        folders = read_line(suite.command, view.root).commands[-1].folders
        if not folders or not all(view.folders.top_of(each) for each in folders):
            return None
        tests = _from_the_root(suite.command, view)
        # An escape sequence, so that it never shows, even if the command goes on as a job.
        marker = f"\x1b_passed {secrets.token_hex(8)}\a"
        before, writers, merges = await fingerprint(view), self._writers, shell.job_merges

        def may_write(commands: list[str]) -> bool:
            return not all(map(context.policy.is_read_only, commands))

        async def ended(done: Completed, *, as_job: bool) -> Completed:
            passed = done.code == 0 if suite.decides else marker in done.output
            done = replace(done, output=done.output.replace(marker, ""))
            if not passed:
                if (last := await context.chat.test_run()) and last.command == tests:
                    await context.chat.set_test_run(replace(last, stamp=""))
                return done
            after = await fingerprint(view, before.by_content)
            sandboxed = shell.sandboxed and not command.unsandboxed
            if as_job:  # its own call has ended meanwhile, and its files have followed the view
                moved = self._is_over or self._writers > writers + 1 or before.files != after.files
            else:
                moved = (writers, merges) != (self._writers, shell.job_merges)
            saw_other_files = (
                moved
                or shell.has_stash
                or (sandboxed and before.users_files != after.users_files)
                or await what_a_pass_misses(view, shell, "", sandboxed=sandboxed)
            )
            if await asyncio.to_thread(may_write, suite.after):
                restored = await asyncio.to_thread(may_write, suite.before)
                saw_other_files = saw_other_files or restored or before.files != after.files
            if not saw_other_files:
                await context.chat.set_test_run(TestRun(tests, after.serialized()))
            return done

        return command.command if suite.decides else suite.reporting(marker), ended


def _from_the_root(line: str, view: ProjectView) -> str:
    """Without a first `cd` to a full path. Kept as `verify`, that would test no other checkout."""
    found = re.match(r"""cd (['"]?)(/[^'"$`\\*&]*)\1 && """, line)
    if not (found and view.folders.top_of(folder := Path(os.path.normpath(found[2])))):
        return line
    rest = line[found.end() :]
    return rest if folder == view.root else f"cd {shlex.quote(view.name_of(folder))} && {rest}"
