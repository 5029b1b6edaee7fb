"""Sends edits to the editor, and confirms them by the resulting text, not by its response."""

import asyncio
import time
from pathlib import Path

from tandem.frozen import Frozen

from ..editor.port import EditFile, Editor
from ..file_layers import FileLayers
from ..view import ProjectView
from .confirm import landed, untouched
from .plan import Route

_POLL_SECONDS = 0.01


class Answer(Frozen):
    landed: list[Route]
    stale: list[Route]
    """The user typed before the edit arrived, so these can be merged and sent again."""
    refused: list[Route]
    why: str


async def send(routes: list[Route], editor: Editor, view: ProjectView, timeout: float) -> Answer:
    operations = [
        operation
        for each in routes
        for operation in each.operations
        if not isinstance(operation, EditFile) or operation.edits
    ]
    for each in routes:
        view.reloads.forget(each.path)
    claimed = not operations or await editor.apply(operations)

    # Even after a refusal, the `didChange` for the typing that caused it may still arrive.
    deadline = time.monotonic() + (timeout if claimed else timeout / 4)
    arrived: list[Route] = []
    while True:
        layers = await view.read_layers_of(each.path for each in routes)
        shown = await asyncio.to_thread(_shown, routes, layers)
        arrived += (each for each in routes if each.path in shown)
        routes = [each for each in routes if each.path not in shown]
        typed_in = {
            each.path for each in routes if view.buffers.get(each.path) != each.layers.opened
        }
        if not routes or (typed_in and not claimed) or time.monotonic() > deadline:
            break
        await asyncio.sleep(_POLL_SECONDS)

    if not claimed:
        # One stale document fails the whole request.
        stale, refused = (routes, []) if typed_in else ([], routes)
        return Answer(arrived, stale, refused, "the editor declined the edit")
    typed = [each for each in routes if each.path in typed_in]
    skipped = await asyncio.to_thread(_skipped, typed, layers)
    stale = [each for each in routes if each.path in skipped]
    refused = [each for each in routes if each.path not in skipped]
    return Answer(arrived, stale, refused, "the editor's text does not show the edit")


def _shown(routes: list[Route], layers: dict[Path, FileLayers]) -> set[Path]:
    def shows(route: Route, now: FileLayers) -> bool:
        # The buffer of a deleted file may stay open.
        return landed(route.change, now.user if route.layers.state else now.disk)

    return {
        route.path for route in routes if route.path in layers and shows(route, layers[route.path])
    }


def _skipped(routes: list[Route], layers: dict[Path, FileLayers]) -> set[Path]:
    """The files that the editor skipped as stale although it reported success, as Neovim does."""

    def passed_over(route: Route, now: FileLayers) -> bool:
        # With no version to check, it may instead have put the edit in the wrong place.
        versioned = route.layers.buffer is not None and route.layers.buffer.version != 0
        return versioned and untouched(route.change, now.user)

    return {
        route.path
        for route in routes
        if route.path in layers and passed_over(route, layers[route.path])
    }
