"""Sends edits to the editor, and confirms them by the resulting text, not by its response."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path

from tandem.frozen import Frozen

from ..editor.port import EditFile, Editor
from ..file_layers import FileLayers
from ..stage import Change
from ..view import ProjectView
from .confirm import landed, mostly_shows, only_formatted, untouched
from .plan import Route

_POLL_SECONDS = 0.01


class Answer(Frozen):
    landed: list[tuple[Route, Change]]
    """Each with what it did, which is more than was planned if the editor formatted the file."""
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
    arrived: list[tuple[Route, Change]] = []
    while True:
        layers = await view.read_layers_of(each.path for each in routes)
        shown = await asyncio.to_thread(_shown, routes, layers, editor, claimed=claimed)
        arrived += ((each, shown[each.path]) for each in routes if each.path in shown)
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


def _shown(
    routes: list[Route], layers: dict[Path, FileLayers], editor: Editor, *, claimed: bool
) -> dict[Path, Change]:
    """What has become of each file whose edit has landed."""
    shown: dict[Path, Change] = {}
    for route in (route for route in routes if route.path in layers):
        now, change = layers[route.path], route.change
        # The buffer of a deleted file may stay open.
        text = now.user if change.new else now.disk
        if claimed and change.new and text and _was_formatted(route, now, editor):
            shown[route.path] = replace(change, new=replace(change.new, data=text.data))
        elif landed(change, text):
            shown[route.path] = change
    return shown


def _was_formatted(route: Route, now: FileLayers, editor: Editor) -> bool:
    """Whether the editor, which reports success, has made the edit and reworked the result."""
    change = route.change
    if now.user == change.new:
        return False
    reacted = now.opened != route.layers.opened or now.user != route.layers.user
    if editor.reliable:  # a formatter may have put back what the edit changed
        return reacted or only_formatted(change, now.user)
    if not reacted:
        return False
    if only_formatted(change, now.user):
        return True
    # An editor that checks versions makes an edit in its place or not at all.
    return _is_versioned(route) and not landed(change, now.user) and mostly_shows(change, now.user)


def _is_versioned(route: Route) -> bool:
    return route.layers.buffer is not None and route.layers.buffer.version != 0


def _skipped(routes: list[Route], layers: dict[Path, FileLayers]) -> set[Path]:
    """The files that the editor skipped as stale although it reported success, as Neovim does."""

    def passed_over(route: Route, now: FileLayers) -> bool:
        # With no version to check, it may instead have put the edit in the wrong place.
        return _is_versioned(route) and untouched(route.change, now.user)

    return {
        route.path
        for route in routes
        if route.path in layers and passed_over(route, layers[route.path])
    }
