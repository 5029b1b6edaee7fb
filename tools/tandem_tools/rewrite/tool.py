"""Rewrite: asks for the files' new text as a person would in a chat, and makes edits of it."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from pydantic import Field

from ..contract import (
    Arguments,
    Context,
    Effect,
    Json,
    Nests,
    PathName,
    Reads,
    Result,
    Role,
    Tool,
    ToolError,
    Traits,
    View,
    clip,
)
from ..placeholders import refuse_elisions
from .blocks import blocks_by_file, explanation, is_quotation, new_text, quoted
from .sources import PART, neighbours, part_about

MOST_FILES = 4

_WRITER = Role("", may_use=lambda _: False)
_ONE = (
    "Say briefly what has to change and why. Then give the complete updated {what}, with all that "
    "stays the same, in one code block, and nothing after it."
)
_NEW = "Give the complete text of the new file {name} in one code block, and nothing after it."
_SEVERAL = (
    "Say briefly what has to change and why. Then, for each file that changes, give its name and "
    "its complete updated text, with all that stays the same, in one code block. Add nothing after."
)
_EXPLANATION_BYTES = 300


@dataclass(frozen=True)
class Task:
    """What the writer needs of the chat, which it does not see."""

    text: str
    named: Sequence[str]
    """The user's words that look like a file's name."""
    seen: Sequence[str]
    """The same from failures, and what the model has read."""


class RewriteArguments(Arguments):
    files: list[PathName] = Field(min_length=1, max_length=MOST_FILES)


class Rewrite(Tool[RewriteArguments]):
    """Offered to a small model in place of Edit and Write, which is what rules and hooks see. The
    model gets a request of its own with your words, these files and short ones that they name or
    are named in, four in all, and replies with their new text. Of a file over 3,000 characters it
    gets the part that has the most of your words.
    """

    name = "Rewrite"
    description = "Change or create files, as the user asks. Name every file that needs a change."
    arguments = RewriteArguments
    argument_aliases = {"file_path": "files"}
    traits = Traits(own_timeout=True, for_children=False, for_programs=False)

    def __init__(self, task: Callable[[], Task]) -> None:
        self._task = task

    def title(self, args: RewriteArguments) -> str:
        return ", ".join(args.files)

    def effects(self, args: RewriteArguments, view: View) -> Sequence[Effect]:
        return [Nests(), Reads(view.root)]

    async def run(self, args: RewriteArguments, context: Context) -> Result:
        draft = _Draft(self._task(), context)
        await draft.gather(args.files)
        why = await draft.write()
        if not (calls := draft.calls()):
            raise ToolError(f"Nothing was changed. {why}")
        paths = {context.view.locate(name) for name in draft.shown}
        with context.view.all_or_nothing(paths):
            results = await context.call_all(calls)
        notes = dict.fromkeys(note for result in results for note in result.notes)
        return Result("\n".join([why, *(each.text for each in results)]), notes=tuple(notes))


class _Draft:
    def __init__(self, task: Task, context: Context) -> None:
        self._task, self._context = task, context
        self._texts: dict[str, str] = {}
        self.shown: dict[str, str] = {}
        """The part of each file that may change. The one that matters most comes last."""
        self._new: dict[str, str] = {}
        self._wanted: list[str] = []
        self._named: list[str] = []
        """By the model or the user. The others are shown for their sake."""

    async def gather(self, wanted: Sequence[str]) -> None:
        view, suffixes = self._context.view, {PurePath(name).suffix for name in wanted}
        for name in wanted:
            await self._add(name, may_be_new=True)
        self._wanted = [*self.shown]
        for name in self._task.named[:MOST_FILES]:
            with suppress(ToolError):
                await self._add(name, may_be_new=PurePath(name).suffix in suffixes)
        self._named = [*self.shown]
        for name in self._task.seen:
            with suppress(ToolError):
                await self._add(name)
        for name, part in [*self.shown.items()]:
            if self._is_full:
                break
            for path in (await neighbours(view.locate(name), part, view))[:MOST_FILES]:
                with suppress(ToolError):
                    if len(await view.read(path)) <= PART:  # part of a long one is seldom of use
                        await self._add(view.name_of(path))
        # It changes what it sees last, and would sooner bend a test than fix the code.
        order = sorted(self.shown, key=lambda name: "test" in name.lower())
        self.shown = {name: self.shown[name] for name in reversed(order)}

    @property
    def _is_full(self) -> bool:
        return len(self.shown) >= MOST_FILES or sum(map(len, self.shown.values())) > PART

    async def _add(self, name: str, *, may_be_new: bool = False) -> None:
        view = self._context.view
        path = view.locate(name, alike=True)
        name, kind = view.name_of(path), await view.kind(path)
        if name in self.shown or (not may_be_new and (self._is_full or kind != "file")):
            return
        text = await self._read(name) if kind else ""
        part = await asyncio.to_thread(part_about, text, self._task.text)
        if len(part) > PART:
            raise ToolError(f"{name} has a line of over {PART:,} characters, which is too long.")
        self._texts[name], self.shown[name] = text, part and part.rstrip("\n") + "\n"

    async def _read(self, name: str) -> str:
        """The call is for the rules and hooks. Its lines do not tell how the file ends."""
        result = await self._context.call("Read", {"file_path": name})
        if not result.ok or (result.text and not result.excerpt):
            raise ToolError(f"{name} cannot be rewritten. {clip(result.text, _EXPLANATION_BYTES)}")
        return await self._context.view.read(result.excerpt.path) if result.excerpt else ""

    async def write(self) -> str:
        """Returns the model's reason for the change."""
        [*others, main] = self.shown
        reply = await self._ask(_SEVERAL if others else self._request_for(main))
        found = blocks_by_file(reply, self.shown, main)
        for name in dict.fromkeys([*found, *(n for n in self._wanted if not self.shown[n])]):
            old, is_named = self.shown[name], name in self._named
            new, is_whole = new_text(found[name], old) if name in found else (old, False)
            if not is_whole and (is_named or not is_quotation(new, old)):
                again = await self._ask(self._request_for(name), last=name)
                blocks = blocks_by_file(again, self.shown, name).get(name, [old])
                new, is_whole = new_text(blocks, old)
            if is_named or is_whole:
                refuse_elisions(old, new)
                self._new[name] = new
        return clip(explanation(reply), _EXPLANATION_BYTES)

    def _request_for(self, name: str) -> str:
        if not self.shown[name]:
            return _NEW.format(name=name)
        what = "file" if len(self._texts[name]) <= PART else "excerpt of"
        return _ONE.format(what=f"{what} {name}")

    async def _ask(self, request: str, last: str = "") -> str:
        now = sorted((self.shown | self._new).items(), key=lambda item: item[0] == last)
        files = [quoted(name, text) for name, text in now if text]
        reply = await self._context.delegate(
            "\n\n".join([*files, self._task.text, request]), _WRITER
        )
        if not reply.ok:
            raise ToolError(reply.text)
        return reply.text

    def calls(self) -> list[tuple[str, Json]]:
        return [
            _call(name, self._texts[name], self.shown[name], new)
            for name, new in self._new.items()
            if new != self.shown[name]
        ]


def _call(name: str, text: str, old: str, new: str) -> tuple[str, Json]:
    """Leaves out the lines that stay, if it can, since the user may have typed in those."""
    from rapidfuzz.distance import Postfix, Prefix

    if old not in text:  # the file has no final line end
        old, new = old.removesuffix("\n"), new.removesuffix("\n")
    head = old.rfind("\n", 0, Prefix.similarity(old, new)) + 1
    same = Postfix.similarity(old[head:], new[head:])
    tail = len(old[len(old) - same :].partition("\n")[2])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    if not before or text.find(before) != text.rfind(before):
        before, after = old, new
    return "Edit", {"file_path": name, "old_string": before, "new_string": after}
