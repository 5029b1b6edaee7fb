"""Checks the model's edits with the `verify` command, and whether the tests need those edits."""

import asyncio
import re
from collections.abc import Sequence

from tandem.core.calls.gate import only_reads
from tandem.core.events import Notice, ProofEnded, ProofStarted, VerifyEnded, VerifyStarted
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Ending, Proposal, Stop
from tandem.frozen import Frozen
from tandem.journal.chat import Proof, TestRun
from tandem.sandbox.shell import ChatShell, Checked
from tandem.wording import listed, one_line
from tandem.workspace.folders import path_named
from tandem.workspace.merge.hunks import hunks
from tandem.workspace.search.globs import GlobList
from tandem.workspace.snapshots import Fingerprint, changed_names, fingerprint, still_matches
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView
from tandem_tools.command_output import plain_text
from tandem_tools.contract import Result, ToolError, clip

from ..findings.failures import record_failure
from ..findings.tracking import ChatFindings
from ..prompt.withheld import without_credentials
from ..run.context import RunContext

VERIFY_TRIES = 3
VERIFY_OUTPUT_BYTES = 12_000
_APART = (
    "It runs as it would after Apply: it cannot reach jobs, and has none of what earlier commands "
    "left in the temporary folder, the home folder or git's index. Stop a job that holds its port."
)

_NOT_NEEDED = Proof(False, "passes without the change too")
# A shell's codes for a command that could not start, or was killed: no test has failed then.
_NO_VERDICT = {126: "could not start", 127: "was not found", 137: "was killed", 143: "was killed"}
_IMPORT = re.compile(r"\s*(import|from|use|using|require|#include)\b")
_DISABLES_A_TEST = re.compile(
    r"\b(skip(if)?|xfail|xit|xdescribe)\b|\.only\b|@(Disabled|Ignore)\b|#\[ignore", re.IGNORECASE
)


class Tried(Frozen):
    command: str
    passed: bool
    ending: str
    """Such as `failed with exit code 1`."""
    printed: str
    notes: Sequence[str]


class Verify(Middleware):
    """Runs the `verify` command when the model finishes, and sends the model back if it fails."""

    def __init__(self, context: RunContext, shell: ChatShell, command: str) -> None:
        self._context, self._shell, self._command = context, shell, command
        self._failures, self._has_only_read = 0, True

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        self._has_only_read &= only_reads(call.effects)
        return await proceed()

    async def on_answer(self, answer: str) -> str | None:
        pending = await self._context.view.pending()
        if not pending.changes or pending.conflicts or await self._last_pass_holds():
            return None
        try:
            tried = await try_command(self._context, self._shell, self._command, is_verify=True)
        except ToolError as error:
            raise Stop(
                "unverified", f"{answer}\n\n`{self._command}` could not run. {error}"
            ) from None
        if tried.passed:
            return None
        self._failures += 1
        failed, printed = f"`{self._command}` {tried.ending}", tried.printed
        apart = [_APART] if self._shell.sandboxed else []
        if self._failures >= VERIFY_TRIES:
            await record_failure(self._context, self._command, printed)
            report = "\n\n".join([f"{failed}, {VERIFY_TRIES} times:", clip(printed, 2000), *apart])
            raise Stop("unverified", f"{answer}\n\n{report}")
        output = "\n".join([clip(printed, VERIFY_OUTPUT_BYTES), *tried.notes, *apart])
        return f"[{failed}. Fix the cause, then finish again.]\n{output}"

    async def _last_pass_holds(self) -> bool:
        """A question about verified edits should not cost a run of the tests."""
        chat = self._context.chat
        if not (self._has_only_read and (stamp := await chat.verified())):
            return False
        is_last = await chat.test_run() == TestRun(self._command, stamp, True, True)
        return is_last and await still_matches(self._context.view, stamp)


async def try_command(
    context: RunContext, shell: ChatShell, command: str, *, is_verify: bool
) -> Tried:
    """Run it as the user would after Apply, and record the outcome. Raises `ToolError`."""
    view, chat, emit = context.view, context.chat, context.emit
    await chat.set_verified(None)
    emit(VerifyStarted(command))
    try:
        unseen = await what_a_pass_misses(view, shell, command, sandboxed=shell.sandboxed)
        checked, before, after = await _run(view, shell, command, context.settings.limits.seconds)
    except (ToolError, asyncio.CancelledError) as error:
        emit(VerifyEnded(command, ok=False, output=str(error) or "It was stopped."))
        raise
    done, passed = checked.done, checked.done.code == 0
    printed = without_credentials(context, plain_text(done.output))
    emit(VerifyEnded(command, passed, clip(printed, VERIFY_OUTPUT_BYTES)))
    findings = ChatFindings(chat, emit)
    await findings.close(await findings.ids("verify"))
    stamp, ending = after.serialized(), f"failed with exit code {done.code}"
    if passed:
        ending = "passed"
        for note in done.notes:
            emit(Notice(f"{command}: {note}", "info"))
        if changed := _changed_meanwhile(view, before, after, sandboxed=shell.sandboxed):
            unseen = f"{listed(changed, 5)} changed while `{command}` ran."
        if unseen := unseen or _masks_opened(view, command, checked):
            stamp = ""
            emit(Notice(f"Not verified: {unseen}"))
        elif is_verify:
            await chat.set_verified(stamp)
    await chat.set_test_run(TestRun(command, stamp, passed, is_verify))
    ending = "ran out of time" if done.code is None else ending
    return Tried(command, passed, ending, printed, done.notes)


async def _run(
    view: ProjectView, shell: ChatShell, command: str, seconds: float
) -> tuple[Checked, Fingerprint, Fingerprint]:
    """With the files before and after. It runs again if a job staged files that it missed."""
    while True:
        merges, before = shell.job_merges, await fingerprint(view)
        checked = await shell.check(command, seconds)
        after = await fingerprint(view, before.by_content)
        if shell.job_merges == merges:
            return checked, before, after


async def what_a_pass_misses(
    view: ProjectView, shell: ChatShell, command: str, *, sandboxed: bool
) -> str:
    """Why a pass would say nothing of the user's disk after Apply, if it would not."""
    if sandboxed:
        outside = [each.path for each in view.stage if not view.folders.holds(each.path)]
        if outside and (changes := (await view.pending({*outside})).changes):
            names = listed([view.name_of(each.path) for each in changes], 5)
            return (
                f"`{command}` cannot see edits outside the project: {names}. "
                "Add their folder with `--add-dir`, or to the setting `folders`."
            )
    elif unsaved := await _unsaved_files(view):
        missed = f"could not see the unsaved text in {listed(unsaved, 5)}"
        return f"without a sandbox, `{command}` {missed}."
    elif shell.has_outdated_job:
        return f"without a sandbox, `{command}` can reach a job that runs older code."
    return ""


def _masks_opened(view: ProjectView, command: str, checked: Checked) -> str:
    if not (names := [view.name_of(path) for path in checked.opened_masks]):
        return ""
    return (
        f"`{command}` opened {listed(names, 5)}, which the sandbox masks. "
        "If the model may see such a file, add the allow rule `read(PATH)`."
    )


async def _unsaved_files(view: ProjectView) -> list[str]:
    """Without a sandbox, only edits are written out."""
    opened = (each.path for each in view.buffers if view.folders.holds(each.path))
    layers = await view.read_layers_of(opened)
    return await asyncio.to_thread(
        sorted,
        (
            view.name_of(path)
            for path, now in layers.items()
            if now.state == now.user and now.differs_from_disk() and not view.is_ignored(path)
        ),
    )


def _changed_meanwhile(
    view: ProjectView, before: Fingerprint, after: Fingerprint, *, sandboxed: bool
) -> list[str]:
    if sandboxed:  # what the command wrote is staged, and is part of what passed
        return changed_names(before.users_files, after.users_files)
    # A new file on the real disk is the command's report or build, unless it is open.
    return [
        name
        for name in changed_names(before.files, after.files)
        if name in before.files or view.buffers.get(path_named(view.root, name))
    ]


class Prove(Middleware):
    """Once `verify` has passed, runs it on the staged tests alone, to see if they need the rest."""

    def __init__(self, context: RunContext, shell: ChatShell, command: str) -> None:
        self._command, self._seconds, self._shell = command, context.settings.limits.seconds, shell
        self._view, self._chat, self._emit = context.view, context.chat, context.emit
        self._test_files = context.settings.test_files

    async def after_run(self, ending: Ending) -> Ending:
        changes = (await self._view.pending()).changes
        if ending.reason != "done" or not changes or not await self._chat.verified():
            return ending
        if (await self._chat.proof()).proven is not None:  # `verify` has not run since
            return ending
        tests = staged_tests(changes, self._view, self._test_files)
        self._emit(ProofStarted(self._command))
        proof = _NOT_NEEDED if len(tests) == len(changes) else await self._run_on(tests)
        text = "; ".join([proof.text, *await asyncio.to_thread(self._altered, tests)])
        await self._chat.set_proof(Proof(proof.proven, text))
        self._emit(ProofEnded(proof.proven, text))
        return ending

    async def _run_on(self, tests: Sequence[Change]) -> Proof:
        only_tests = self._view.with_stage(Stage(tests))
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
