import random
from itertools import product
from pathlib import Path

from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Change, Stage

NAMES = ("a", "a.b", "a0", "a-", "ab", "é")
PATHS = [Path("/", *parts) for depth in (1, 2, 3) for parts in product(NAMES, repeat=depth)]


def test_the_entries_in_a_folder_are_those_that_have_it_as_a_parent():
    rng = random.Random(0)
    stage = Stage(Change(path, None, FileState(b"")) for path in rng.sample(PATHS, 30))
    for _ in range(500):
        stage.put(Change(rng.choice(PATHS), None, rng.choice([None, FileState(rng.randbytes(1))])))
        folder = rng.choice(PATHS).parent
        expected = [change for change in stage.changes() if folder in change.path.parents]
        assert stage.inside(folder) == expected
