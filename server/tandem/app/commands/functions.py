"""What each command of the table does. The type of its second argument says what it takes.

The docstrings of commands and of their arguments go into the reference.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tandem.core.events import Compacted
from tandem.errors import ConfigError, Refused
from tandem.frozen import Frozen
from tandem.policy.stores import StoredError
from tandem.wording import counted, one_line
from tandem.workspace.merge.git_patch import patch
from tandem_tools.contract import clip

from ..events import ApprovalRequested, Decided, Requested
from ..findings.actions import open_findings, start_fix, start_review
from ..frontend import Resolution
from ..present.status_lines import brief, finding_line
from ..session import ChatSession

T = TypeVar("T")


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def checked(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, e['loc'])) or 'argument'}: {e['msg']}" for e in error.errors()
            )
            raise ConfigError("; ".join(problems)) from None

    def located(self, locate: Callable[[str], str]) -> Self:
        """With each file's name as the chat knows it. Front ends name files in their own ways."""
        if path := getattr(self, "path", None):
            return self.model_copy(update={"path": locate(path)})
        if paths := getattr(self, "paths", None):
            return self.model_copy(update={"paths": [*map(locate, paths)]})
        return self


class ChatArgs(Arguments):
    chat: str | None = None


class TextArgs(Arguments):
    text: str = ""
    chat: str | None = None


class AnswerArgs(TextArgs):
    question: str | None = None


class ProceedArgs(TextArgs):
    wait: bool = False
    """Return the `run_ended` event, once the edits are settled."""


class ResumeArgs(ChatArgs):
    wait: bool = False
    """Return the `run_ended` event, once the edits are settled."""


class JobArgs(Arguments):
    job: str | None = None
    """By default, the latest that is running."""
    chat: str | None = None


class RequestArgs(ChatArgs):
    request: str | None = None
    """Needed if several are waiting, and to answer a review."""


class ApprovalArgs(RequestArgs):
    choice: str | None = None


class DenialArgs(RequestArgs):
    text: str = ""
    """What the model should do instead."""


class DiffArgs(ChatArgs):
    paths: list[str] | None = None


class DecisionArgs(ChatArgs):
    wait: bool = True
    """If false, return `{chat}` at once."""


class ReviewArgs(DecisionArgs):
    paths: list[str] | None = None
    """Relative to the project, absolute, or URIs."""
    hunk: str | None = None
    """An id from `tandem/changes`."""


class ApplyArgs(ReviewArgs):
    packages: bool = False
    """Take the packages that commands installed too."""


class VerifyArgs(DecisionArgs):
    keep: bool = False
    """Make the tests that last passed the project's `verify`, if they pass again."""


class CodeReviewArgs(Arguments):
    base: str | None = None
    """Review all that has changed since the branch forked off this one."""
    chat: str | None = None
    wait: bool = False


class FindingArgs(ChatArgs):
    finding: int | None = None
    """By default, all that are open."""


class FixArgs(FindingArgs):
    wait: bool = False


class CommentArgs(ChatArgs):
    path: str
    line: int | None = Field(default=None, ge=0)
    """Counted from 0."""
    line_number: int | None = Field(default=None, ge=1)
    """In place of `line`, as people count."""
    text: str


class ResolveArgs(DecisionArgs):
    path: str
    choice: Resolution
    hunk: str | None = None
    """One of `conflicting_hunks`. The file's other edits and conflicts then stay staged."""


class RestoreArgs(DecisionArgs):
    decision: int | None = None
    """By default, the latest."""


class UndoArgs(RestoreArgs):
    paths: list[str] | None = None
    stage: bool = False
    """Stage the undo for review, as one that meets a conflict needs."""


class ExportArgs(ChatArgs):
    path: str | None = None
    """By default `tandem-ID.md`, in the project."""


class RewindArgs(ChatArgs):
    run: int
    step: int | None = None


class Outcome(Frozen):
    result: Any
    """For a program, as JSON."""
    text: str = ""
    """For the user, unless the chat's events say it."""
    ok: bool = True
    is_verbatim: bool = False
    """The text is a patch or a program's output."""
    started: bool = False
    """A run has started in this process."""


# The run


async def status(chat: ChatSession, args: ChatArgs) -> Outcome:
    """Returns `{chat, state, doing, reason, staged, verified, verdict, plan, requests}`."""
    stage = await chat.refresh() if chat.state == "idle" else chat.stage
    doing = None if chat.state == "idle" else chat.log.state.activity
    reason = chat.ended and chat.ended.reason
    approvals = _approvals(chat)
    facts = [f"chat {chat.id}", doing or reason or "idle"]
    if stage.files:
        facts.append(f"staged: {stage.summary}, {stage.verdict}")
    facts += [f"job {j.job}: {brief(j.command, 40)}" for j in chat.jobs if j.running]
    facts += [f"request {each.request}: {each.message}" for each in approvals]
    result = {
        "chat": chat.id,
        "state": chat.state,
        "doing": doing,
        "reason": reason,
        "staged": sorted(stage.files.values()),
        "verified": stage.verified,
        "verdict": stage.verdict,
        "plan": await chat.has_plan(),
        "requests": [
            {key: value for key, value in each.to_json().items() if key != "type"}
            for each in approvals
        ],
    }
    return Outcome(result, " · ".join(facts))


async def steer(chat: ChatSession, args: TextArgs) -> Outcome:
    await chat.steer(args.text)
    late = "No run is going, so the chat's next one will be told."
    return Outcome({"chat": chat.id}, late if chat.state == "idle" else "")


async def unqueue(chat: ChatSession, args: TextArgs) -> Outcome:
    text = await chat.unqueue(args.text)
    return Outcome({"chat": chat.id, "text": text}, f"Taken back: {brief(text)}")


async def answer(chat: ChatSession, args: AnswerArgs) -> Outcome:
    """A question whose event has `wait: false` can still be answered after its run."""
    await chat.answer(args.text, args.question)
    late = "The run has ended, so the chat's next one gets your answer."
    return Outcome({"chat": chat.id}, late if chat.state == "idle" else "")


async def approve(chat: ChatSession, args: ApprovalArgs) -> Outcome:
    _, request = find_request([chat], args)
    chat.settle(request.request, args.choice or request.choices[1])
    return Outcome({"chat": chat.id})


async def deny(chat: ChatSession, args: DenialArgs) -> Outcome:
    _, request = find_request([chat], args)
    choice = request.choices[0] if isinstance(request, ApprovalRequested) else None
    chat.settle(request.request, choice, args.text)
    return Outcome({"chat": chat.id})


async def pause(chat: ChatSession, args: ChatArgs) -> Outcome:
    chat.pause()
    return Outcome({"chat": chat.id})


async def resume(chat: ChatSession, args: ResumeArgs) -> Outcome:
    """The run keeps its model, reasoning and limits, and its mode unless the settings now have a
    stricter one. A call that was cut short is not run again: the model is told that its outcome is
    unknown.
    """
    return Outcome({"chat": chat.id}, started=await chat.resume(chat.frontend.request("")))


async def cancel(chat: ChatSession, args: ChatArgs) -> Outcome:
    text = "No run is going." if chat.state == "idle" and not chat.works_aside else ""
    chat.cancel()
    return Outcome({"chat": chat.id}, text)


async def proceed(chat: ChatSession, args: ProceedArgs) -> Outcome:
    """It runs in your usual mode. If that cannot write, `plan` becomes `auto` and `read` becomes
    `ask`.
    """
    if await chat.has_plan():
        chat.frontend.leave_plan_mode()
    await chat.carry_out_plan(chat.frontend.request(args.text))
    return Outcome({"chat": chat.id}, started=True)


def find_request(chats: Sequence[ChatSession], args: RequestArgs) -> tuple[ChatSession, Requested]:
    """A review is answered only by its id, so that a bare yes never applies anything."""
    if args.request is None:
        found = [(chat, request) for chat in chats for request in _approvals(chat)]
    else:
        found = [(c, each) for c in chats for each in c.requests if each.request == args.request]
    if len(found) > 1:
        ids = ", ".join(request.request for _, request in found)
        raise Refused(f"Several requests are waiting, so name one: {ids}.")
    if not found:
        raise Refused(
            "That request is no longer waiting." if args.request else "No request is waiting."
        )
    return found[0]


def _approvals(chat: ChatSession) -> list[Requested]:
    return [request for request in chat.requests if isinstance(request, ApprovalRequested)]


# Saved rules


class SavedRules(Frozen):
    root: str
    rules: list[str]


async def rules(chat: ChatSession, args: ChatArgs) -> Outcome:
    texts = await _stored(chat.saved_rules.texts)
    lines = [f"{number}  {one_line(text)}" for number, text in enumerate(texts, 1)]
    text = "\n".join(lines) or "`Always allow` has saved no rule for this project."
    return Outcome(asdict(SavedRules(str(chat.root), texts)), text, is_verbatim=bool(lines))


async def revoke(chat: ChatSession, args: TextArgs) -> Outcome:
    texts = await _stored(chat.saved_rules.texts)
    known = {str(number): text for number, text in enumerate(texts, 1)} | {t: t for t in texts}
    if (rule := known.get(args.text.strip())) is None:
        raise Refused(f"There is no saved rule `{brief(args.text)}`. `rules` lists them.")
    await _stored(lambda: chat.saved_rules.remove(rule))
    return Outcome({"rule": rule}, f"Withdrew the rule {one_line(rule)}.")


async def _stored(use: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(use)
    except StoredError as error:
        raise Refused(str(error)) from error


# The model's window


async def compact(chat: ChatSession, args: TextArgs) -> Outcome:
    """The text says what the summary should attend to. If the model writes none, nothing changes.

    Beside the summary these stay as they are: the prompt, the answer before it, up to 24 KB of your
    own words, up to 80 KB of loaded skills, the changed files' names, the open to-dos and the
    running jobs. The model can find the rest with Recall.
    """
    await chat.compact(args.text)
    compacted = next(each for each in reversed(chat.log.events) if isinstance(each, Compacted))
    sizes = {"before": compacted.before, "after": compacted.after}
    return Outcome({"chat": chat.id, **sizes, "summary": compacted.summary})


async def context(chat: ChatSession, args: ChatArgs) -> Outcome:
    use = await chat.context_use()
    return Outcome({"chat": chat.id, **asdict(use)}, use.text, is_verbatim=True)


# The chat itself


async def rename(chat: ChatSession, args: TextArgs) -> Outcome:
    await chat.rename(args.text)
    return Outcome({"chat": chat.id, "title": chat.title}, f"This chat is now “{chat.title}”.")


async def export(chat: ChatSession, args: ExportArgs) -> Outcome:
    from ..present.markdown import MarkdownPage

    text = MarkdownPage().draw(await chat.read_state())
    path = chat.root / (args.path or f"tandem-{chat.id}.md")
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise Refused(f"{path} was not written: {error.strerror}.") from error
    return Outcome({"chat": chat.id, "path": str(path)}, f"Wrote {path}")


# Background jobs


class JobOutput(Frozen):
    chat: str
    job: str
    text: str


async def jobs(chat: ChatSession, args: ChatArgs) -> Outcome:
    """Returns `[{job, command, running, code, urls}]`."""
    lines = [
        f"{each.job}  {'running' if each.running else 'ended'}  {brief(each.command)}"
        + "".join(f"  {url}" for url in each.urls)
        for each in chat.jobs
    ]
    text = "\n".join(lines) or "This chat has no jobs."
    return Outcome([*map(asdict, chat.jobs)], text, is_verbatim=bool(lines))


async def output(chat: ChatSession, args: JobArgs) -> Outcome:
    """Returns `{chat, job, text}`, with 200 KB at most of the head and tail. It is kept when the
    job ends.
    """
    job = args.job or _latest_job(chat)
    text = await chat.job_output(job)
    result = asdict(JobOutput(chat.id, job, text))
    return Outcome(result, text or "It has printed nothing.", is_verbatim=bool(text))


async def stop(chat: ChatSession, args: JobArgs) -> Outcome:
    job = args.job or _latest_job(chat)
    await chat.stop_job(job)
    return Outcome({"chat": chat.id, "job": job})


def _latest_job(chat: ChatSession) -> str:
    running = [each.job for each in chat.jobs if each.running]
    if not running:
        raise Refused("No job is running.")
    return running[-1]


# Findings and comments


async def review(chat: ChatSession, args: CodeReviewArgs) -> Outcome:
    """With a base, it reviews all since the branch forked off that, committed or not. The model
    gets a fresh context and mode `read`. It takes 2,000 files at most, and is told to look up what
    does not fit in 128 KB of diff.

    On the command line it prints findings as `PATH:LINE: SEVERITY: MESSAGE`, and exits with 0 if it
    found faults too.
    """
    await start_review(chat, args.base)
    return Outcome({"chat": chat.id}, started=True)


async def findings(chat: ChatSession, args: ChatArgs) -> Outcome:
    """A finding comes from a reviewer, or from the output of a `verify` that failed. It goes while
    its line is changed, when a fix for it alone is applied, or when the next review or `verify`
    replaces it.
    """
    found = await open_findings(chat)
    text = "\n".join(f"{finding_line(each.event())} [{each.id}]" for each in found)
    result = [*map(asdict, found)]
    return Outcome(result, text or "This chat has no open finding.", is_verbatim=bool(text))


async def fix(chat: ChatSession, args: FixArgs) -> Outcome:
    await start_fix(chat, args.finding)
    return Outcome({"chat": chat.id}, started=True)


async def dismiss(chat: ChatSession, args: FindingArgs) -> Outcome:
    ids = [each.id for each in await open_findings(chat, args.finding)]
    await chat.findings.close(ids if args.finding else await chat.findings.ids())
    return Outcome({"chat": chat.id, "ids": ids}, f"Dismissed {counted(len(ids), 'finding')}.")


async def comment(chat: ChatSession, args: CommentArgs) -> Outcome:
    if (args.line is None) == (args.line_number is None):
        raise ConfigError("line: give either this or `line_number`")
    line = args.line_number - 1 if args.line_number else args.line or 0
    await chat.comment(args.path, line, args.text)
    return Outcome({"chat": chat.id}, "The comment goes with the chat's next prompt.")


# Staged edits


async def diff(chat: ChatSession, args: DiffArgs) -> Outcome:
    pending = await chat.edits.pending(args.paths)
    text = patch(pending.changes, chat.root).decode(errors="replace")
    result = {"chat": chat.id, "patch": text}
    return Outcome(result, text or "Nothing is staged.", is_verbatim=bool(text))


async def apply(chat: ChatSession, args: ApplyArgs) -> Outcome:
    """They are merged with your own. A file keeps its mode, owner, extended attributes, ACLs and
    hard links. A move is one change, which either of its paths names.

    Nothing changes if you changed the same lines, if a file is read-only, or if a file to be
    deleted has unsaved typing. Ignored files are taken only by name, 10,000 files and 200 MB at
    most. `--packages` takes those that commands installed. Past half of that limit their new files
    are only copied, and an undo leaves them.

    Like `discard`, `resolve`, `undo` and `restore`, it is refused during a run, and returns `{chat,
    ok, applied, changed, conflicts, refused, unsaved, text, decision}`.
    """
    if args.packages and (args.paths or args.hunk):
        raise ConfigError("packages: goes with all the edits, so name no file")
    if args.packages:
        return _decided(chat, await chat.apply_with_packages())
    return _decided(chat, await chat.apply(args.paths, args.hunk))


async def verify(chat: ChatSession, args: VerifyArgs) -> Outcome:
    """No model is called. If it fails, the exit code is 3, and the model gets the output with your
    next prompt.
    """
    tried = await chat.verify(keep=args.keep)
    output = clip(tried.printed, 4000)
    result = {"chat": chat.id, "command": tried.command, "ok": tried.passed, "output": output}
    return Outcome(result | {"verified": chat.stage.verified}, ok=tried.passed)


async def swap(chat: ChatSession, args: ChatArgs) -> Outcome:
    return _decided(chat, await chat.swap())


async def discard(chat: ChatSession, args: ReviewArgs) -> Outcome:
    return _decided(chat, await chat.discard(args.paths, args.hunk))


async def resolve(chat: ChatSession, args: ResolveArgs) -> Outcome:
    """`restore` takes back `mine`, and `undo` the other two."""
    return _decided(chat, await chat.resolve(args.path, args.choice, args.hunk))


async def undo(chat: ChatSession, args: UndoArgs) -> Outcome:
    """Your later changes stay. Repeat it to reach the run before. A folder stands for all that was
    applied in it. What a command wrote outside the sandbox is taken back only by name.

    It takes back every file that it can, names the others, and then exits with 1. `--stage` lets
    you settle those as conflicts.
    """
    return _decided(chat, await chat.undo(args.paths, args.decision, stage=args.stage))


async def restore(chat: ChatSession, args: RestoreArgs) -> Outcome:
    """Repeat it to reach earlier ones. An edit whose lines you have changed since comes back as a
    conflict.
    """
    return _decided(chat, await chat.restore(args.decision))


async def rewind(chat: ChatSession, args: RewindArgs) -> Outcome:
    """The new chat has the history, to-dos and staged edits of that moment. Later applies are
    staged in reverse. Ignored files stay as they are now, and the sandbox's git index is not
    carried over. Runs that were recorded in format 1 of the journal cannot be reached.

    Returns `{chat, reverted, not_undone, text}`. `not_undone` names the model's later calls that
    reached beyond the stage, but not hooks, `verify` or the calls of attempts that lost.
    """
    rewound = await chat.rewind(args.run, args.step)
    return Outcome(asdict(rewound), rewound.text)


def _decided(chat: ChatSession, decided: Decided) -> Outcome:
    result = {
        "chat": chat.id,
        "ok": decided.ok,
        "applied": decided.action == "apply" and decided.ok and bool(decided.files),
        "changed": decided.files,
        "conflicts": decided.conflicts,
        "refused": decided.refused,
        "unsaved": decided.unsaved,
        "text": decided.text,
        "decision": decided.decision,
    }
    return Outcome(result, ok=decided.ok)
