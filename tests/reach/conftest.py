import os
import socket

import pytest

from kit.servers import file_server


@pytest.fixture(params=["overlay", "mirror"], autouse=True)
def backend(request, world):
    world.configure(sandbox="require", sandbox_backend=request.param)
    return request.param


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """What host names resolve to. No test asks a real name server, or the machine's proxy."""
    known = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1"}

    def look_up(host, port, *rest, **more):
        if host not in known:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (known[host], port))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return known


@pytest.fixture
def site(tmp_path):
    with file_server(tmp_path / "site") as server:
        (server.folder / "page").write_text("the page\n")
        yield server


@pytest.fixture
def internet(site, monkeypatch):
    """The user's own proxy, behind which every host serves `site`."""
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://me:pa%40ss@127.0.0.1:{site.port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return site


@pytest.fixture
def answering(agent):
    """Call it with the choice that every approval gets. Returns the list of those asked."""

    def answer(choice, after=0):
        asked = []

        def hear(chat, event):
            agent.events.append(event)
            if event.type == "approval_requested":
                asked.append(event)
                agent.later(after, lambda: agent.session.settle(event.request, choice))

        agent.engine.frontend = type(agent.engine.frontend)(hear, interactive=True)
        return asked

    return answer
