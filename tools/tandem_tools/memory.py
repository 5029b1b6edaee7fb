"""Memory: a project's notes, which every new chat starts with."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from pydantic import Field

from .contract import Arguments, Context, Effect, Remembers, Result, Tool, ToolError, Traits, View
from .placeholders import refuse_key_marker

MEMORY_CHARACTERS = 2200


class Notes(Protocol):
    async def revise(self, revision: Callable[[str], str], summary: str) -> str:
        """Replace the notes with `revision` of them, show the user `summary`, return the rest."""
        ...


class MemoryArguments(Arguments):
    action: Literal["add", "remove"]
    text: str = Field(pattern=r"\S")

    @property
    def note(self) -> str:
        return " ".join(self.text.split())


class Memory(Tool[MemoryArguments]):
    """A project has 2,200 characters of notes. A run's notes go when all its edits are discarded or
    rewound, and come back with them. An attempt's are saved if it wins or is applied. Lines that
    you wrote or reworded stay.
    """

    name = "Memory"
    description = (
        "Add or remove a one-line note that later chats in this project start with. "
        "Only for lasting facts that the code does not show."
    )
    arguments = MemoryArguments
    traits = Traits(housekeeping=True)

    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def title(self, args: MemoryArguments) -> str:
        return f"{args.action}: {args.note}"

    def effects(self, args: MemoryArguments, view: View) -> Sequence[Effect]:
        return [Remembers(self.title(args))]

    async def run(self, args: MemoryArguments, context: Context) -> Result:
        change = _add if args.action == "add" else _remove
        notes = await self._notes.revise(lambda old: change(old, args.note), self.title(args))
        return Result(f"Saved. Memory holds {len(notes)} of {MEMORY_CHARACTERS} characters.")


def _add(notes: str, note: str) -> str:
    refuse_key_marker("", note)
    lines = notes.splitlines()
    if f"- {note}" in lines:
        return notes
    revised = "".join(f"{line}\n" for line in [*lines, f"- {note}"])
    if len(revised) > MEMORY_CHARACTERS:
        raise ToolError(
            f"Memory is full: it holds {MEMORY_CHARACTERS} characters at most. "
            f"Shorten this note or remove another. It now has:\n{notes}"
        )
    return revised


def _remove(notes: str, note: str) -> str:
    lines = notes.splitlines()
    exact = [line for line in lines if line.removeprefix("- ") == note]
    matches = exact or [line for line in lines if note in line]
    if len(set(matches)) != 1:
        raise ToolError(f"The text must match one note, not {len(matches)}. Memory has:\n{notes}")
    return "".join(f"{line}\n" for line in lines if line not in matches)
