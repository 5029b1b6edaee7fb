"""Tells the model, with an edit's result, which errors the edit introduced."""

import asyncio
import logging
import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem_tools.contract import Result, ToolError, Writes
from tandem_tools.lsp import Problem

from .manager import LanguageServers, is_index, module_name

log = logging.getLogger(__name__)

FIRST_SECONDS = 10.0
"""The first check may have to start a server."""
SECONDS = 4.0
MAX_MISSES = 3
MAX_DEPENDENTS = 20
RECENT_EDITS = 8
MAX_LISTED = 10

Errors = dict[Path, list[Problem]]


class NewErrors(Middleware):
    def __init__(self, servers: LanguageServers) -> None:
        self._servers = servers
        self._seconds = FIRST_SECONDS
        self._misses = 0
        self._dependents: dict[Path, list[Path]] = {}
        self._recent: deque[Path] = deque(maxlen=RECENT_EDITS)
        # Edits that run side by side share what is known, so each error is reported once.
        self._known: Errors = {}
        self._running = 0

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        written = (effect.path for effect in call.effects if isinstance(effect, Writes))
        edited = list(filter(self._can_check, written))
        if not edited or self._misses >= MAX_MISSES:
            return await proceed()
        if not self._running:
            self._known = {}
        self._running += 1
        try:
            before = await self._current_errors(edited)
            self._known = before | self._known
            result = await proceed()
            if before and result.ok:
                result = result.noting(self._report(await self._current_errors(edited)))
                self._recent += (path for path in edited if path not in self._recent)
            return result
        finally:
            self._running -= 1

    def _can_check(self, path: Path) -> bool:
        return self._servers.handle(path) and self._servers.may_read(path)

    async def _current_errors(self, edited: Sequence[Path]) -> Errors:
        """The errors in and around the edited files; nothing if they cannot be had in time."""
        try:
            async with asyncio.timeout(self._seconds):
                paths = [*edited, *self._recent]
                for path in edited:
                    paths += await self._dependents_of(path)
                errors: Errors = {path: [] for path in paths}
                for problem in (await self._servers.diagnostics_in(list(errors))).problems:
                    if problem.severity == "error":
                        errors[problem.place.path].append(problem)
        except TimeoutError:
            self._record_failure("the language server is too slow")
        except ToolError as error:
            if any(map(self._servers.handle, edited)):  # A failed server has already warned.
                self._record_failure(str(error))
        except Exception as error:
            log.exception("checking an edit failed")
            self._record_failure(f"{type(error).__name__}: {error}")
        else:
            self._misses = 0
            return errors
        finally:
            self._seconds = SECONDS
        return {}

    def _record_failure(self, why: str) -> None:
        self._misses += 1
        if self._misses == 1:
            self._servers.warn(f"An edit was not checked for new errors: {why}")
        elif self._misses == MAX_MISSES:
            self._servers.warn(f"Edits are no longer checked for new errors in this run: {why}")

    async def _dependents_of(self, path: Path) -> list[Path]:
        """Most servers check only open files, so guess which ones use this. Searched for once."""
        if path not in self._dependents:
            found = await self._files_importing(path)
            for index in [other for other in found if is_index(other)][:2]:
                found += await self._files_importing(index)  # It may re-export the file's names.
            self._dependents[path] = list(dict.fromkeys(found))[:MAX_DEPENDENTS]
        return self._dependents[path]

    async def _files_importing(self, path: Path) -> list[Path]:
        view = self._servers.view
        # On a line that looks like an import, or else before a member: `shapes.area`.
        name = re.escape(module_name(path))
        pattern = rf"\b(import|from|use|mod|include|require)\b.*\b{name}\b|\b{name}(\.|::)\w"
        matches = await view.grep(pattern, view.root, None, 500)
        found = filter(self._can_check, dict.fromkeys(match.path for match in matches))
        return sorted(found, key=lambda other: other.parent != path.parent)

    def _report(self, after: Errors) -> str:
        new = [
            problem
            for path, problems in after.items()
            if path in self._known
            for problem in newcomers(self._known[path], problems)
        ]
        self._known |= after
        if not new:
            return ""
        lines = [problem.render(self._servers.view) for problem in new[:MAX_LISTED]]
        if len(new) > MAX_LISTED:
            lines.append(f"… and {len(new) - MAX_LISTED} more.")
        return "\n".join(["New errors, from the language server:", *lines])


def newcomers(before: list[Problem], after: list[Problem]) -> list[Problem]:
    """Lines move, so errors are paired by message and line text, and then by message alone."""
    keys: list[Callable[[Problem], Hashable]] = [
        lambda problem: (problem.message, problem.place.text),
        lambda problem: re.sub(r"line \d+", "", problem.message),
    ]
    for key in keys:
        before, after = _unpaired(before, after, key), _unpaired(after, before, key)
    return after


def _unpaired(
    these: list[Problem], those: list[Problem], key: Callable[[Problem], Hashable]
) -> list[Problem]:
    partners = Counter(map(key, those))
    unpaired: list[Problem] = []
    for problem in these:
        partners[key(problem)] -= 1
        if partners[key(problem)] < 0:
            unpaired.append(problem)
    return unpaired
