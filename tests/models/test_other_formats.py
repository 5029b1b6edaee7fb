"""Providers with a format or a log-in of their own, which only litellm reaches."""

import json
import struct
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from zlib import crc32

import pytest

from kit.model import Reply, chunk, sse
from tandem.core.events import Reasoning, Retrying
from tandem.core.ports import ContextOverflow, ModelError
from tandem.models.litellm_worker.process import Worker


class Replay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":  # litellm asks Ollama about the model
            self.send_error(404)
            return
        self.server.bodies.append(body)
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
    assert len(chat.events_of(Retrying)) == 1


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
    assert (await chat.ask()).text == "Yes." and chat.events_of(Reasoning) == [Reasoning("Hm.")]
    asked = server.bodies[0]["generationConfig"]["thinkingConfig"]
    assert asked == {"thinkingLevel": "low", "includeThoughts": True}


def aws_events(*events):
    """Bedrock's binary framing, of pairs of an event's type and its body."""
    stream = b""
    for kind, body in events:
        sort = "exception" if kind.endswith("Exception") else "event"
        fields = {":message-type": sort, f":{sort}-type": kind}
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
    assert "".join(event.text for event in chat.events_of(Reasoning)) == "First look."
    assert (usage.input_tokens, usage.cached_tokens) == (1105, 1000)
    assert usage.cost == pytest.approx((5 * 2.2 + 1000 * 0.11 + 100 * 2.75 + 7 * 11) / 1e6)
    assert (await chat.ask()).finish == "other"
    body = server.bodies[1]
    thought = {"reasoningText": {"text": "First look.", "signature": "sealed"}}
    assert body["messages"][1]["content"][0] == {"reasoningContent": thought}
    assert body["additionalModelRequestFields"]["thinking"]["display"] == "summarized"
    assert "cachePoint" in body["system"][-1] and "cachePoint" in body["messages"][2]["content"][-1]


def failed_response(code, message):
    response = {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": []}
    response |= {"status": "failed", "error": {"code": code, "message": message}}
    return sse({"type": "response.failed", "sequence_number": 1, "response": response})


BUSY = {"error": {"code": 503, "message": "Too busy."}}
ERRORS_IN_A_STREAM = {
    "gemini/gemini-2.5-pro": sse(candidate({"text": "Half"}), BUSY),
    "bedrock/us.anthropic.claude-sonnet-5-5": aws_events(
        ("throttlingException", {"message": "Too busy."})
    ),
    "azure/gpt-5.5": failed_response("server_error", "Too busy."),
    "azure/my-deployment": sse(chunk(content="Half"), BUSY),
    "together_ai/mock": sse(chunk(content="Half"), BUSY),
}


@pytest.mark.parametrize("name", ERRORS_IN_A_STREAM)
async def test_an_error_in_a_stream_is_retried_and_told_in_its_own_words(talk, server, name):
    server.streams = [ERRORS_IN_A_STREAM[name]] * 3
    with pytest.raises(ModelError, match=r"^([A-Z]+ - )?Too busy\.$"):
        await talk(name, api_base=server.url, key_command="echo a-key").ask()
    assert len(server.bodies) == 3


@pytest.mark.parametrize(
    ("name", "stream"),
    [
        ("azure/gpt-5.5", failed_response("context_length_exceeded", "No.")),
        ("azure/mock", sse({"error": {"code": "context_length_exceeded", "message": "No."}})),
        ("together_ai/mock", sse({"error": {"code": 400, "message": "The prompt is too long."}})),
    ],
    ids=["responses", "by its code", "by its words"],
)
async def test_an_overflow_is_recognized_in_a_stream(talk, server, name, stream):
    server.streams = [stream] * 3
    with pytest.raises(ContextOverflow):
        await talk(name, api_base=server.url, key_command="echo a-key").ask()


async def test_a_stream_that_breaks_off_is_told_of_once(talk, server):
    server.streams = [sse(candidate({"text": "Half"}))] * 3
    with pytest.raises(ModelError, match=r"^Stream ended before a finish_reason was received$"):
        await talk("gemini/gemini-2.5-pro", api_base=server.url).ask()


async def test_missing_credentials_are_not_retried(talk, server):
    chat = talk("azure/mock", api_base=server.url)
    with pytest.raises(ModelError, match="AZURE_OPENAI_API_KEY"):
        await chat.ask()
    assert not chat.events_of(Retrying)


@pytest.fixture
async def own_worker(model, server, tmp_path, monkeypatch):
    """It is logged in to Copilot and ChatGPT, and lacks Google's packages."""
    (tmp_path / "access-token").write_text("a-token")
    login = {"access_token": "a-token", "account_id": "a", "expires_at": time.time() + 3600}
    (tmp_path / "auth.json").write_text(json.dumps(login))
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['google'] = None")
    for variable in ("GITHUB_COPILOT_TOKEN_DIR", "CHATGPT_TOKEN_DIR", "PYTHONPATH"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setenv("CHATGPT_API_BASE", model.url)
    monkeypatch.setenv("OLLAMA_API_BASE", server.url)
    worker = Worker()
    yield worker
    await worker.close()


async def test_ollamas_error_in_a_stream_is_retried(talk, server, own_worker):
    for name in ("ollama_chat/mock", "ollama/mock"):
        server.streams = [b'{"error": "It can\'t be parsed."}\n'] * 3
        with pytest.raises(ModelError, match=r"^It can't be parsed\.$"):
            await talk(name, api_base=server.url, worker=own_worker).ask()
        assert not server.streams


async def test_a_missing_package_is_named_and_not_retried(talk, own_worker):
    chat = talk("vertex_ai/gemini-2.5-pro", worker=own_worker)
    with pytest.raises(ModelError, match=r"Install litellm\[google] "):
        await chat.ask()
    assert not chat.events_of(Retrying)


async def test_claude_at_copilot_gets_the_users_reasoning_level(talk, model, own_worker):
    await talk("github_copilot/claude-sonnet-4.6", worker=own_worker, reasoning="low").ask()
    assert model.requests[0].body["reasoning_effort"] == "low"


async def test_chatgpt_is_asked_for_summaries_in_one_session_a_chat(talk, model, own_worker):
    model.play(Reply("First.", reasoning="Hm."))
    chat = talk("chatgpt/gpt-5.5", worker=own_worker, cache_key="the-chat")
    await chat.step()
    await chat.step()
    first, second = model.requests
    assert first.body["reasoning"] == {"effort": "medium", "summary": "auto"}
    assert first.headers["session_id"] == second.headers["session_id"]


async def test_gemini_searches_with_googles_tool(talk, server):
    page = {"web": {"uri": "https://zoo.example/otters", "title": "Otters"}}
    found = {"groundingChunks": [page], "webSearchQueries": ["otters"]}
    answer = candidate({"text": "They swim."}, finishReason="STOP", groundingMetadata=found)
    server.streams = [sse(answer)]
    reply = await talk("gemini/gemini-3.8-flash", api_base=server.url).client.search("otters")
    assert server.bodies[0]["tools"] == [{"googleSearch": {}}]
    assert reply.text == "They swim.\n\nSources:\nOtters https://zoo.example/otters"
