"""A row of the report, and the statistics that go into one."""

import time
from dataclasses import dataclass
from statistics import median, quantiles


@dataclass(frozen=True)
class Row:
    what: str
    value: float
    most: float | None = None
    """The target, if there is one."""
    detail: str = ""
    form: str = "{:.2f}×"

    @property
    def missed(self):
        return self.most is not None and self.value > self.most

    def __str__(self):
        target = "" if self.most is None else f"≤ {self.form.format(self.most)}"
        verdict = "" if self.most is None else "MISS" if self.missed else "ok"
        value = self.form.format(self.value)
        return f"{self.what:60}{value:>10}  {target:11}{verdict:6}{self.detail}".rstrip()


def times(what, ours, theirs, most=None):
    """A ratio of two durations in seconds."""
    return Row(what, ours / theirs, most, f"{ours * 1000:,.2f} / {theirs * 1000:,.2f} ms")


def sizes(what, ours, theirs, most=None):
    """A ratio of two sizes in bytes."""
    scale, unit = (2**20, "MiB") if theirs > 2**20 else (2**10, "KiB")
    return Row(what, ours / theirs, most, f"{ours / scale:,.1f} / {theirs / scale:,.1f} {unit}")


def duration(what, seconds, detail=""):
    return Row(what, seconds * 1000, None, detail, "{:,.1f} ms")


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
