"""Sends edits to the editor, and confirms them by the resulting text, not by its response.

The user may have typed on since, and the editor may have formatted the text.
"""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tandem.frozen import Frozen

from ..disk.files import FileState
from ..file_layers import FileLayers
from ..merge.diff import common_ends
from ..merge.overlaps import regions
from ..stage import Change
from ..text.file_text import FileText
from ..text.lines import Lines
from ..view import ProjectView
from .plan import EditFile, Editor, Route

_POLL_SECONDS = 0.01

_LAYOUT = re.compile(r"""[\s'"(),;]+""")
"""What a formatter adds, removes or swaps."""
_WORD = re.compile(r"""\w+|[^\w\s'"(),;]""")
_MOST_CHARACTERS = 20_000
"""Longer stretches are compared by line, which is quicker."""


def landed(change: Change, now: FileState | None) -> bool:
    if change.new is None or now is None:
        return change.new == now
    base, new, user = _lines(change, now)
    if base.texts == new.texts:
        return user.terminated == new.terminated
    return all(
        _typed_on_from(base.texts[at.base], new.texts[at.staged], user.texts[at.user])
        for at in regions(base.texts, new.texts, user.texts)
    )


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


def only_formatted(change: Change, now: FileState | None) -> bool:
    """Whether the text is what the change makes, in another layout."""
    _, new, user = (_LAYOUT.sub("", "".join(lines.texts)) for lines in _lines(change, now))
    return user == new


def mostly_shows(change: Change, now: FileState | None) -> bool:
    """Whether most of the words that the change adds or removes have come or gone, anywhere."""
    base, new, user = (
        Counter(_WORD.findall(" ".join(lines.texts).lower())) for lines in _lines(change, now)
    )
    added, removed = new - base, base - new
    shown = (added & (user - base)).total() + (removed & (base - user)).total()
    return 2 * shown > added.total() + removed.total()


def untouched(change: Change, now: FileState | None) -> bool:
    """Whether no part of the change shows, so that it is safe to send again."""
    base, new, user = (lines.texts for lines in _lines(change, now))
    return all(base[at.base] in (new[at.staged], user[at.user]) for at in regions(base, new, user))


def _lines(change: Change, now: FileState | None) -> list[Lines]:
    versions = [state.data if state else b"" for state in (change.base, change.new, now)]
    return [Lines.of(FileText.decode(data, change.path, versions).plain) for data in versions]


def _typed_on_from(base: list[str], new: list[str], user: list[str]) -> bool:
    """Whether `user` is `new` with typing after or before the edit, but none inside it."""
    if new in (base, user):
        return True
    if user == base:
        return False
    a, b, c = ("".join(f"{line}\n" for line in lines) for lines in (base, new, user))
    head, tail = common_ends(a, b)
    typed_after = c.startswith(b[: len(b) - tail])
    # With lines added above it, the same text could be the end of something that the user wrote.
    typed_before = len(user) == len(new) and c.endswith(b[max(head - 1, 0) :])
    if not (typed_after or typed_before):
        return False
    if max(map(len, (a, b, c))) > _MOST_CHARACTERS:
        return _lies_between(base, new, user)
    return _lies_between(a, b, c)


def _lies_between(a: Sequence[str], b: Sequence[str], c: Sequence[str]) -> bool:
    """Whether a shortest sequence of edits from `a` to `c` passes through `b`."""
    from rapidfuzz.distance import Indel

    return Indel.distance(a, b) + Indel.distance(b, c) == Indel.distance(a, c)
