"""When and where the user is: the date, their folder, the branch and a short status."""

import asyncio
from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path

from tandem.core.messages import Message, User
from tandem.wording import one_line
from tandem.workspace.search.safe_git import git, repository_of, status

from .instructions import MayRead

MOST_FILES = 15
GIT_SECONDS = 1.0
_NAME_CHARACTERS = 150
_OPENER = "[Today is "


class Orientation:
    """It asks git at once, in threads, so that git works while the run is put together."""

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


def _line(root: Path, top: Path | None, folder: Path | None) -> str:
    facts = [f"{_OPENER}{date.today():%A, %Y-%m-%d}."]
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
    prompts = (message.text for message in reversed(messages) if isinstance(message, User))
    return next((text.partition("\n")[0] for text in prompts if text.startswith(_OPENER)), None)


def _short_status(changes: list[tuple[str, str]], root: Path, top: Path, may_read: MayRead) -> str:
    if not changes:
        return "[Git status: clean.]"
    lines = [
        f"{code} {_shown((top / name).relative_to(root).as_posix())}{'/' * name.endswith('/')}"
        for code, name in changes[:MOST_FILES]
        if (top / name).is_relative_to(root) and may_read(top / name)
    ]
    if more := len(changes) - len(lines):
        lines.append(f"and {more:,} more")
    return "\n".join(["[Git status, on the user's disk:]", *lines])


def _shown(name: str) -> str:
    return one_line(name[:_NAME_CHARACTERS])
