"""A scripted model on loopback. It speaks chat completions and the Messages API, and refuses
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
    """As chat completions name it: "length" or "content_filter"."""
    stall: float = 0
    """Seconds for which only keep-alives follow the text."""
    cut: bool = False
    """The connection closes before the reply is finished."""
    blocks: list | None = None
    """Messages API content, sent in place of `text` and `calls`."""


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
    arrived: float = field(default_factory=time.monotonic)
    hung_up: bool = False
    """The client left while the reply was stalling."""

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        """All that the model is told, apart from the arguments of its own calls."""
        parts = [self.body.get("system"), *(message.get("content") for message in self.messages)]
        return "\n".join(filter(None, map(_plain, parts)))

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
                found.append(_plain(message["content"]))
            else:
                found += [_plain(block["content"]) for block in _blocks(message, "tool_result")]
        return found


class MockModel:
    """Answers each request with the next step of the script, and then with `otherwise`.

    A step is text, a Call, a list of Calls, a Reply, a Failure, the bytes of an event stream,
    or a function from the Request to any of these.
    """

    def __init__(self):
        self.requests = []
        self.faults = []
        """What was wrong with requests, or with the script. A test should end with none."""
        self.otherwise = "Done."
        self.window = None
        """A request of more bytes overflows. It takes no step, and is not in `requests`."""
        self.overflows = 0
        self.script = deque()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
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
            _check(request)
        except ValueError as error:
            self.faults.append(f"invalid request: {error}")
            return Failure(400, str(error))
        with self._lock:
            if self.window is not None and request.size > self.window:
                self.overflows += 1
                return Failure(400, "The input exceeds the context window of this model.")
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


def sse(*events):
    """An event stream of JSON objects. A string, such as "[DONE]", is sent as it is."""
    lines = []
    for event in events:
        if isinstance(event, dict) and "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
    return "".join(lines).encode()


def chunk(finish=None, **delta):
    """One event of a chat completion."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    head = {"id": "reply", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    return {**head, "choices": [choice]}


def _plain(content):
    if isinstance(content, list):
        return "\n".join(filter(None, (_plain(b.get("text", b.get("content"))) for b in content)))
    return content if isinstance(content, str) else ""


def _blocks(message, kind):
    content = message.get("content")
    return [block for block in content if block["type"] == kind] if type(content) is list else []


def _require(condition, fault):
    if not condition:
        raise ValueError(fault)


def _check(request):
    json.dumps(request.body, ensure_ascii=False).encode()  # raises for a lone surrogate
    _require(request.messages, "no messages")
    _require(request.messages[-1]["role"] != "assistant", "the last message is the model's own")
    if request.path.endswith("/messages"):
        _require(request.messages[0]["role"] == "user", "the first message is not the user's")
        _require(json.dumps(request.body).count('"cache_control": {') <= 4, "too many breakpoints")
        turns = list(map(_messages_turn, request.messages))
        _require(request.tools or not any(calls for calls, _ in turns), "tool_use without tools")
    else:
        turns = list(map(_chat_turn, request.messages))
    seen, unanswered = set(), []
    for calls, results in turns:
        _require(results == unanswered[: len(results)], "a result is stray or out of order")
        _require(results or not unanswered, "a call has no result")
        unanswered = unanswered[len(results) :] + calls
        for call in calls:
            _require(call and call not in seen, "a call's id is missing or repeated")
            seen.add(call)
    _require(not unanswered, "a call has no result")


def _chat_turn(message):
    """The ids that a message calls, and those that it answers."""
    if message["role"] == "tool":
        return [], [message.get("tool_call_id")]
    calls = message.get("tool_calls") or []
    _require(calls or _plain(message.get("content")).strip(), "a blank message")
    for call in calls:
        arguments = json.loads(call["function"]["arguments"])
        _require(isinstance(arguments, dict), "a call's arguments are not an object")
    return [call.get("id") for call in calls], []


def _messages_turn(message):
    _require(message["role"] in ("user", "assistant"), f"the role {message['role']}")
    _require(message["content"], "a blank message")
    _require(all(b["text"].strip() for b in _blocks(message, "text")), "a blank text block")
    _require(all(b.get("signature") for b in _blocks(message, "thinking")), "unsigned thinking")
    calls, results = _blocks(message, "tool_use"), _blocks(message, "tool_result")
    _require(all(isinstance(c["input"], dict) for c in calls), "a call's input is not an object")
    _require(not results or message["content"][: len(results)] == results, "text before results")
    return [call["id"] for call in calls], [result["tool_use_id"] for result in results]


def _chat_stream(reply, tokens):
    """The events before the stall, after it, and at the end."""
    middle = []
    for index, call in enumerate(reply.calls):
        head = {"index": index, "type": "function", "function": {"name": call.tool}}
        middle.append(chunk(tool_calls=[head | {"id": call.id} if call.id else head]))
        for piece in _halves(call.arguments):
            middle.append(chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    finish = chunk(reply.finish or ("tool_calls" if reply.calls else "stop"))
    end = [finish, {**finish, "choices": [], "usage": usage}, "[DONE]"]
    return [chunk(role="assistant", content=reply.text)], middle, end


def _messages_stream(reply, tokens):
    blocks = reply.blocks
    if blocks is None:
        blocks = [{"type": "text", "text": reply.text}] if reply.text else []
        for call in reply.calls:
            use = {"type": "tool_use", "id": call.id, "name": call.tool, "input": call.arguments}
            blocks.append(use)
    usage = {"input_tokens": tokens, "output_tokens": 1}
    message = {"id": "reply", "type": "message", "role": "assistant", "content": [], "usage": usage}
    events = [_block_events(index, block) for index, block in enumerate(blocks)]
    usual = "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
    stop = {"length": "max_tokens", "content_filter": "refusal"}.get(reply.finish, usual)
    end = [
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    start = [{"type": "message_start", "message": message}, *itertools.chain(*events[:1])]
    return start, list(itertools.chain(*events[1:])), end


def _block_events(index, block):
    empty, deltas = dict(block), []
    for name in ("text", "thinking", "signature"):
        if name in block:
            empty[name] = ""
            deltas.append({"type": f"{name}_delta", name: block[name]})
    if "input" in block:
        empty["input"] = {}
        text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
        deltas += [{"type": "input_json_delta", "partial_json": piece} for piece in _halves(text)]
    return [
        {"type": "content_block_start", "index": index, "content_block": empty},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path.partition("?")[0], headers, json.loads(data), len(data))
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
                case _:
                    self._start(200, "text/event-stream", {})
                    self._stream(request, answer)

    def _start(self, status, kind, headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _stream(self, request, reply):
        stream = _messages_stream if request.path.endswith("/messages") else _chat_stream
        start, middle, end = stream(reply, request.size // 4)
        self.wfile.write(sse(*start))
        deadline = time.monotonic() + reply.stall
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self.connection], [], [], min(left, 0.2))[0]:
                request.hung_up = True
                return
            with suppress(ConnectionError):  # the next select notices
                self.wfile.write(b": keep-alive\n\n")
        self.wfile.write(sse(*middle, *([] if reply.cut else end)))
