"""apply_patch: several files at once, as calls of Edit, Write, Delete and Move."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..contract import (
    Arguments,
    Context,
    Effect,
    Json,
    Nests,
    Reads,
    Result,
    Tool,
    ToolError,
    Traits,
    View,
)
from ..notebook.cells import as_shown
from .hunks import as_replacement, patched
from .syntax import FilePatch, parse


class PatchArguments(Arguments):
    input: str


class ApplyPatch(Tool[PatchArguments]):
    name = "apply_patch"
    description = (
        "Change files, all or nothing:\n*** Begin Patch\n*** Update File: a.py\n"
        "*** Move to: b.py\n@@ def f():\n context\n-old\n+new\n*** Add File: c.py\n+line\n"
        "*** Delete File: d.py\n*** End Patch"
    )
    arguments = PatchArguments
    argument_aliases = {"patch": "input", "patchText": "input"}
    traits = Traits(own_timeout=True)

    def title(self, args: PatchArguments) -> str:
        with suppress(ToolError):
            return ", ".join(dict.fromkeys(file.name for file in parse(args.input)))
        return ""

    def effects(self, args: PatchArguments, view: View) -> Sequence[Effect]:
        updated = (file.name for file in parse(args.input) if file.action == "Update")
        return [Nests(), *(Reads(view.locate(name, alike=True)) for name in updated)]

    async def run(self, args: PatchArguments, context: Context) -> Result:
        plan = _Plan(context.view)
        try:
            for file in parse(args.input):
                await plan.add(file)
            if not plan.calls:
                raise ToolError("The patch would leave every file as it is.")
            with context.view.all_or_nothing(plan.paths):
                results = await context.call_all(plan.calls)
        except ToolError as error:
            raise ToolError(f"No file was changed. {error}") from None
        notes = dict.fromkeys(note for result in results for note in result.notes)
        return Result("\n".join(result.text for result in results), notes=tuple(notes))


class _Plan:
    def __init__(self, view: View) -> None:
        self._view = view
        self.calls: list[tuple[str, Json]] = []
        self.paths: set[Path] = set()
        self._texts: dict[Path, str] = {}
        """What the calls so far will leave in the files that they write."""

    async def add(self, file: FilePatch) -> None:
        path = self._locate(file.name)
        if file.action == "Delete":
            self.calls.append(("Delete", {"file_path": file.name}))
        elif file.action == "Add":
            content = "".join(f"{line}\n" for hunk in file.hunks for _, line in hunk.lines)
            self._texts[path] = content
            self.calls.append(("Write", {"file_path": file.name, "content": content}))
        elif file.hunks:
            await self._update(file, path)
        if file.destination:
            self._move(file.name, file.destination, path)

    def _move(self, name: str, new_name: str, path: Path) -> None:
        destination = self._locate(new_name)
        if destination == path:  # the disk may ignore case
            destination = self._view.locate_destination(new_name, path)
            self.paths.add(destination)
        if destination != path:
            self.calls.append(("Move", {"source": name, "destination": new_name}))
            if path in self._texts:
                self._texts[destination] = self._texts.pop(path)

    async def _update(self, file: FilePatch, path: Path) -> None:
        before = self._texts.get(path)
        if before is None:
            before = await asyncio.to_thread(as_shown, path, await self._view.read(path))
        after = self._texts[path] = await asyncio.to_thread(patched, before, file.hunks, file.name)
        if after != before:
            old, new = await asyncio.to_thread(as_replacement, before, after)
            self.calls.append(
                ("Edit", {"file_path": file.name, "old_string": old, "new_string": new})
            )

    def _locate(self, name: str) -> Path:
        path = self._view.locate(name, alike=True)
        self.paths |= {
            path,
            *(self._view.locate(name, follow=False, alike=a) for a in (False, True)),
        }
        return path
