"""Where a run starts from: a new chat, the chat's history, or a digest of it."""

import asyncio
import hashlib
from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial
from pathlib import Path

from tandem.core.history.compaction import words_that_fit
from tandem.core.history.read_ledger import ReadLedger
from tandem.core.messages import Message, System, User
from tandem.core.run_lifecycle import Opening
from tandem.journal import messages as journal
from tandem.journal.chat import PastRun
from tandem.journal.findings import Findings
from tandem.wording import counted, listed, one_line, well_formed
from tandem.workspace.merge.diff import matching_blocks
from tandem.workspace.merge.git_patch import patch
from tandem.workspace.search.safe_git import git, repository_of, status
from tandem.workspace.view import ProjectView
from tandem_tools.contract import clip

from ..jobs import ChatJobs
from ..middleware.files import FolderInstructions
from ..present.status_lines import brief
from ..run.context import RunContext
from .outline import file_list, outline
from .system import (
    MayRead,
    describe_focus,
    ground_rules,
    instruction_bytes,
    instruction_texts,
    listing,
    system_prompt,
)
from .withheld import (
    REMOVED,
    AnyDenied,
    denial_check,
    empty_older_output,
    instruction_sources,
    only_own_words,
    without_credentials,
    without_denied,
)

NOTICES_BYTES = 8_000
_REPLACED = "[Your system prompt has changed. This replaces it:]\n{}\n[End of the system prompt.]"

MOST_FILES = 15
GIT_SECONDS = 1.0
_NAME_CHARACTERS = 150

RUNS = 10
LATEST_BYTES = 40_000
"""For the last answer, which a follow-up most likely refers to."""
OLDER_BYTES = 500
WORDS_BYTES = 16_000
DIFF_BYTES = 8_000


class Whereabouts:
    """When and where the user is: the date, their folder, the branch and a short status.

    It asks git at once, in threads, so that git works while the run is put together.
    """

    def __init__(self, root: Path, folder: Path | None, *, opens_chat: bool) -> None:
        in_thread = partial(asyncio.get_running_loop().run_in_executor, None)
        self._root = root = root.resolve()
        self._top = repository_of(root)
        self._ask_for_status = lambda: in_thread(status, root, GIT_SECONDS)
        self._status = self._ask_for_status() if opens_chat and self._top else None
        self._line = in_thread(_line, root, self._top, folder)

    async def line(self) -> str:
        return await self._line

    async def news(self, messages: Sequence[Message], may_read: MayRead) -> list[str]:
        """The line and git's status, unless `messages` have told the model that line already."""
        if (line := await self._line) == _last_line(messages):
            return []
        if self._top and (changes := await (self._status or self._ask_for_status())) is not None:
            return [line, _short_status(changes, self._root, self._top, may_read)]
        return [line]


async def open_run(
    context: RunContext,
    runs: Sequence[PastRun],
    orientation: Whereabouts,
    folders: FolderInstructions,
    queued: Sequence[User],
    format_rule: str,
    *,
    is_brief: bool,
) -> Opening:
    chat, view, may_read = context.chat, context.view, context.policy.may_read
    request, settings = context.request, context.settings
    finished = bool(runs) and runs[-1].done
    sealed = finished and settings.history == "digest"
    recorded = await journal.history(chat) if runs and not sealed else []

    system = await _system_message(context, is_brief)
    await asyncio.to_thread(empty_older_output, context)
    any_denied = denial_check(context)
    messages = [*without_denied(recorded, any_denied, system)] or [system]
    quoted = {name for m in messages if not isinstance(m, System) for name in m.sources}
    secrets = [name for name in quoted if context.policy.is_secret(Path(name))]
    ledger = await asyncio.to_thread(ReadLedger, matching_blocks, messages)

    news, new_system = await orientation.news(messages, may_read), _is_new(system, messages)
    tests_are_unknown = not settings.verify
    project = await asyncio.to_thread(outline, view.root, may_read, with_tests=tests_are_unknown)
    if is_brief and not recorded:
        project = await file_list(view) or project
    elif context.backend and _has_masked_env(context):
        project += "\n[Its .env is masked. A command that needs it must name it in `use`.]"
    parts = [
        *news,
        "" if recorded else project,
        _REPLACED.format(system.text) if new_system else "",
    ]
    queued = [only_own_words(each) if any_denied(each.sources) else each for each in queued]
    focus = request.focus
    sources = {str(focus.path)} if focus and focus.path and may_read(focus.path) else set[str]()
    sources.update(name for each in queued for name in each.sources)
    if sealed:
        earlier = await digest(context, runs, any_denied)
        parts.append(earlier.text)
        sources.update(earlier.sources)
    about_findings = await _about_findings(context, messages)
    near = folders.for_paths(filter(None, [request.folder, focus and focus.path]), messages)
    sources.update(about_findings.sources, near.sources if near else ())
    sources.update(system.sources if new_system else ())
    parts += [
        about_findings.text,
        near.text if near else "",
        _queued_text(queued),
        "" if request.review else ground_rules(settings, runs[-1].mode if runs else None),
        format_rule,
        describe_focus(focus, view, may_read),
    ]
    return Opening(
        messages,
        on_record=messages == recorded,
        ledger=ledger,
        context=User(
            "\n\n".join(filter(None, parts)),
            said=tuple(words for each in queued for words in each.said),
            images=tuple(request.images),
            sources=tuple(sources),
            whereabouts=news[0] if news else "",
            system_digest=_digest_of(system) if new_system else "",
        ),
        secrets_read=tuple(name for name in secrets if not any_denied([name])),
        system=system,
        reminder=f"{await orientation.line()}\n\n{project}",
        follows_up=finished,
    )


def _has_masked_env(context: RunContext) -> bool:
    """Without it a program may fall back to other settings, and succeed on the wrong database."""
    file = context.view.root / ".env"
    return file.is_file() and context.policy.judge_use(file).decision == "ask"


async def _about_findings(context: RunContext, messages: Sequence[Message]) -> User:
    change = context.request.review
    if not (change or await Findings(context.chat).open()):
        return User("")
    from ..findings.reviewer import open_findings, review_task

    return await (review_task(context, change) if change else open_findings(context, messages))


def _queued_text(queued: Sequence[User]) -> str:
    """Tandem's own notices may be cut, but the user's words never are."""
    notices = "\n".join(each.text for each in queued if not each.said)
    users = [each.text for each in queued if each.said]
    return "\n".join([clip(notices, NOTICES_BYTES), *users]).strip()


async def _system_message(context: RunContext, is_brief: bool) -> System:
    catalog, root = context.catalog, context.view.root
    room = instruction_bytes(context.settings.context_window)
    instructions = instruction_texts(catalog.instructions.general, root, room, context.warn)
    instructions += [
        f"# What the MCP server {name!r} says about its tools\n{text}"
        for name, text in context.resources.mcp.instructions.items()
    ]
    skills = listing(catalog.skills, "skills", context.warn)
    text = system_prompt(
        context.view.folders, instructions, await context.chat.memory(), skills, is_brief=is_brief
    )
    quoted = [*catalog.instructions.general, *catalog.skills.values()]
    sources = instruction_sources(context, (each.path for each in quoted))
    return System(well_formed(without_credentials(context, text)), sources)


def _is_new(system: System, messages: Sequence[Message]) -> bool:
    """A changed system prompt goes with the user's, so that the request still extends the last."""
    told = [m.system_digest for m in messages if isinstance(m, User) and m.system_digest]
    return told[-1] != _digest_of(system) if told else messages[0].text != system.text


def _digest_of(system: System) -> str:
    return hashlib.sha256(system.text.encode()).hexdigest()


def _line(root: Path, top: Path | None, folder: Path | None) -> str:
    facts = [f"[Today is {date.today():%A, %Y-%m-%d}."]
    if folder and root in folder.parents:
        name = _shown(folder.relative_to(root).as_posix())
        facts.append(
            f"The user is in the folder {name}, so look there first for files that they name. "
            "Tools still take paths from the project's root."
        )
    elif folder == root:  # else a folder that an earlier prompt named would seem to hold
        facts.append("The user is in the project's root.")
    branch = git(root, "branch", "--show-current", seconds=GIT_SECONDS) if top else None
    if branch is not None:
        facts.append(f"Git branch: {_shown(branch.strip()) or 'none, HEAD is detached'}.")
    return " ".join(facts) + "]"


def _last_line(messages: Sequence[Message]) -> str | None:
    lines = (message.whereabouts for message in reversed(messages) if isinstance(message, User))
    return next(filter(None, lines), None)


def _short_status(changes: list[tuple[str, str]], root: Path, top: Path, may_read: MayRead) -> str:
    if not changes:
        return "[Git status: clean.]"
    first = [each for each in changes[:MOST_FILES] if (top / each[1]).is_relative_to(root)]
    lines = [
        f"{code} {_shown((top / name).relative_to(root).as_posix())}{'/' * name.endswith('/')}"
        for code, name in first
        if may_read(top / name)
    ]
    if private := len(first) - len(lines):
        lines.append(f"{counted(private, 'private file')}, not to be committed")
    if more := len(changes) - len(first):
        lines.append(f"and {more:,} more")
    return "\n".join(["[Git status, on the user's disk:]", *lines])


def _shown(name: str) -> str:
    return one_line(name[:_NAME_CHARACTERS])


async def digest(context: RunContext, runs: Sequence[PastRun], any_denied: AnyDenied) -> User:
    """The digest that stands for a chat's finished runs with `history = "digest"`. It is
    bounded.

    `runs` are the chat's latest.
    """
    view, said = context.view, await journal.users_words(context.chat)
    sources: list[str] = []
    lines = ["[The latest of this chat so far. Recall finds the rest.]"]
    shown = {run.prompt for run in runs if clip(run.prompt, OLDER_BYTES) == run.prompt}
    words = (each for each in words_that_fit(said, WORDS_BYTES) if each not in shown)
    lines += (f"The user has said: {each}" for each in words)
    for run, quoted in zip(
        runs, await journal.answer_sources(context.chat, len(runs)), strict=True
    ):
        room = LATEST_BYTES if run is runs[-1] else OLDER_BYTES
        lines.append(f"User: {clip(run.prompt, OLDER_BYTES)}")
        if any_denied(quoted):
            lines.append(f"You: {REMOVED}")
        elif run.ended:
            lines.append(f"You: {clip(run.ended['text'], room)}")
            sources += quoted
        if run.ended and run.ended["changed"]:
            fate = "Applied" if run.ended["applied"] else "Staged"
            lines.append(f"({fate}: {listed(run.ended['changed'])})")
    lines.append(open_todos(context.todos))
    changes = [c for c in (await view.pending()).changes if context.policy.may_read(c.path)]
    if changes:
        diff = patch(changes, view.root).decode(errors="replace")
        lines.append(f"Still staged:\n{clip(diff, DIFF_BYTES)}")
        sources += (str(change.path) for change in changes)
    return User("\n".join(filter(None, lines)), sources=tuple(sources))


def situation(view: ProjectView, todos: Sequence[dict[str, str]], jobs: ChatJobs) -> str:
    """Where the work stands, for a checkpoint."""
    names = [view.name_of(change.path) for change in view.stage.changes()]
    lines = [f"Files changed: {listed(names)}" if names else "", open_todos(todos)]
    running = (each for each in jobs.statuses() if each.running)
    lines += (f"Job {each.job} is running: {brief(each.command, 200)}" for each in running)
    return "\n".join(filter(None, lines))


def open_todos(todos: Iterable[dict[str, str]]) -> str:
    items = [f"- {todo['content']}" for todo in todos if todo["status"] != "completed"]
    return "\n".join(["Open to-dos:", *items]) if items else ""
