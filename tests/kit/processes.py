"""Which processes are running. Zombies are not: Monty may reap a worker only at its next script."""

from contextlib import suppress

import psutil


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def running_children(*, recursive=False):
    return set(filter(is_running, psutil.Process().children(recursive=recursive)))


def command_line(process):
    """Empty if the process has ended meanwhile."""
    with suppress(psutil.NoSuchProcess):
        return process.cmdline()
    return []
