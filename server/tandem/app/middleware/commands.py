"""Middleware around commands: what they read, what they leave done, and their sandbox."""

import asyncio
import glob
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tandem.core.events import Emit, Event, Notice
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem.policy.policy import Policy
from tandem.sandbox.shell import ChatShell
from tandem_tools.contract import Connects, Effect, Nests, Result, Runs, Uses, clip

from ..jobs import ChatJobs
from ..present.status_lines import brief

_MOST_NAMES = 2_000
_SEARCHED_BYTES = 200_000
_WORD = r"""[^\s"'`;&|<>(),=:]+"""
_NAME_IN_A_COMMAND = rf"""(?="([^"\n]+)"|'([^'\n]+)')|({_WORD})"""
# As grep, compilers, head, git and Python put it before a file's lines.
_NAME_IN_OUTPUT = r"""(?mx)
      ^ [ \t]{,20} (?:-->[ ])? ([^:\n]{1,300}) :
    | ^ (\S+?) -\d+-
    | ^ ==>[ ] (.+) [ ]<==
    | ^ (?:---[ ]a | \+\+\+[ ]b) / ([^\t\n]+)
    | File[ ]" ([^"\n]+) "
"""

_TEXT = (
    "Commands run in a sandbox, without asking: they have no home folder, you are asked before "
    "they connect out, and what they write is staged. To let one out, add a rule such as "
    '`unsandboxed(docker ps *)`, or set `sandbox = "off"`.'
)


class CommandSources(Middleware):
    """Notes which files a command's output came from, so that a later deny rule can remove it.

    All that can be known is which files a command or its output names.
    """

    def __init__(self, policy: Policy, jobs: ChatJobs, *, sandboxed: bool) -> None:
        self._policy, self._jobs, self._sandboxed = policy, jobs, sandboxed

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        result = await proceed()
        lines: list[str] = []
        confined = self._sandboxed
        for effect in call.effects:
            if isinstance(effect, Runs):
                lines.append(effect.command)
                confined &= not effect.unsandboxed
            elif isinstance(effect, Uses):
                lines += (f'"{value}"' for value in call.arguments.values())
                confined = False
            elif isinstance(effect, Nests):  # it may be passing on a job's output
                lines += (job.command for job in self._jobs.statuses())
        if not lines:
            return result
        found = await asyncio.to_thread(self._files, "\n".join(lines), result.text, confined)
        return replace(result, sources=(*result.sources, *found))

    async def in_output(self, output: str, line: str = "") -> tuple[str, ...]:
        """For a command that the model did not call, such as `verify`."""
        return tuple(map(str, await asyncio.to_thread(self._files, line, output, self._sandboxed)))

    def _files(self, line: str, output: str, confined: bool) -> list[Path]:
        root = self._policy.root
        folders = [root, *(root / name for name in re.findall(rf"\bcd +['\"]?({_WORD})", line))]
        names = [*_names(_NAME_IN_A_COMMAND, line), *_names(_NAME_IN_OUTPUT, output)]
        found = {
            Path(os.path.realpath(folder / match))
            for folder in folders
            for name in islice(dict.fromkeys(names), _MOST_NAMES)
            for match in _matches(name, folder)
            if os.path.isfile(folder / match)
        }
        return sorted(path for path in found if self._may_have_shown(path, confined=confined))

    def _may_have_shown(self, path: Path, *, confined: bool) -> bool:
        if confined:  # the others were masked, or are the system's
            return self._policy.may_read(path)
        return self._policy.folders.holds(path) or not os.access(path, os.X_OK)


def _names(pattern: str, text: str) -> Iterator[str]:
    for found in re.finditer(pattern, clip(text, _SEARCHED_BYTES)):
        yield "".join(found.groups(""))


def _matches(name: str, folder: Path) -> list[str]:
    if "\0" in name:
        return []
    name = os.path.expanduser(name)
    is_glob = "*" in name and re.fullmatch(r"[\w./*?-]+", name) and not os.path.isabs(name)
    return list(islice(glob.iglob(name, root_dir=folder), _MOST_NAMES)) if is_glob else [name]


class LastingEffect(Event):
    """A call does something that a rewind cannot take back. It goes to the journal alone."""

    type = "lasting_effect"
    what: str


class LastingEffects(Middleware):
    """Records the calls that reach beyond the stage, so a rewind can say what it cannot undo."""

    def __init__(self, record: Callable[[Event], None], *, sandboxed: bool) -> None:
        self._record, self._sandboxed = record, sandboxed

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        for what in filter(None, map(self._describe, call.effects)):
            self._record(LastingEffect(what))
        return await proceed()

    def _describe(self, effect: Effect) -> str | None:
        match effect:
            case Runs() if effect.unsandboxed or not self._sandboxed:
                return f"`{brief(effect.command, 60)}` ran outside the sandbox"
            case Runs(network=True):
                return f"`{brief(effect.command, 60)}` used the network"
            case Connects():
                return f"{effect.host} was contacted"
            case Uses():
                return f"{effect.name} was called"
            case _:
                return None


class SandboxNotice(Middleware):
    """Tells a user, once, that commands run in a sandbox."""

    def __init__(self, state: Path, emit: Emit) -> None:
        self._marker, self._emit = state / "told-of-sandbox", emit

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        confined = any(isinstance(each, Runs) and not each.unsandboxed for each in call.effects)
        if confined and await asyncio.to_thread(self._is_first):
            self._emit(Notice(_TEXT, "info"))
        return await proceed()

    def _is_first(self) -> bool:
        try:
            self._marker.touch(exist_ok=False)
        except OSError:
            return False
        return True


class EndStashes(Middleware):
    """Ends the stashes that commands left, so that hooks and `verify` see the edits."""

    def __init__(self, shell: ChatShell) -> None:
        self._shell = shell

    async def on_answer(self, answer: str) -> str | None:
        self._shell.end_stashes()
        return None
