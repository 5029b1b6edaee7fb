"""What a process and its children hold, to show that repeated work leaves nothing behind."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import psutil

_SLACK_BYTES = 6 * 2**20
"""Allocators keep some of what is freed, and the journal's page cache fills up to 2 MB."""
_POOLED_THREADS = 2 * min(32, psutil.cpu_count() + 4)
"""The server and litellm's worker each have asyncio's pool, which starts threads on demand."""


@dataclass(frozen=True)
class Footprint:
    processes: int
    descriptors: int
    threads: int
    memory: int

    def is_within(self, other):
        return (
            self.processes <= other.processes
            and self.descriptors <= other.descriptors
            and self.threads <= other.threads + _POOLED_THREADS
            and self.memory <= other.memory + _SLACK_BYTES
        )


def footprint(pid):
    while True:
        parent = psutil.Process(pid)
        with suppress(psutil.NoSuchProcess):  # a child has just gone: count again
            family = [parent, *parent.children(recursive=True)]
            return Footprint(
                len(family),
                sum(each.num_fds() for each in family),
                sum(each.num_threads() for each in family),
                sum(each.memory_info().rss for each in family),
            )


async def assert_returns_to(before, pid):
    """Some clearing up follows a run's end, so this waits for it."""
    for _ in range(200):
        if (now := footprint(pid)).is_within(before):
            return
        await asyncio.sleep(0.05)
    raise AssertionError(f"{before} has grown to {now}")
