"""A row of the report, and the statistics that go into one."""

import time
from dataclasses import dataclass
from statistics import median, quantiles


@dataclass(frozen=True)
class Row:
    what: str
    value: float
    form: str = "{:.2f}×"
    detail: str = ""

    def __str__(self):
        return f"{self.what:64}{self.form.format(self.value):>11}  {self.detail}".rstrip()


def times(what, ours, theirs):
    """A ratio of two durations in seconds."""
    return Row(what, ours / theirs, detail=f"{ours * 1000:,.1f} / {theirs * 1000:,.1f} ms")


def sizes(what, ours, theirs):
    """A ratio of two sizes in bytes."""
    scale, unit = (2**20, "MiB") if theirs > 2**20 else (2**10, "KiB")
    return Row(what, ours / theirs, detail=f"{ours / scale:,.1f} / {theirs / scale:,.1f} {unit}")


def duration(what, seconds):
    return Row(what, seconds * 1000, "{:,.1f} ms")


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turn(rounds, *measures):
    """The median of each measure. They take turns, so a busy moment costs them all alike."""
    samples = [[measure() for measure in measures] for _ in range(rounds + 1)]
    return [median(each) for each in zip(*samples[1:], strict=True)]  # the first warms up


def p99(samples):
    return quantiles(samples, n=100, method="inclusive")[-1]
