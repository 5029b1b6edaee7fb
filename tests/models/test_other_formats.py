"""Providers with a format of their own, which litellm translates. Gemini stands for them."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from kit.model import sse
from tandem.core.events import Retrying


class Gemini(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(self.server.streams.pop(0))

    def log_message(self, *_):
        pass


@pytest.fixture
def gemini():
    with HTTPServer(("127.0.0.1", 0), Gemini) as server:
        server.bodies, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def candidate(*parts, **more):
    usage = {"promptTokenCount": 30, "candidatesTokenCount": 3, "totalTokenCount": 33}
    content = {"role": "model", "parts": parts}
    return {"candidates": [{"content": content, **more}], "usageMetadata": usage}


async def test_a_call_goes_back_with_its_signature(talk, gemini):
    call = {
        "functionCall": {"name": "Read", "args": {"file_path": "a"}},
        "thoughtSignature": "c2ln",
    }
    gemini.streams = [
        sse(candidate({"text": "Looking."}), candidate(call, finishReason="STOP")),
        sse(candidate({"text": "Half"}, finishReason="MAX_TOKENS")),
    ]
    chat = talk("gemini/gemini-2.5-pro", api_base=gemini.url)
    reply = await chat.step()
    assert (reply.text, json.loads(reply.calls[0].arguments)) == ("Looking.", {"file_path": "a"})
    assert reply.usage.input_tokens == 30 and reply.usage.cost > 0
    assert (await chat.ask()).finish == "length"
    assert gemini.bodies[1]["contents"][1]["parts"][-1]["thoughtSignature"] == "c2ln"


async def test_a_stream_that_just_ends_is_retried(talk, gemini):
    gemini.streams = [
        sse(candidate({"text": "Half"})),
        sse(candidate({"text": "Whole."}, finishReason="STOP")),
    ]
    chat = talk("gemini/gemini-2.5-pro", api_base=gemini.url)
    assert (await chat.ask()).text == "Whole."
    assert len(chat.heard(Retrying)) == 1
