import argparse
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from .cases import FAMILIES
from .run import fuzz

OUTCOMES = ["clean", "clean, git conflicts", "conflict", "needless conflict", "wrong"]


def report(name, outcomes):
    counts = "; ".join(f"{outcome} {outcomes[outcome]:,}" for outcome in OUTCOMES)
    print(f"{name}: {counts}", flush=True)


parser = argparse.ArgumentParser(prog="fuzz", description="Check random merges against git.")
parser.add_argument("--seed", type=int, default=random.randrange(2**32))
parser.add_argument("--merges", type=int, default=100_000)
arguments = parser.parse_args()
if arguments.merges < len(FAMILIES):
    parser.error(f"--merges should be at least {len(FAMILIES)}")

print(f"Seed {arguments.seed}. Repeat with: make fuzz SEED={arguments.seed}", flush=True)
total = Counter()
run = partial(fuzz, seed=arguments.seed, count=arguments.merges // len(FAMILIES))
with ProcessPoolExecutor(len(FAMILIES), get_context("fork")) as pool:
    for family, (outcomes, wrong) in zip(FAMILIES, pool.map(run, FAMILIES), strict=True):
        report(family.__name__, outcomes)
        for description in wrong[:5]:
            print(f"  {description}")
        total += outcomes
report(f"All {total.total():,}", total)
print(f"Needless conflicts: {total['needless conflict'] / total.total():.1%} of all merges")
sys.exit(bool(total["wrong"]))
