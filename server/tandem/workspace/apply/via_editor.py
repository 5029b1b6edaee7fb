"""One request to the editor, confirmed by the text that comes back and not by its word."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path

from ..editor.port import EditFile, Editor
from ..file_layers import FileLayers
from ..view import ProjectView
from .confirm import landed, untouched
from .plan import Route

_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Answer:
    landed: list[Route]
    stale: list[Route]
    """The user's typing got there first, so these can be merged and sent again."""
    refused: list[Route]
    why: str


async def send(routes: list[Route], editor: Editor, view: ProjectView, patience: float) -> Answer:
    operations = [
        operation
        for each in routes
        for operation in each.operations
        if not isinstance(operation, EditFile) or operation.edits
    ]
    for each in routes:
        view.reloads.forget(each.path)
    claimed = not operations or await editor.apply(operations)

    # Even after a no, word of the typing that caused it may still be on its way.
    deadline = time.monotonic() + (patience if claimed else patience / 4)
    arrived: list[Route] = []
    while True:
        looks = await view.read_layers_of(each.path for each in routes)
        shown = await asyncio.to_thread(_shown, routes, looks)
        arrived += (each for each in routes if each.path in shown)
        routes = [each for each in routes if each.path not in shown]
        typed_in = {each.path for each in routes if view.buffers.get(each.path) != each.look.opened}
        if not routes or (typed_in and not claimed) or time.monotonic() > deadline:
            break
        await asyncio.sleep(_POLL_SECONDS)

    if not claimed:
        # One stale document fails the whole request.
        stale, refused = (routes, []) if typed_in else ([], routes)
        return Answer(arrived, stale, refused, "the editor declined the edit")
    typed = [each for each in routes if each.path in typed_in]
    skipped = await asyncio.to_thread(_skipped, typed, looks)
    stale = [each for each in routes if each.path in skipped]
    refused = [each for each in routes if each.path not in skipped]
    return Answer(arrived, stale, refused, "the editor's text does not show the edit")


def _shown(routes: list[Route], looks: dict[Path, FileLayers]) -> set[Path]:
    def shows(way: Route, now: FileLayers) -> bool:
        # The buffer of a deleted file may stay open.
        return landed(way.change, now.user if way.look.state else now.disk)

    return {way.path for way in routes if way.path in looks and shows(way, looks[way.path])}


def _skipped(routes: list[Route], looks: dict[Path, FileLayers]) -> set[Path]:
    """Those that the editor passed over as stale, though it said yes, as Neovim does."""

    def passed_over(way: Route, now: FileLayers) -> bool:
        # With no version to check, it may instead have put the edit in the wrong place.
        versioned = way.look.buffer is not None and way.look.buffer.version != 0
        return versioned and untouched(way.change, now.user)

    return {way.path for way in routes if way.path in looks and passed_over(way, looks[way.path])}
