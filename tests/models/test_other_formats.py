"""Providers with a format of their own, which litellm translates: here Gemini and Bedrock."""

import json
import struct
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from zlib import crc32

import pytest

from kit.model import sse
from tandem.core.events import Reasoning, Retrying


class Replay(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(self.server.streams.pop(0))

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Replay) as server:
        server.bodies, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def candidate(*parts, **more):
    usage = {"promptTokenCount": 30, "candidatesTokenCount": 3, "totalTokenCount": 33}
    content = {"role": "model", "parts": parts}
    return {"candidates": [{"content": content, **more}], "usageMetadata": usage}


async def test_a_call_goes_back_with_its_signature(talk, server):
    call = {
        "functionCall": {"name": "Read", "args": {"file_path": "a"}},
        "thoughtSignature": "c2ln",
    }
    server.streams = [
        sse(candidate({"text": "Looking."}), candidate(call, finishReason="STOP")),
        sse(candidate({"text": "Half"}, finishReason="MAX_TOKENS")),
    ]
    chat = talk("gemini/gemini-2.5-pro", api_base=server.url)
    reply = await chat.step()
    assert (reply.text, json.loads(reply.calls[0].arguments)) == ("Looking.", {"file_path": "a"})
    assert reply.usage.input_tokens == 30 and reply.usage.cost > 0
    assert (await chat.ask()).finish == "length"
    assert server.bodies[1]["contents"][1]["parts"][-1]["thoughtSignature"] == "c2ln"


async def test_a_stream_that_just_ends_is_retried(talk, server):
    server.streams = [
        sse(candidate({"text": "Half"})),
        sse(candidate({"text": "Whole."}, finishReason="STOP")),
    ]
    chat = talk("gemini/gemini-2.5-pro", api_base=server.url)
    assert (await chat.ask()).text == "Whole."
    assert len(chat.heard(Retrying)) == 1


@pytest.mark.parametrize(
    ("reason", "finish"), [("MALFORMED_FUNCTION_CALL", "other"), ("RECITATION", "content_filter")]
)
async def test_geminis_own_stop_reasons_are_seen(talk, server, reason, finish):
    server.streams = [sse(candidate({"text": "I will edit it."}), candidate(finishReason=reason))]
    reply = await talk("gemini/gemini-2.5-pro", api_base=server.url).ask()
    assert (reply.finish, reply.stop_reason) == (finish, reason)


async def test_geminis_thoughts_are_asked_for_and_shown(talk, server):
    thought = candidate({"text": "Hm.", "thought": True})
    server.streams = [sse(thought, candidate({"text": "Yes."}, finishReason="STOP"))]
    chat = talk("gemini/gemini-3.8-flash", api_base=server.url, reasoning="low")
    assert (await chat.ask()).text == "Yes." and chat.heard(Reasoning) == [Reasoning("Hm.")]
    asked = server.bodies[0]["generationConfig"]["thinkingConfig"]
    assert asked == {"thinkingLevel": "low", "includeThoughts": True}


def aws_events(*events):
    """Bedrock's binary framing, of pairs of an event's type and its body."""
    stream = b""
    for kind, body in events:
        fields = {":message-type": "event", ":event-type": kind}
        headers = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for name, value in fields.items()
        )
        payload = json.dumps(body).encode()
        lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        frame = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
        stream += frame + struct.pack(">I", crc32(frame))
    return stream


def converse(stop_reason):
    def at(index, kind, **fields):
        return f"contentBlock{kind}", {"contentBlockIndex": index, **fields}

    usage = {"inputTokens": 5, "outputTokens": 7, "totalTokens": 1112}
    usage |= {"cacheReadInputTokens": 1000, "cacheWriteInputTokens": 100}
    return aws_events(
        at(0, "Delta", delta={"reasoningContent": {"text": "First "}}),
        at(0, "Delta", delta={"reasoningContent": {"text": "look."}}),
        at(0, "Delta", delta={"reasoningContent": {"signature": "sealed"}}),
        at(0, "Stop"),
        at(1, "Start", start={"toolUse": {"toolUseId": "t1", "name": "Read"}}),
        at(1, "Delta", delta={"toolUse": {"input": '{"file_path": "a"}'}}),
        at(1, "Stop"),
        ("messageStop", {"stopReason": stop_reason}),
        ("metadata", {"usage": usage, "metrics": {"latencyMs": 1}}),
    )


async def test_claude_on_bedrock_thinks_is_cached_and_gets_its_thinking_back(talk, server):
    server.streams = [converse("tool_use"), converse("malformed_tool_use")]
    name = "bedrock/us.anthropic.claude-sonnet-5-5"
    chat = talk(name, api_base=server.url, key_command="echo a-bedrock-key")
    usage = (await chat.step()).usage
    assert "".join(event.text for event in chat.heard(Reasoning)) == "First look."
    assert (usage.input_tokens, usage.cached_tokens) == (1105, 1000)
    assert usage.cost == pytest.approx((5 * 2.2 + 1000 * 0.11 + 100 * 2.75 + 7 * 11) / 1e6)
    assert (await chat.ask()).finish == "other"
    body = server.bodies[1]
    thought = {"reasoningText": {"text": "First look.", "signature": "sealed"}}
    assert body["messages"][1]["content"][0] == {"reasoningContent": thought}
    assert body["additionalModelRequestFields"]["thinking"]["display"] == "summarized"
    assert "cachePoint" in body["system"][-1] and "cachePoint" in body["messages"][2]["content"][-1]
