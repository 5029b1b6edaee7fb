"""The demo's project, and what its scripted model says."""

import shlex
import sys
from dataclasses import field
from typing import Any

from tandem.frozen import Frozen

SOURCE = "stats.py"
FILES = {
    SOURCE: '''"""Small statistics."""


def mean(values):
    return sum(values) / len(values)


def median(values):
    ordered = sorted(values)
    middle = len(ordered) // 2
    return ordered[middle]
''',
    "test_stats.py": """import unittest

from stats import median


class MedianTest(unittest.TestCase):
    def test_odd(self):
        self.assertEqual(median([3, 1, 2]), 2)

    def test_even(self):
        self.assertEqual(median([4, 1, 3, 2]), 2.5)
""",
}
PROMPT = "Make the failing test pass."
TYPED = ('"""Small statistics."""', '"""Small statistics, with no dependencies."""')
"""What the demo's user changes, unsaved, while the model works."""

TEST = [sys.executable, "-B", "-m", "unittest", "-q"]
TEST_LINE = shlex.join(TEST)


class Turn(Frozen):
    text: str
    tool: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict[str, Any])


TURNS = [
    Turn("I'll run the tests first.", "Bash", {"command": TEST_LINE}),
    Turn("test_even fails, so I'll look at median.", "Read", {"file_path": SOURCE}),
    Turn(
        "With an even count it should average the two middle values.",
        "Edit",
        {
            "file_path": SOURCE,
            "old_string": "    return ordered[middle]\n",
            "new_string": "    if len(ordered) % 2:\n"
            "        return ordered[middle]\n"
            "    return mean(ordered[middle - 1 : middle + 1])\n",
        },
    ),
    Turn("median now averages the two middle values of an even count."),
]


def _edit(file: str, old: str, new: str) -> Turn:
    return Turn("", "Edit", {"file_path": file, "old_string": old, "new_string": new})


ATTEMPTS = {
    "wrong-fix": [_edit(SOURCE, "ordered[middle]", "ordered[middle - 1]"), Turn("Fixed.")],
    "weakened-test": [_edit("test_stats.py", "2.5", "3"), Turn("The tests pass now.")],
    "right-fix": TURNS[2:],
}
"""What each of three models does with the same prompt."""
