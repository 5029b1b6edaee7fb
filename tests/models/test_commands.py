"""`tandem models`, `tandem login` and `--reasoning`."""

import json
import os
import pty
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from kit.model import Failure, Reply
from tandem.models.providers import PROVIDERS


def test_models_lists_what_the_keys_reach(world):
    world.env["ANTHROPIC_API_KEY"] = "another-key"
    current, *others = world.cli("models", "--json").lines
    assert (current["name"], current["current"], current["window"]) == ("openai/mock", True, None)
    assert {each["provider"] for each in others} == {"openai", "anthropic"}
    by_name = {each["name"]: each for each in others}
    assert by_name[PROVIDERS[0].model]["reasoning"] and not by_name["openai/gpt-4o"]["reasoning"]
    assert not any("embedding" in name for name in by_name)

    table = world.cli("models").out.decode().splitlines()
    [row] = [line for line in table if line.startswith("openai/gpt-4o ")]
    assert row.split()[1:4] == ["128,000", "2.50", "10.00"]
    assert not world.model.requests


def test_models_without_a_key_says_which_to_set(world):
    del world.env["OPENAI_API_KEY"]
    world.config_file.unlink()
    finished = world.cli("models")
    assert not finished.out and "ANTHROPIC_API_KEY" in finished.err


def test_a_run_takes_a_level_and_keeps_it_while_it_is_unfinished(world):
    world.model.play(Failure(403, "No."), Reply("Yes.", reasoning="Hm.", cached=500))
    assert world.cli("run", "Go.", "--reasoning", "low").code == 1
    finished = world.cli("run", "Go on.", "--chat", "last")
    assert [request.body["reasoning_effort"] for request in world.model.requests] == ["low"] * 2
    share = 500 / (world.model.requests[1].size // 4)
    assert f"{share:.0%} cached" in finished.err


class GitHub(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        device = {"device_code": "d", "user_code": "AB-12", "verification_uri": "the-page"}
        self.send_response(self.server.status)
        self.end_headers()
        answer = device if self.path == "/device" else {"access_token": "fresh"}
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def github(world):
    with HTTPServer(("127.0.0.1", 0), GitHub) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        world.env["GITHUB_COPILOT_DEVICE_CODE_URL"] = f"{url}/device"
        world.env["GITHUB_COPILOT_ACCESS_TOKEN_URL"] = f"{url}/token"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def log_in_at_a_terminal(world):
    ours, theirs = pty.openpty()
    with world.spawn("login", "github_copilot", stdin=theirs, stderr=theirs) as process:
        printed = process.stdout.read().decode()
    os.close(ours)
    os.close(theirs)
    return process.returncode, printed


def test_a_log_in_replaces_the_token_only_if_it_succeeds(world, github):
    token = world.home / ".config/litellm/github_copilot/access-token"
    token.parent.mkdir(parents=True)
    token.write_text("revoked")
    github.status = 500
    assert log_in_at_a_terminal(world)[0] == 1 and token.read_text() == "revoked"

    github.status = 200
    code, printed = log_in_at_a_terminal(world)
    assert code == 0 and "AB-12" in printed
    assert (token.read_text(), token.stat().st_mode & 0o777) == ("fresh", 0o600)
    assert list(token.parent.iterdir()) == [token]
    assert b"github_copilot/" in world.cli("models").out


@pytest.mark.parametrize(
    ("provider", "advice"), [("anthropic", "ANTHROPIC_API_KEY"), ("copilot", "needs a terminal")]
)
def test_a_log_in_that_cannot_be_is_a_usage_error(world, github, provider, advice):
    finished = world.cli("login", provider)
    assert finished.code == 2 and advice in finished.err


async def test_a_model_that_needs_a_log_in_says_how(world, agent):
    world.configure(model="github_copilot/gpt-5.5")
    ended = await agent.run()
    assert ended.reason == "error" and "tandem login github_copilot" in ended.text
