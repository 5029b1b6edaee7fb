"""A model server on loopback that plays a script, in the chat completions format."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from typing import Any

from .script import Turn


async def serve_scripts(scripts: Mapping[str, Sequence[Turn]]) -> asyncio.Server:
    """Each model, by its name, plays its own."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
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
