"""A scripted model on loopback. It speaks Chat Completions, Responses and Messages, and refuses
the histories that real providers refuse.

    with MockModel() as model:
        model.play(Call("Read", file_path="a.py"), "It sets x.")
        ...  # "openai/mock" at model.url + "/v1", or "anthropic/mock" at model.url
        assert "x = 1" in model.requests[1].results[0]
        assert not model.faults
"""

import itertools
import json
import select
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kit.model_checks import as_chat_messages, blocks_of, check, plain_text
from kit.model_streams import chunk, sse, stream_of

__all__ = ["Call", "Failure", "MockModel", "Reply", "Request", "chunk", "sse"]

SUMMARIZE = "Summarize this chat for yourself"

_numbers = itertools.count(1)


class Call:
    """A tool call. `raw` is sent in place of the arguments; an empty `id` is left out."""

    def __init__(self, tool, /, *, raw=None, id=None, **arguments):
        self.tool = tool
        self.id = f"call_{next(_numbers)}" if id is None else id
        self.arguments = json.dumps(arguments) if raw is None else raw


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    finish: str | None = None
    """As chat completions name it: "length" or "content_filter". Any other is sent as it is."""
    stall: float = 0
    """Seconds for which only keep-alives follow the text."""
    cut: bool = False
    """The connection closes before the reply is finished."""
    blocks: list | None = None
    """Messages API content, sent in place of `text` and `calls`."""
    reasoning: str = ""
    cached: int = 0
    """How many of the input's tokens are reported as read from the cache."""


@dataclass
class Failure:
    status: int
    message: str | bytes
    """Bytes are the whole body."""
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    size: int
    port: int
    """The client's, which tells one connection from another."""
    arrived: float = field(default_factory=time.monotonic)
    hung_up: bool = False
    """The client left while the reply was stalling."""

    @property
    def format(self):
        ending = self.path.rpartition("/")[2]
        return ending if ending in ("messages", "responses") else "chat"

    @property
    def messages(self):
        body = self.body
        return as_chat_messages(body["input"]) if self.format == "responses" else body["messages"]

    @property
    def text(self):
        """All that the model is told, apart from the arguments of its own calls."""
        system = self.body.get("system") or self.body.get("instructions")
        parts = [system, *(message.get("content") for message in self.messages)]
        return "\n".join(filter(None, map(plain_text, parts)))

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def results(self):
        """The results of the latest reply's calls."""
        found = []
        for message in self.messages:
            if message["role"] == "assistant":
                found = []
            elif message["role"] == "tool":
                found.append(plain_text(message["content"]))
            else:
                found += [
                    plain_text(block["content"]) for block in blocks_of(message, "tool_result")
                ]
        return found


class MockModel:
    """Answers each request with the next step of the script, and then with `otherwise`.

    A step is text, a Call, a list of Calls, a Reply, a Failure, the bytes of an event stream,
    a tuple of such bytes to send a tenth of a second apart, or a function from the Request to any
    of these.
    """

    def __init__(self, tls=None):
        """With `tls`, a server's SSLContext, it speaks HTTPS."""
        self.requests = []
        self.faults = []
        """What was wrong with requests, or with the script. A test should end with none."""
        self.otherwise = "Done."
        self.window = None
        """A request of more bytes overflows. It takes no step, and is not in `requests`."""
        self.overflows = 0
        self.pages = {}
        """The JSON that a GET of each path gives."""
        self.summary = "The work is under way."
        """The step that answers a request for a summary. Those go to `summaries`."""
        self.summaries = []
        self.script = deque()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def play(self, *steps):
        self.script = deque(steps)

    def respond(self, request):
        try:
            check(request)
        except ValueError as error:
            self.faults.append(f"invalid request: {error}")
            return Failure(400, str(error))
        with self._lock:
            if self.window is not None and request.size > self.window:
                self.overflows += 1
                return Failure(400, "The input exceeds the context window of this model.")
            if SUMMARIZE in json.dumps(request.messages[-1]):
                self.summaries.append(request)
                step = self.summary
            else:
                self.requests.append(request)
                step = self.script.popleft() if self.script else self.otherwise
        try:
            step = step(request) if callable(step) else step
        except Exception as error:
            self.faults.append(f"the script raised {error!r}")
            return Failure(400, repr(error))
        match step:
            case str():
                return Reply(step)
            case Call():
                return Reply(calls=[step])
            case list():
                return Reply(calls=step)
        return step


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # a client may reset a connection that it has kept open
            super().handle()

    def do_GET(self):
        page = self.server.model.pages.get(self.path)
        self._start(200 if page else 404, "application/json", {})
        self.wfile.write(json.dumps(page).encode())

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        path, port = self.path.partition("?")[0], self.client_address[1]
        request = Request(path, headers, json.loads(data), len(data), port)
        with suppress(ConnectionError):
            match answer := self.server.model.respond(request):
                case Failure(status, message, more):
                    self._start(status, "application/json", more)
                    error = {"type": "error", "error": {"type": "error", "message": message}}
                    is_body = isinstance(message, bytes)
                    self.wfile.write(message if is_body else json.dumps(error).encode())
                case bytes():
                    self._start(200, "text/event-stream", {})
                    self.wfile.write(answer)
                case tuple():
                    self._start(200, "text/event-stream", {})
                    for piece in answer:
                        self.wfile.write(piece)
                        time.sleep(0.1)
                case Reply(stall=0, cut=False):  # the one case that leaves the connection open
                    body = sse(*itertools.chain(*stream_of(request, answer)))
                    self._start(200, "text/event-stream", {"Content-Length": len(body)})
                    self.wfile.write(body)
                case _:
                    self._start(200, "text/event-stream", {})
                    self._stream(request, answer)

    def _start(self, status, kind, headers):
        self.send_response(status)
        closing = {} if "Content-Length" in headers else {"Connection": "close"}
        for name, value in {"Content-Type": kind, **closing, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _stream(self, request, reply):
        start, middle, end = stream_of(request, reply)
        self.wfile.write(sse(*start))
        deadline = time.monotonic() + reply.stall
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self.connection], [], [], min(left, 0.2))[0]:
                request.hung_up = True
                return
            with suppress(ConnectionError):  # the next select notices
                self.wfile.write(b": keep-alive\n\n")
        self.wfile.write(sse(*middle, *([] if reply.cut else end)))
