import random
import tempfile
from collections import Counter
from pathlib import Path

from tandem.workspace.disk.files import FileState
from tandem.workspace.merge.three_way import merge

from .oracle import as_bytes, fault, git_merge


def judge(case, by_git):
    """The outcome, and for a wrong merge a description of it.

    A conflict is needless if git merges cleanly, and does not make a landed edit twice.
    """
    result = merge(*(FileState(as_bytes(side)) for side in (case.base, case.staged, case.user)))
    if result.conflict:
        needless = by_git is not None and not fault(case, by_git, by_git)
        return "needless conflict" if needless else "conflict", None
    merged = result.state.data.decode().splitlines()
    if why := fault(case, merged, by_git):
        return "wrong", f"{why}: {case} gave {merged}"
    return "clean, git conflicts" if by_git is None else "clean", None


def fuzz(family, seed, count):
    """How often each outcome came, and the wrong merges."""
    chance = random.Random(f"{seed} {family.__name__}")
    outcomes, wrong = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(count):
            case = family(chance)
            outcome, description = judge(case, git_merge(case, Path(folder)))
            outcomes[outcome] += 1
            wrong += [description] if description else []
    return outcomes, wrong
