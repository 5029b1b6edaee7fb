import argparse
import asyncio
import random
import shutil
import sys
import tempfile
from pathlib import Path

from .day import play, steps_of


def attempt(backend, steps):
    """What went wrong, if anything did, and the log."""
    log = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            asyncio.run(play(Path(folder).resolve(), backend, steps, log.append))
        except Exception as error:
            return f"{type(error).__name__}: {error}", log
    return None, log


def shortened(backend, steps, fault, log):
    """Leaves out each step without which the same kind of fault still shows."""
    steps = steps[: sum(line.startswith("==") for line in log)]
    for index in reversed(range(len(steps) - 1)):
        fewer = steps[:index] + steps[index + 1 :]
        other, other_log = attempt(backend, fewer)
        if other and other.split(":")[:2] == fault.split(":")[:2]:
            steps, fault, log = fewer, other, other_log
    return fault, log


parser = argparse.ArgumentParser(prog="fuzz.work", description="Check random work on a project.")
parser.add_argument("--seed", type=int, default=random.randrange(2**32), help="of the first day")
parser.add_argument("--days", type=int, default=50)
parser.add_argument("--steps", type=int, default=40, help="in each day")
parser.add_argument("--replay", help="the steps that a failed day printed, in place of the seed's")
parser.add_argument("--shorten", action="store_true", help="a failed day, which takes minutes")
arguments = parser.parse_args()

print(f"Seed {arguments.seed}. Repeat with: make fuzz SEED={arguments.seed}", flush=True)
seeds, failures = (
    range(arguments.seed, arguments.seed + (1 if arguments.replay else arguments.days)),
    0,
)
for seed in seeds:
    backend = "overlay" if seed % 2 == 0 and shutil.which("bwrap") else "mirror"
    steps = steps_of(seed, arguments.steps)
    if arguments.replay:
        steps = [(s.split(":")[0], int(s.split(":")[1])) for s in arguments.replay.split()]
    fault, log = attempt(backend, steps)
    if fault:
        if arguments.shorten:
            fault, log = shortened(backend, steps, fault, log)
        played = " ".join(line.removeprefix("== ") for line in log if line.startswith("=="))
        print(*log, f"To replay: --seed {seed} --replay '{played}'", sep="\n")
        failures += 1
    print(f"Seed {seed}, on the {backend}: {fault or 'all holds'}", flush=True)
print(f"{len(seeds) - failures} of {len(seeds)} days hold.")
sys.exit(bool(failures))
