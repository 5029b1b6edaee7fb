"""The digest that stands for a chat's finished runs with `history = "digest"`. It is bounded."""

from collections.abc import Iterable, Sequence

from tandem.core.history.compaction import words_that_fit
from tandem.core.messages import User
from tandem.journal import messages as journal
from tandem.journal.chat import PastRun
from tandem.wording import listed
from tandem.workspace.merge.git_patch import patch
from tandem.workspace.view import ProjectView
from tandem_tools.contract import clip

from ..run.context import RunContext
from .withheld import REMOVED, AnyDenied

RUNS = 10
LATEST_BYTES = 40_000
"""For the last answer, which a follow-up most likely refers to."""
OLDER_BYTES = 500
WORDS_BYTES = 16_000
DIFF_BYTES = 8_000


async def digest(context: RunContext, runs: Sequence[PastRun], any_denied: AnyDenied) -> User:
    """`runs` are the chat's latest."""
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


def situation(view: ProjectView, todos: Sequence[dict[str, str]]) -> str:
    """Where the work stands, for a checkpoint."""
    names = [view.name_of(change.path) for change in view.stage.changes()]
    lines = [f"Files changed: {listed(names)}" if names else "", open_todos(todos)]
    return "\n".join(filter(None, lines))


def open_todos(todos: Iterable[dict[str, str]]) -> str:
    items = [f"- {todo['content']}" for todo in todos if todo["status"] != "completed"]
    return "\n".join(["Open to-dos:", *items]) if items else ""
