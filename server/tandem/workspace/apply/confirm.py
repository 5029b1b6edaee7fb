"""Telling from the user's text whether an edit arrived. They may have typed on since,
and the editor may have formatted it.
"""

import re
from collections import Counter
from collections.abc import Sequence

from ..disk.files import FileState
from ..merge.diff import common_ends
from ..merge.overlaps import regions
from ..stage import Change
from ..text.file_text import FileText
from ..text.lines import Lines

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
