"""Addresses, keys, headers, certificates and proxies."""

import asyncio
import ssl
import subprocess
import sys

import pytest

from kit import needs
from kit.model import Failure, MockModel
from kit.world import bash
from tandem.core.ports import ModelError
from tandem.models.litellm_worker.process import Worker
from tandem.models.routes import choose_route


@pytest.mark.parametrize(
    ("provider", "api", "api_base", "url"),
    [
        ("anthropic", "auto", None, "https://api.anthropic.com/v1/messages"),
        ("openai", "auto", None, "https://api.openai.com/v1/responses"),
        ("openai", "auto", "https://api.openai.com/v1/", "https://api.openai.com/v1/responses"),
        ("openrouter", "auto", None, "https://openrouter.ai/api/v1/chat/completions"),
        ("openai", "auto", "http://h/v1", "http://h/v1/chat/completions"),
        ("openai", "auto", "http://h/v1/chat/completions", "http://h/v1/chat/completions"),
        ("azure", "responses", "http://h/openai/v1?v=1", "http://h/openai/v1/responses?v=1"),
        ("anthropic", "auto", "http://h/v1", "http://h/v1/messages"),
        ("", "messages", "http://h/x", "http://h/x/v1/messages"),
        ("gemini", "auto", None, "litellm"),
        ("openai", "litellm", None, "litellm"),
    ],
)
def test_routes(provider, api, api_base, url):
    route = choose_route(provider, api, api_base, {})
    assert ("litellm" if route.via_litellm else route.url) == url


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
async def test_steps_share_a_connection(talk, model, api):
    chat = talk(api=api)
    for _ in range(3):
        await chat.step()
    assert len({request.port for request in model.requests}) == 1


def test_a_direct_run_loads_neither_litellm_nor_another_http_library(world):
    run = "import sys, tandem; print(tandem.run('Hi.').reason, *sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", run], cwd=world.root, env=world.env)
    reason, *modules = printed.decode().split()
    assert reason == "done" and not {"litellm", "httpx", "aiohttp", "openai"} & set(modules)
    assert not (world.state / "worker.log").exists()


def key_of(request):
    return request.headers.get("x-api-key") or request.headers["authorization"].split()[1]


@pytest.fixture
def minting(tmp_path):
    """A command that prints minted-key-1, then minted-key-2, and so on."""
    return f"echo >> {tmp_path}/count; echo minted-key-$(grep -c '' {tmp_path}/count)"


async def test_headers_and_a_minted_key_are_sent(talk, model, name, minting):
    model.play("First.", Failure(401, "Expired."))
    chat = talk(name, headers={"X-Team": "otters"}, key_command=minting)
    for _ in range(3):
        await chat.step()
    assert [key_of(request)[-1] for request in model.requests] == ["1", "1", "2", "2"]
    assert {request.headers["x-team"] for request in model.requests} == {"otters"}


async def test_a_second_refused_key_ends_it(talk, model, minting):
    model.otherwise = lambda request: Failure(401, f"Bad key {key_of(request)}.")
    with pytest.raises(ModelError, match=r"Bad key \[key removed\].*key_command prints"):
        await talk(key_command=minting).ask()
    assert len(model.requests) == 2


async def test_child_runs_mint_one_key_between_them(talk, model, minting):
    chat = talk(key_command=minting)
    await asyncio.gather(*(chat.ask() for _ in range(4)))
    assert set(map(key_of, model.requests)) == {"minted-key-1"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo locked >&2; exit 3", "exit code 3. locked"),
        ("true", "printed nothing"),
        ("echo clé", "character that no key can have"),
    ],
)
async def test_a_key_command_that_gives_no_key(talk, model, command, message):
    with pytest.raises(ModelError, match=message):
        await talk(key_command=command).ask()
    assert not model.requests


async def test_another_providers_fallback_gets_neither(talk, model, second_provider):
    model.play(Failure(403, "No."))
    secrets = {"headers": {"X-Team": "otters"}, "key_command": "echo minted"}
    await talk(fallback_models=("deepseek/spare",), **secrets).ask()
    request = second_provider.requests[-1]
    assert key_of(request) == "deepseek-test-key" and "x-team" not in request.headers


@pytest.mark.parametrize("api", ["auto", "litellm"])
def test_neither_is_stored_even_if_a_command_or_the_server_repeats_it(world, minting, api):
    headers = {"X-Team": "otters", "X-Gateway-Token": "gateway-token-77"}
    world.configure(api=api, headers=headers, key_command=minting)
    world.configure(log_requests=True, cache_responses=True)
    world.save("notes", "minted-key-1 gateway-token-77\n")
    world.model.play(bash("cat notes"), lambda request: Failure(403, str(request.headers)))
    finished = world.cli("run", "Go.", "--allow", "run(cat *)")
    assert finished.code == 1 and "[key removed]" in finished.err
    stored = b"".join(path.read_bytes() for path in world.state.rglob("*") if path.is_file())
    for secret in ("minted-key-1", "gateway-token-77", "otters"):
        assert secret not in finished.err and secret.encode() not in stored


@pytest.mark.parametrize("headers", [{"X-A": "secret\r\nX-B: 1"}, {'"X A"': "secret"}])
def test_a_malformed_header_is_refused_without_its_value(world, headers):
    world.configure(headers=headers)
    finished = world.cli("run", "Go.")
    assert finished.code == 2 and "headers" in finished.err and "secret" not in finished.err


async def test_a_redirect_is_not_followed(talk, model, second_provider):
    before = len(second_provider.requests)
    model.play(Failure(307, "", {"Location": f"{second_provider.url}/v1/chat/completions"}))
    with pytest.raises(ModelError, match=r"redirects to http.*Correct api_base"):
        await talk().ask()
    assert len(second_provider.requests) == before


async def test_a_web_page_gets_advice(talk, model):
    model.otherwise = b"<html>Welcome</html>"
    with pytest.raises(ModelError, match="Check api_base"):
        await talk().ask()


@pytest.fixture
def company_server(tmp_path):
    """An HTTPS model, and a folder like the system's store that holds its certificate."""
    openssl, store, key = needs.program("openssl"), tmp_path / "store", tmp_path / "key.pem"
    store.mkdir()
    create = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    create += " -addext basicConstraints=CA:FALSE"
    files = ["-keyout", key, "-out", store / "company.pem"]
    subprocess.run([openssl, *create.split(), *files], check=True, capture_output=True)
    subprocess.run([openssl, "rehash", store], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(store / "company.pem", key)
    with MockModel(tls) as server:
        yield server, store


async def test_a_certificate_that_nobody_vouches_for_is_refused(talk, company_server, name):
    server, _ = company_server
    chat = talk(name, api_base=f"{server.url}/v1")
    with pytest.raises(ModelError, match=r"certificate of 127.* is not trusted.*SSL_CERT_FILE"):
        await chat.ask()
    assert not server.requests and not chat.events


async def test_the_systems_store_is_trusted_and_loopback_needs_no_proxy(
    talk, company_server, model, monkeypatch
):
    server, store = company_server
    for variable in ("SSL_CERT_FILE", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(store))  # where OpenSSL takes the system's to be
    with MockModel() as proxy:
        for variable in ("http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.setenv(variable, proxy.url)
            monkeypatch.setenv(variable.upper(), proxy.url)
        worker = Worker()
        for name in ("openai/mock", "openai/mock via litellm", "openrouter/mock via litellm"):
            for each in (server, model):
                await talk(name, api_base=f"{each.url}/v1", worker=worker).ask()
        await talk("anthropic/mock via litellm", worker=worker).ask()  # it reads no folder
        await worker.close()
    assert (len(server.requests), len(model.requests), proxy.requests) == (3, 4, [])


async def test_openais_own_variables_choose_the_organization_and_project(talk, model, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-1")
    await talk().ask()
    headers = model.requests[0].headers
    assert (headers["openai-organization"], headers["openai-project"]) == ("org-1", "proj-1")


@pytest.mark.parametrize("address", ["me:hunter2@localhost/v1", "http://localhost:port/v1"])
def test_a_bad_address_names_the_variable_that_holds_it(address):
    with pytest.raises(ModelError, match=r"^OPENAI_BASE_URL ") as error:
        choose_route("openai", "auto", None, {"OPENAI_BASE_URL": address})
    assert "hunter2" not in str(error.value)
