"""The tasks of `make eval` are fair: each starts out failing, and can be passed."""

import subprocess
import sys

import pytest
from bench.eval.__main__ import interval
from bench.eval.task import all_tasks
from bench.eval.trial import try_task

from kit.world import edit, read, write

TASKS = all_tasks()


def solving(task):
    reads = [read(name) for name in task.files]
    edits = [edit(*each) if each[1] else write(each[0], each[2]) for each in task.solution]
    return [[*reads, *edits], "Done."]


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_a_task_starts_out_failing_and_can_be_passed(task, world, tmp_path):
    task.lay_out(before := tmp_path / "before")
    (before / task.test_file).write_text(task.test)
    assert subprocess.run(task.command, shell=True, cwd=before, capture_output=True).returncode

    world.model.play(*solving(task))
    trial = try_task(task, tmp_path / "after", world.env)
    assert (trial.solved, trial.steps) == (True, 2), (tmp_path / "after/test.txt").read_text()
    assert not any(task.test_file in request.text for request in world.model.requests)


def test_the_report_keeps_the_held_out_tasks_apart(world, request, tmp_path):
    tuning, held_out = (task for task in TASKS if task.name.startswith(("c/sum", "c/integer")))
    world.model.play(*solving(tuning), "It is fine as it is.")
    command = [sys.executable, "-m", "bench.eval", tuning.name, held_out.name]
    env = world.env | {"TMPDIR": str(tmp_path)}
    report = subprocess.check_output(command, cwd=request.config.rootpath, env=env, text=True)
    assert "tuning: 1 of 1 solved" in report and "held-out: 0 of 1 solved" in report
    assert sum(task.held_out for task in TASKS) * 3 == len(TASKS)


def test_the_interval_is_wilsons():
    assert interval(0.5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
