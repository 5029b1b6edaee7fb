"""Random merges over a small alphabet, so that most lines are alike."""

from typing import NamedTuple

ALPHABET = ["", "}", "a", "b", "c"]
MARK = "charge()"


class Case(NamedTuple):
    base: list[str]
    staged: list[str]
    user: list[str]
    landed: bool = False
    """The staged edit is one hunk that adds MARK, and the user's text was made from its result."""


def lines(chance, least, most):
    return chance.choices(ALPHABET, k=chance.randint(least, most))


def edited(chance, text, times):
    text = list(text)
    for _ in range(times):
        at = chance.randint(0, len(text))
        text[at : at + chance.randint(0, 2)] = lines(chance, 0, 2)
    return text


def independent(chance):
    base = lines(chance, 0, 12)
    return Case(base, *(edited(chance, base, chance.randint(1, 2)) for _ in range(2)))


def inserted_at_one_place(chance):
    above, below = lines(chance, 0, 4), lines(chance, 0, 4)
    return Case(above + below, *(above + lines(chance, 1, 3) + below for _ in range(2)))


def shared_then_edited(chance):
    """Both sides have one edit, and at least the user went on from there."""
    base = lines(chance, 1, 10)
    shared = edited(chance, base, 1)
    return Case(base, edited(chance, shared, chance.randint(0, 1)), edited(chance, shared, 1))


def landed_then_rewritten(chance):
    """The staged edit has landed, and the user then rewrote the lines near it."""
    above, below = lines(chance, 0, 4), lines(chance, 0, 4)
    added = [*lines(chance, 0, 1), MARK, *lines(chance, 0, 1)]
    base = above + lines(chance, 0, 2) + below
    before, after = (edited(chance, part, chance.randint(0, 2)) for part in (above, below))
    return Case(base, above + added + below, before + added + after, landed=True)


FAMILIES = [independent, inserted_at_one_place, shared_then_edited, landed_then_rewritten]
