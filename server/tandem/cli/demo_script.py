"""What the demo plays on: a scratch project, and a model on loopback that follows a script."""

import asyncio
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field
from pathlib import Path
from typing import Any

from tandem.frozen import Frozen
from tandem.sandbox.fs import remove
from tandem_tools.contract import Json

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
TANDEM = (sys.executable, "-P", "-m", "tandem")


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


async def serve_scripts(scripts: Mapping[str, Sequence[Turn]]) -> asyncio.Server:
    """Each model, by its name, plays its own."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        if b"/chat/completions" not in head.partition(b"\r\n")[0]:  # Tandem asks what it serves
            writer.write(b"HTTP/1.0 404 Not Found\r\n\r\n")
            writer.close()
            return
        length = int(head.partition(b"content-length:")[2].split()[0])
        request = json.loads(await reader.readexactly(length))
        turns = scripts[request["model"]]
        step = sum(message["role"] == "assistant" for message in request["messages"])
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        writer.write(_stream(turns[min(step, len(turns) - 1)], step))
        await writer.drain()
        writer.close()

    return await asyncio.start_server(answer, "127.0.0.1", 0)


def _stream(turn: Turn, step: int) -> bytes:
    delta: dict[str, Any] = {"role": "assistant", "content": turn.text}
    if turn.tool:
        function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
        call = {"index": 0, "id": f"call_{step}", "type": "function", "function": function}
        delta["tool_calls"] = [call]
    choices: list[dict[str, Any]] = [
        {"index": 0, "delta": delta, "finish_reason": None},
        {"index": 0, "delta": {}, "finish_reason": "tool_calls" if turn.tool else "stop"},
    ]
    head = {"id": "demo", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    events = [*(json.dumps(head | {"choices": [choice]}) for choice in choices), "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events).encode()


@contextmanager
def scratch_project() -> Generator[Path]:
    """In a folder where the user's own settings and chats play no part."""
    scratch = Path(tempfile.mkdtemp(prefix="tandem-demo-")).resolve()
    try:
        root = scratch / "project"
        (root / ".tandem").mkdir(parents=True)
        for name, text in FILES.items():
            (root / name).write_bytes(text.encode())
        yield root
    finally:
        remove(scratch)


def environment(root: Path) -> dict[str, str]:
    environ = {name: value for name, value in os.environ.items() if not name.startswith("TANDEM_")}
    homes = {"XDG_CONFIG_HOME": root.parent / "config", "XDG_STATE_HOME": root.parent / "state"}
    return environ | {name: str(folder) for name, folder in homes.items()}


def settings(model: asyncio.Server) -> Json:
    return {
        "model": "openai/scripted",
        "api_base": f"http://127.0.0.1:{model.sockets[0].getsockname()[1]}/v1",
        "verify": TEST_LINE,
        "sandbox": "require" if os.environ.get("TANDEM_SANDBOX") == "require" else "auto",
        "sandbox_backend": os.environ.get("TANDEM_SANDBOX_BACKEND", "auto"),
        "sandbox_read": [sys.prefix, sys.base_prefix],
        "claude_settings": "off",
    }
