from pathlib import Path

import pytest

from tandem.workspace.apply.via_editor import landed, untouched
from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Change


def change(base, new):
    return Change(Path("a.py"), FileState(base.encode()), FileState(new.encode()))


@pytest.mark.parametrize(
    ("base", "new", "now", "expected"),
    [
        ("x = 1\n", "x = 2\n", "x = 2  # typed\n", True),
        ("x = 1\n", "x = 2\n", "my_x = 2\n", True),
        ("a\nb\n", "a\nb\nnew\n", "a\nb\nnew\ntyped\n", True),
        ("a\nb\n", "a\nb\nnew\n", "a\nb typed\nnew\n", True),
        # The user's own typing merely holds the same characters or lines.
        ("x = 1\n", "x = 12\n", "x = 1  # 2\n", False),
        ("a\n", "a\nf()\n", "a\nif (x):\n", False),
        ("f\n", "f\nreturn x\n", "f\ndef g():\nreturn x\n", False),
        ("a\nb\nc\n", "a\nc\n", "a\nb typed\nc\n", False),
    ],
)
def test_landed(base, new, now, expected):
    assert landed(change(base, new), FileState(now.encode())) is expected


def test_most_of_a_long_edit_is_not_the_whole():
    lines = [f"line {number}\n" for number in range(3000)]
    long = change("", "".join(lines))
    assert not landed(long, FileState("".join(lines[:-1]).encode()))
    assert landed(long, FileState("".join([*lines, "typed\n"]).encode()))


@pytest.mark.parametrize(
    ("now", "expected"), [(b"A\nb\n", True), (b"a\nB\n", True), (b"a\nnew\nmine\n", False)]
)
def test_an_edit_that_may_have_landed_is_not_sent_again(now, expected):
    assert untouched(change("a\nb\n", "a\nb\nnew\n"), FileState(now)) is expected
