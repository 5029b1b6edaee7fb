import os
import signal

import pytest
from hypothesis import settings

from kit import needs
from kit.agent import Agent
from kit.model import MockModel
from kit.world import World

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every program that a test starts.
# A handler, unlike that, is not inherited.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, lambda number, frame: None)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if any(isinstance(each, str) and each.startswith("overlay") for each in parameters):
            item.add_marker("bubblewrap")


def pytest_runtest_setup(item):
    if item.get_closest_marker("bubblewrap"):
        needs.program("bwrap")


@pytest.fixture
def model():
    with MockModel() as model:
        yield model
    assert not model.faults


@pytest.fixture
def world(tmp_path, monkeypatch, model):
    world = World(tmp_path.resolve(), model)
    for name in [name for name in os.environ if name.startswith("TANDEM_") or "API_KEY" in name]:
        monkeypatch.delenv(name)
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    return world


@pytest.fixture
def sandboxed(world):
    world.configure(sandbox="require")


@pytest.fixture
def no_sandbox(world):
    world.configure(sandbox="off")


@pytest.fixture
async def agent(world):
    agent = Agent(world)
    yield agent
    await agent.close()
