"""A few days of random work from fixed seeds. `make fuzz` tries many more."""

import pytest

from fuzz.work.day import play, steps_of


@pytest.mark.parametrize(("backend", "seed"), [("overlay", 0), ("mirror", 1)])
async def test_random_work_loses_nothing(tmp_path, backend, seed):
    await play(tmp_path.resolve(), backend, steps_of(seed, 30), print)
