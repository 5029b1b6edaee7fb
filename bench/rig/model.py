"""A scripted model on loopback that takes no time.

Unlike the tests' model it never parses a request.
"""

import threading
import time
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from kit.model import SUMMARIZE, Call, chunk, sse


@dataclass(frozen=True)
class Streamed:
    """An answer that arrives word by word."""

    words: int
    seconds_apart: float


@dataclass
class Exchange:
    size: int
    arrived: float
    answered: float = 0


class InstantModel:
    """Answers with the steps of its script (text, a Call or Streamed), and then with "Done."."""

    def __init__(self):
        self.play()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self._server.handle_error = lambda *_: None  # a process that exits resets its connection
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def play(self, *script):
        self.script, self.exchanges, self.last_request = deque(script), [], b""

    @property
    def first_arrival(self):
        return self.exchanges[0].arrived

    @property
    def step_seconds(self):
        """The agent's own time for each step: from a reply until the next request is all in."""
        return [after.arrived - before.answered for before, after in pairwise(self.exchanges)]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        model = self.server.model
        body = self.rfile.read(int(self.headers["Content-Length"]))
        exchange = Exchange(len(body), time.perf_counter())
        if SUMMARIZE.encode() in body[-2000:]:  # it is no step
            step = "The work is under way."
        else:
            model.last_request = body
            model.exchanges.append(exchange)
            step = model.script.popleft() if model.script else "Done."
        words = [sse(chunk(content="word "))] * step.words if isinstance(step, Streamed) else []
        speak = _messages if "/messages" in self.path else _chat
        rest = speak("Done." if words else step, len(body) // 4)
        length = sum(map(len, words)) + len(rest)
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {length}"
        first, *later = [*words, rest]
        exchange.answered = time.perf_counter()  # before the write, which may cost us the core
        self.wfile.write(f"{head}\r\n\r\n".encode() + first)
        for piece in later:
            time.sleep(step.seconds_apart)
            self.wfile.write(piece)


def _chat(step, tokens):
    delta, finish = {"content": step}, "stop"
    if isinstance(step, Call):
        function = {"name": step.tool, "arguments": step.arguments}
        call = {"index": 0, "id": step.id, "type": "function", "function": function}
        delta, finish = {"tool_calls": [call]}, "tool_calls"
    usage = {"prompt_tokens": tokens, "completion_tokens": 10}
    return sse(chunk(role="assistant", **delta), chunk(finish) | {"usage": usage}, "[DONE]")


def _messages(step, tokens):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": step.id, "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": step.arguments}
    stop = {"stop_reason": "tool_use" if isinstance(step, Call) else "end_turn"}
    usage = {"input_tokens": tokens, "output_tokens": 1}
    message = {"id": "reply", "type": "message", "role": "assistant", "content": [], "usage": usage}
    return sse(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    )
