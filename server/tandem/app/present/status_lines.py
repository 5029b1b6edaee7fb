"""How a run and its stage are put into words, the same in every front end."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from pathlib import Path

from tandem.core import events
from tandem.core.messages import Usage
from tandem.frozen import Frozen
from tandem.journal.chat import Proof
from tandem.wording import counted, listed, one_line, single_spaced
from tandem.workspace.merge.git_patch import line_counts
from tandem.workspace.merge.moves import plain_moves
from tandem.workspace.stage import Change

from ..chat_state import Todo
from ..events import ApprovalRequested, Found, StageChanged

TEST_AGAIN, KEEP_AS_VERIFY = "Run the tests again", "Always verify with these tests"
_DEPENDENCIES = re.compile(
    r"(^|/)(package(-lock)?\.json|pnpm-lock\.yaml|requirements[\w.-]*\.txt|go\.sum|\w+\.lockb?)$"
)
_ACTIVITIES: dict[type[events.Event], str] = {
    events.ProofStarted: "Running the tests without the change",
    events.Compacting: "Summarizing the chat",
    events.Paused: "Paused",
    ApprovalRequested: "Waiting for your approval",
}


def brief(text: str, width: int = 100) -> str:
    """For progress lines. An approval never uses this, since it must not cut."""
    line = one_line(single_spaced(text[: width * 4]))
    return line if len(line) <= width else line[: width - 1] + "…"


def finding_line(found: Found) -> str:
    """As compilers write it, for a quickfix list."""
    return one_line(f"{found.path}:{found.line}: {found.severity}: {single_spaced(found.message)}")


def failure_line(output: str, width: int) -> str:
    """The part of a failed call's output that says why. A command's is at its end."""
    lines = output.strip().splitlines()
    ends_in_status = len(lines) > 1 and lines[-1].startswith("[")
    return brief(" ".join(lines[-2:]) if ends_in_status else output, width)


def activity(event: events.Event) -> str | None:
    """What the run is doing now, if this event changes that."""
    match event:
        case events.StepStarted():
            doing = f"Thinking (step {event.step})"
        case events.ToolStarted():
            doing = brief(f"{event.tool} {event.title}", 70)
        case events.Retrying():
            doing = brief(f"Retrying in {event.seconds:g} s: {event.error}")
        case events.ModelSwitched():
            doing = brief(f"Falling back to {event.model}: {event.why}", 300)
        case events.VerifyStarted():
            doing = brief(f"Verifying with {event.command}", 70)
        case events.AttemptEnded():
            doing = brief(f"Attempt {attempt_line(event.result)}")
        case events.Asked(wait=True):
            doing = brief(f"Waiting for your answer: {event.text}")
        case _ if type(event) in _ACTIVITIES:
            doing = _ACTIVITIES[type(event)]
        case _:
            return None
    if event.of_attempt:
        return f"attempt {event.of_attempt}: {doing}"
    return f"↳ {doing}" if event.parent else doing


def conflict_in(names: Sequence[str]) -> str:
    return one_line(f"Conflict: the same lines have changed in {listed(names, 5)}.")


def not_applied(conflicts: Sequence[str]) -> str:
    return f"{conflict_in(conflicts)} Nothing was applied."


def ending_facts(ended: events.RunEnded) -> str:
    facts = ["interrupted" if ended.interrupted else ended.reason.replace("_", " ")]
    if ended.attempts:
        facts.insert(0, f"attempt {ended.attempts[0].attempt} is the best")
    if ended.changed:
        files = counted(len(ended.changed), "file")
        facts.append(f"{files} {'applied' if ended.applied else 'changed'}")
        facts.append(verification_label(ended.verified, ended.proof, ended.checked))
    if ended.applied_by_commands:
        facts.append(f"{counted(len(ended.applied_by_commands), 'file')} applied by commands")
    return " · ".join([*facts, spending(ended.usage)])


def numbered_options(options: Sequence[str]) -> str:
    return "\n".join(f"{number}. {option}" for number, option in enumerate(options, 1))


def todo_progress(todos: Sequence[Todo]) -> str:
    done = sum(todo.status == "completed" for todo in todos)
    now = next((todo.content for todo in todos if todo.status == "in_progress"), "")
    return brief(f"{done}/{len(todos)} {now}", 50) if todos else ""


def spending(usage: Usage) -> str:
    share = usage.cached_tokens / max(usage.input_tokens, 1)
    cached = f" ({share:.0%} cached)" if share else ""
    cost = "" if usage.cost is None else f", ${usage.cost:.4f}"
    return f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out{cost}"


def change_summary(changes: Sequence[Change], name_of: Callable[[Path], str]) -> str:
    """Such as `a.py, b.py → c.py (+3 -1)`."""
    sources = plain_moves(changes)
    moved_away = {source.path for source in sources.values()}
    names, counts = list[str](), list[tuple[int, int]]()
    for change in (change for change in changes if change.path not in moved_away):
        source = sources.get(change.path)
        names.append((f"{name_of(source.path)} → " if source else "") + name_of(change.path))
        counts.append(line_counts(replace(change, base=source.base) if source else change))
    added, removed = (sum(count[side] for count in counts) for side in (0, 1))
    return f"{one_line(listed(names, 3))} (+{added} -{removed})"


def review_question(
    ended: events.RunEnded, summary: str, verdict: str, apply_command: str, *, quote: bool
) -> str:
    answer = f". “{brief(ended.text, 80)}”" if quote else "."
    ending = answer if ended.reason == "done" else f", unfinished ({ended.reason})."
    question = f"Tandem changed {summary}: {verdict}{ending}"
    if ended.attempts:
        question += f" It is the best of {len(ended.attempts)} attempts."
    return f"{question} {review_caveats(ended, apply_command)}".rstrip()


def review_caveats(ended: events.RunEnded, apply_command: str) -> str:
    """What an Apply would not bring, and what a Discard would not take back."""
    parts = [left_out(ended.chat, ended.ignored, apply_command)]
    if any(_DEPENDENCIES.search(name) for name in ended.changed):
        parts.append("Dependencies may need installing once this is applied.")
    if ended.applied_by_commands:
        names = one_line(listed(ended.applied_by_commands, 5))
        parts.append(f"The edits to {names} are applied: a command left them on disk.")
    if ended.unstaged:
        names = one_line(listed(ended.unstaged, 5))
        parts.append(f"Commands have already changed {names} on disk.")
        if apply_command:  # else the front end has a button for it
            undo = f"tandem undo {ended.chat} {shlex.quote(ended.unstaged[0])}"
            parts.append(f"To take one back, run `{one_line(undo)}`.")
    return " ".join(filter(None, parts))


def left_out(chat: str, ignored: Sequence[str], apply_command: str) -> str:
    if not ignored:
        return ""
    command = f"{apply_command.format(chat=chat)} {shlex.quote(ignored[0])}"
    how = f"To take one, run `{command}`." if apply_command else "Each can be applied by itself."
    return one_line(
        f"Apply leaves out the ignored files that commands changed: {listed(ignored, 5)}. {how}"
    )


def apply_with(packages: Sequence[str]) -> str:
    """The review's choice that takes them too."""
    return one_line(f"Apply with {listed(packages, 2)}")


def verification_label(verified: bool | None, proof: str = "", checked: str | None = None) -> str:
    if checked and verified is None:
        return one_line(f"`{checked}` passed")
    label = {True: "verified", False: "FAILED verification", None: "not verified"}[verified]
    return f"{label}, {proof}" if verified and proof else label


def attempt_line(result: events.AttemptResult) -> str:
    """Such as `2 (openai/gpt-5): verified, proven · a.py`."""
    outcome = result.reason.replace("_", " ")
    if result.changed and result.reason in ("done", "unverified"):
        outcome = verification_label(result.verified, result.proof)
    files = listed(result.changed, 3) if result.changed else "no change"
    return one_line(f"{result.attempt} ({result.model}): {outcome} · {files}")


class StageStatus(Frozen):
    added: tuple[Path, ...] = field(default=(), kw_only=True)
    """The chat's folders beside the project."""
    files: dict[Path, str] = field(default_factory=dict[Path, str])
    """What is staged, with each file's name in the project."""
    summary: str = ""
    """Such as `a.py, b.py (+3 -1)`."""
    verified: bool | None = None
    undoable: dict[Path, str] = field(default_factory=dict[Path, str])
    """The files that `undo` would change."""
    fingerprint: str = ""
    proof: Proof = field(default_factory=Proof)
    ignored: tuple[str, ...] = ()
    """The ignored files that `verify` saw as commands left them, and that Apply leaves out."""
    packages: tuple[str, ...] = field(default=(), kw_only=True)
    reversible: tuple[int, ...] = ()
    applied_attempts: tuple[tuple[int, int], ...] = ()
    missing: tuple[tuple[int, str], ...] = ()
    checked: str | None = None
    can_verify: bool = False
    """As in `StageChanged`."""

    @property
    def short_verdict(self) -> str:
        """Such as `verified, proven`."""
        label = verification_label(self.verified, self.proof.text, self.checked)
        return f"{label}, with ignored files" if self.ignored else label

    @property
    def verdict(self) -> str:
        """The same, with the names of those ignored files."""
        names = f" ({one_line(listed(self.ignored, 3))})" if self.ignored else ""
        return self.short_verdict + names

    def as_event(self) -> StageChanged:
        staged, undoable = tuple(sorted(self.files.values())), tuple(self.undoable.values())
        proof = self.proof if self.verified else Proof()
        return StageChanged(
            staged,
            self.verified,
            undoable,
            self.reversible,
            proof.proven,
            proof.text,
            self.verdict,
            self.applied_attempts,
            self.packages,
            self.missing,
            self.checked,
            self.can_verify,
        )
