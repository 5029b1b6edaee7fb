"""Plain git is the oracle for git through Tandem. `GIT_SEEDS=FIRST:PAST` tries other seeds."""

import os

import pytest

from fuzz.git_work import compare

SEEDS = range(*map(int, os.environ.get("GIT_SEEDS", "0:8").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_files_index_and_history_are_as_without_tandem(world, seed):
    world.configure(sandbox_backend="mirror" if seed % 2 else "auto")
    played, through_tandem, plain = compare(world, seed)
    assert through_tandem == plain, played
