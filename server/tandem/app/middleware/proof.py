"""Once `verify` has passed, runs it on the staged tests alone, to see if they need the rest."""

import asyncio
import re
from collections.abc import Sequence

from tandem.core.events import Emit, ProofEnded, ProofStarted
from tandem.core.middleware import Middleware
from tandem.core.ports import Ending
from tandem.journal.chat import Chat, Proof
from tandem.sandbox.shell import ChatShell
from tandem.wording import listed, one_line
from tandem.workspace.merge.hunks import hunks
from tandem.workspace.search.globs import GlobList
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

_NOT_NEEDED = Proof(False, "passes without the change too")
# A shell's codes for a command that could not start, or was killed: no test has failed then.
_NO_VERDICT = {126: "could not start", 127: "was not found", 137: "was killed", 143: "was killed"}
_IMPORT = re.compile(r"\s*(import|from|use|using|require|#include)\b")
_DISABLES_A_TEST = re.compile(
    r"\b(skip(if)?|xfail|xit|xdescribe)\b|\.only\b|@(Disabled|Ignore)\b|#\[ignore", re.IGNORECASE
)


class Prove(Middleware):
    def __init__(
        self,
        command: str,
        seconds: float,
        shell: ChatShell,
        view: ProjectView,
        chat: Chat,
        emit: Emit,
        test_files: Sequence[str],
    ) -> None:
        self._command, self._seconds, self._shell = command, seconds, shell
        self._view, self._chat, self._emit = view, chat, emit
        self._test_files = test_files

    async def after_run(self, ending: Ending) -> Ending:
        changes = (await self._view.pending()).changes
        if ending.reason != "done" or not changes or not await self._chat.verified():
            return ending
        tests = staged_tests(changes, self._view, self._test_files)
        self._emit(ProofStarted(self._command))
        proof = _NOT_NEEDED if len(tests) == len(changes) else await self._run_on(tests)
        text = "; ".join([proof.text, *await asyncio.to_thread(self._altered, tests)])
        await self._chat.set_proof(Proof(proof.proven, text))
        self._emit(ProofEnded(proof.proven, text))
        return ending

    async def _run_on(self, tests: Sequence[Change]) -> Proof:
        only_tests = ProjectView(self._view.root, self._view.buffers, Stage(tests))
        try:
            checked = await self._shell.check(self._command, self._seconds, only_tests)
        except ToolError as error:
            return Proof(None, f"not proven ({one_line(str(error))})")
        if checked.opened_masks:
            names = one_line(listed([*map(self._view.name_of, checked.opened_masks)], 3))
            return Proof(None, f"not proven (without the change, the tests open masked {names})")
        if (code := checked.done.code) is None:
            return Proof(None, "not proven (without the change, the tests ran out of time)")
        if why := _NO_VERDICT.get(128 - code if code < 0 else code):
            return Proof(None, f"not proven (without the change, the command {why})")
        return Proof(True, "proven") if code else _NOT_NEEDED

    def _altered(self, tests: Sequence[Change]) -> list[str]:
        altered = {self._view.name_of(each.path): each for each in altered_tests(tests)}
        kinds = {
            "removed": [name for name, each in altered.items() if not each.new],
            "changed": [name for name, each in altered.items() if each.new],
        }
        return [
            f"existing tests {kind} in {one_line(listed(names, 3))}"
            for kind, names in kinds.items()
            if names
        ]


def staged_tests(
    changes: Sequence[Change], view: ProjectView, globs: Sequence[str]
) -> list[Change]:
    test_files = GlobList()
    for glob in globs:
        test_files.add(glob)
    return [change for change in changes if test_files.matches(view.name_of(change.path))]


def altered_tests(tests: Sequence[Change]) -> list[Change]:
    """Those that remove or change a test that was there before."""
    return [each for each in tests if each.base and (not each.new or _alters(each))]


def _alters(change: Change) -> bool:
    """Adding tests, and importing what they need, leaves the existing ones as they were."""
    for hunk in hunks(change):
        lost = [line for line in hunk.old.splitlines() if line.strip() and not _IMPORT.match(line)]
        if lost or _DISABLES_A_TEST.search(hunk.new) or not (hunk.old or hunk.new):
            return True
    return False
