"""Projects to work on, each with a new home and a model of its own."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from kit.world import World, read

from .model import InstantModel

SMALL, LARGE = 200, 100_000
LONG_FILES = 200
"""So many files of any project have 200 lines. The others have 10."""

_FOLDER_SIZE = 100
_LIMITS = {"steps": 2000, "tool_calls": 2000, "tokens": 10**9, "cost": 10**6}


def module(number):
    return f"package{number // _FOLDER_SIZE}/module{number % _FOLDER_SIZE}.py"


def line(number, row):
    return f"v_{number:03}_{row:03} = f({row:03}, 7)\n"


def reads(count):
    return [read(module(number)) for number in range(count)]


def project(scratch, files):
    """It is made once and shared, so leave it as it is."""
    root = scratch / f"project-{files}"
    if not root.exists():
        (root / ".git").mkdir(parents=True)
        (root / ".env").write_text("TOKEN=secret\n")
        for number in range(files):
            path = root / module(number)
            path.parent.mkdir(exist_ok=True)
            rows = range(200 if number < LONG_FILES else 10)
            path.write_text("".join(line(number, row) for row in rows))
    return root


@contextmanager
def world_of(scratch, files=SMALL, **settings):
    with InstantModel() as model:
        world = World(Path(tempfile.mkdtemp(dir=scratch)), model)
        world.root = project(scratch, files)
        usual = {"sandbox": "auto", "apply": "never", "context_window": 10**6, "limits": _LIMITS}
        world.configure(**usual | settings)
        yield world


def baseline(name, *arguments):
    """The command that runs one of `bench/baselines`."""
    return [sys.executable, str(Path(__file__).parents[1] / "baselines" / f"{name}.py"), *arguments]


@contextmanager
def after_one_call(world):
    """A process that has imported litellm and made one call."""
    command = baseline("one_call", world.settings["api_base"])
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=world.env, stdin=pipe, stdout=pipe) as process:
        assert process.stdout.readline().strip() == b"Done."
        yield process
        process.kill()
