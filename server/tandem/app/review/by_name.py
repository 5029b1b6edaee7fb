"""Decisions on files as a user names them: relative or absolute, links and ignored files too."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tandem.errors import ConfigError, Refused
from tandem.frozen import Frozen
from tandem.journal.decisions import Decisions
from tandem.policy.policy import Policy
from tandem.wording import counted, listed
from tandem.workspace.folders import path_named
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from ..events import Decided
from ..frontend import Names, Resolution
from ..present.status_lines import left_out
from .ignored import IgnoredChanges
from .review import Review
from .undo import still_applied


class ReviewByName(Frozen):
    review: Review
    ignored: IgnoredChanges
    policy: Callable[[], Policy]
    was_verified: bool
    """As the user was last told."""
    apply_command: str
    """As in `Frontend`."""

    async def apply(
        self, names: Names = None, hunk: str | None = None, *, name_ignored: bool = True
    ) -> Decided:
        """With `name_ignored`, an apply of all edits says which ignored files it left out."""
        review, ignored = self.review, self.ignored
        if hunk is not None:
            return await review.apply_hunk(self._only_file(names), hunk)
        lapsed = self.was_verified and not await review.verified()
        note = "They were verified before your latest typing." if lapsed else ""
        paths = locate(review.view, names)
        if paths is None:
            untaken = await asyncio.to_thread(ignored.names) if name_ignored else []
            left = left_out(review.chat.id, untaken, self.apply_command)
            return await review.apply(None, f"{note} {left}".strip())
        if not (chosen := await asyncio.to_thread(ignored.among, paths)):
            return await review.apply(paths, note)
        taken = await asyncio.to_thread(ignored.take, chosen)
        if closed := await asyncio.to_thread(taken.leave_out, self.policy().may_write):
            raise Refused(f"The rules do not let Tandem write {review.view.name_of(closed[0])}.")
        return await review.apply_with_ignored(set(paths) - set(chosen), taken)

    async def apply_with_packages(self) -> Decided:
        """All edits, and the packages that commands installed."""
        view = self.review.view
        if not (names := await asyncio.to_thread(self.ignored.packages)):
            return await self.apply()
        paths = [path_named(view.root, name) for name in names]
        taken = await asyncio.to_thread(self.ignored.take, paths, copies_the_rest=True)
        # Many a package comes with its author's editor settings, which are protected.
        closed = await asyncio.to_thread(taken.leave_out, self.policy().may_write)
        names = listed([*map(view.name_of, closed)], 3)
        note = f"The rules do not let Tandem write {names}." if closed else ""
        review = replace(self.review, closed_files="disk")  # an editor would open each file
        staged = {change.path for change in view.stage}
        decided = await review.apply_with_ignored(staged, taken, note)
        if not (decided.ok and taken.to_copy):
            return decided
        try:
            async with review.project.lock():
                await asyncio.to_thread(self.ignored.copy, taken.to_copy)
        except (OSError, ToolError) as error:
            failure = f"Not all of the packages could be copied, so take them again: {error}"
            return replace(decided, ok=False, text=f"{decided.text} {failure}")
        copied = f"Copied {counted(len(taken.to_copy), 'more new file')}, which Undo leaves."
        return replace(decided, text=f"{decided.text} {copied}")

    async def discard(self, names: Names = None, hunk: str | None = None) -> Decided:
        if hunk is not None:
            return await self.review.discard_hunk(self._only_file(names), hunk)
        return await self.review.discard(locate(self.review.view, names))

    async def resolve(self, name: str | Path, choice: Resolution, hunk: str | None) -> Decided:
        return await self.review.resolve(self._only_file([name]), choice, hunk)

    async def undo(self, names: Names, decision: int | None, *, stage: bool) -> Decided:
        """A folder's name stands for all that was applied in it."""
        undo = self.review.stage_undo if stage else self.review.undo
        if names is None:
            return await undo(None, decision)
        chat, view = self.review.chat, self.review.view
        applied, paths = still_applied(await Decisions(chat).all(commands=True)), set[Path]()
        for name in names:
            # An applied link is named by its own path, and a file that it leads to by either.
            places = [view.locate(str(name), follow=follow) for follow in (False, True)]
            if not (found := {path for path in applied if any(map(path.is_relative_to, places))}):
                where = view.name_of(places[0])
                raise Refused(
                    f"Chat {chat.id} has applied nothing that could be undone in {where}."
                )
            paths |= found
        return await undo(paths, decision)

    def _only_file(self, names: Names) -> Path:
        paths = locate(self.review.view, names)
        if not paths or len(paths) != 1:
            raise ConfigError("hunk: needs exactly one path")
        return paths[0]


def locate(view: ProjectView, names: Names) -> list[Path] | None:
    """A link stands for itself if it is staged, and otherwise for the file that it leads to."""
    if names is None:
        return None
    paths = [view.locate(str(name), follow=False) for name in names]
    return [path if view.stage.get(path) else view.locate(str(path)) for path in paths]
