"""Measures Tandem's own overhead, and prints the figures of README.md here."""

import argparse
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import psutil

BENCHES = (
    "start",
    "memory",
    "steps",
    "requests",
    "bill",
    "responsiveness",
    "large_project",
    "large_files",
    "large_stage",
    "large_journal",
    "sandbox",
    "forks",
    "front_ends",
)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHES))
    names = parser.parse_args().names or BENCHES
    if unknown := set(names) - set(BENCHES):
        parser.error(f"there is no benchmark {min(unknown)}")
    sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for `kit`

    print(f"{platform.system()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory(prefix="tandem-bench-") as scratch:
        for name in names:
            module = import_module(f"bench.{name}")
            print(f"\n{name}: {module.__doc__.splitlines()[0]} (load {psutil.getloadavg()[0]:.1f})")
            for row in module.measure(Path(scratch).resolve()):
                print(f"  {row}", flush=True)


if __name__ == "__main__":
    main()
