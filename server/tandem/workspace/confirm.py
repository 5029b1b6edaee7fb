"""Telling from the user's text whether an edit arrived. They may have typed on since."""

from pathlib import Path

from .files import FileState
from .lines import Lines
from .merge import regions
from .stage import Change
from .text import Text

_MOST_COMPARED = 20_000


def landed(change: Change, now: FileState | None) -> bool:
    if change.new is None or now is None:
        return change.new == now
    base, new, user = (_lines(state, change.path) for state in (change.base, change.new, now))
    if base.texts == new.texts:
        return user.terminated == new.terminated
    return all(
        _passes_through(base.texts[at.base], new.texts[at.staged], user.texts[at.user])
        for at in regions(base.texts, new.texts, user.texts)
    )


def untouched(change: Change, now: FileState | None) -> bool:
    """Whether no part of the change shows, so that it is safe to send again."""
    base, new, user = (_lines(state, change.path).texts for state in (change.base, change.new, now))
    return all(base[at.base] in (new[at.staged], user[at.user]) for at in regions(base, new, user))


def _lines(state: FileState | None, path: Path) -> Lines:
    return Lines.of(Text.decode(state.data, path).plain if state else "")


def _passes_through(base: list[str], new: list[str], user: list[str]) -> bool:
    """Whether a shortest way from `base` to `user` leads through `new`."""
    if new in (base, user):
        return True
    if user == base:
        return False
    from rapidfuzz.distance import Indel

    a, b, c = ("".join(f"{line}\n" for line in lines) for lines in (base, new, user))
    if max(map(len, (a, b, c))) > _MOST_COMPARED:
        return Indel.distance(new, user) < Indel.distance(base, user) // 2
    return Indel.distance(a, b) + Indel.distance(b, c) == Indel.distance(a, c)
