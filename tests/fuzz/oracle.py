"""What a clean merge must satisfy. Nothing here uses Tandem's diff.

A script turns the base into one side. It says what is inserted before each base line and at the
end, and what each base line becomes: itself, other lines, or nothing. Two scripts fit together
if, at each of those places, only one makes a change or both make the same change.

A result has both changes *whole and in place* if two shortest scripts that fit together give it.
It has them *once* if those two do not each add the same line side by side, and if no pair that is
shortest as git counts has more new lines in common.
"""

import subprocess
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from .cases import MARK


def as_bytes(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def git_merge(case, folder):
    """The lines that git merges cleanly, or None if it finds a conflict."""
    for name in ("user", "base", "staged"):
        (folder / name).write_bytes(as_bytes(getattr(case, name)))
    command = ["git", "merge-file", "--stdout", "user", "base", "staged"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if not 0 <= done.returncode < 128:
        raise RuntimeError(f"git merge-file failed: {done.stderr}")
    return None if done.returncode else done.stdout.splitlines()


def fault(case, merged, by_git):
    """What is wrong with a clean merge, or None.

    Git's own result needs no further proof, nor does the user's text once the edit has landed.
    """
    if case.landed and merged.count(MARK) != 1:
        return "the landed edit is not there once"
    if merged == by_git or (case.landed and merged == case.user):
        return None
    base, sides = tuple(case.base), (tuple(case.staged), tuple(case.user))
    # Diffs count a replaced line as two steps, as git does, or as one.
    as_git = [_shortest(base, side, 2) for side in sides]
    either = [_shortest(base, side, 1) | more for side, more in zip(sides, as_git, strict=True)]
    readings = [each for each in _readings(base, *either) if each.text == merged]
    if not readings:
        return "a change is not whole, or not in its place"
    most = max((each.shared for each in _readings(base, *as_git)), default=0)
    if all(each.repeats or each.shared < most for each in readings):
        return "a change is made twice"
    return None


class Reading(NamedTuple):
    text: list[str]
    shared: int
    """How many new lines are a change that both sides made."""
    repeats: bool
    """Whether each side adds its own copy of a line, with no unchanged line between them."""


def _readings(base, staged_scripts, user_scripts):
    """One for each pair of scripts that fit together."""
    unchanged = [place for line in base for place in ((), (line,))] + [()]
    for pair in product(staged_scripts, user_scripts):
        text, shared, repeats = [], 0, False
        by_staged, by_user = set(), set()
        for old, staged, user in zip(unchanged, *pair, strict=True):
            if old != staged != user != old:
                break
            text += user if staged == old else staged
            if staged != user:
                by_staged.update(staged if user == old else ())
                by_user.update(user if staged == old else ())
                repeats |= bool(by_staged & by_user)
            elif staged != old:
                shared += len(staged)
            elif old:
                by_staged, by_user = set(), set()
        else:
            yield Reading(text, shared, repeats)


def _shortest(base, side, cost_of_replacing):
    """Every script of the least cost."""
    distance = cache(partial(Levenshtein.distance, weights=(1, 1, cost_of_replacing)))

    def on_the_way(i, j, cost, next_i, next_j):
        return cost + distance(base[next_i:], side[next_j:]) == distance(base[i:], side[j:])

    @cache
    def from_here(i, j, after_deletion):
        """A deletion beside an insertion must be written as the replacement that it is."""
        if i == len(base):
            return set() if after_deletion and side[j:] else {(side[j:],)}
        scripts = set()
        for k in range(j, (j if after_deletion else len(side)) + 1):
            if not on_the_way(i, j, k - j, i, k):
                break
            for end in range(k + (k > j), len(side) + 1):
                new = side[k:end]
                cost = len(new) - 1 + cost_of_replacing if new else 1
                if on_the_way(i, k, 0 if new == base[i : i + 1] else cost, i + 1, end):
                    scripts |= {(side[j:k], new, *rest) for rest in from_here(i + 1, end, not new)}
        return scripts

    return from_here(0, 0, False)
