"""A real worker, shared because it is slow to start, and a new loopback model for each test."""

import asyncio
import os
from dataclasses import dataclass, field

import pytest

from kit.model import MockModel
from tandem.core.events import Text
from tandem.core.messages import Assistant, Request, System, ToolOutput, ToolSpec, User
from tandem.models.client import ModelClient
from tandem.models.connections import Connections, ModelOptions
from tandem.models.litellm_worker.process import Worker

# The test against a real server is opt-in.
collect_ignore = [] if os.environ.get("LLAMA_SERVER_URL") else ["test_llama_server.py"]

READ = ToolSpec(
    "Read",
    "Read a file.",
    {
        "type": "object",
        "properties": {"file_path": {"type": "string"}, "limit": {"type": "integer", "default": 9}},
        "required": ["file_path"],
    },
)


@dataclass
class Talk:
    """A conversation, kept as the core keeps one."""

    client: ModelClient
    messages: list = field(default_factory=lambda: [System("Be brief."), User("Go.")])
    events: list = field(default_factory=list)

    async def ask(self, tools=(READ,), **more):
        request = Request(tuple(self.messages), tools, **more)
        return await self.client.complete(request, self.events.append)

    async def step(self, **more):
        """Ask, and record the reply with a result for each call, or else a new prompt."""
        reply = await self.ask(**more)
        self.messages.append(Assistant(reply.text, reply.calls, reply.native))
        results = [ToolOutput(call.id, call.tool, f"got {call.id}", True) for call in reply.calls]
        self.messages += results or [User("Go on.")]
        return reply

    def events_of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def shown(self):
        return "".join(event.text for event in self.events_of(Text))


@pytest.fixture(scope="package")
def second_provider():
    """Where the environment says that DeepSeek is."""
    with MockModel() as mock:
        yield mock


@pytest.fixture(scope="package", autouse=True)
def environment(second_provider):
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ:
            if name.endswith(("_API_KEY", "_AUTH_TOKEN", "_API_BASE", "_BASE_URL")):
                patch.delenv(name)
        patch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_REGION_NAME", "us-east-1")
        patch.setenv("OPENAI_API_KEY", "openai-test-key")
        patch.setenv("DEEPSEEK_API_KEY", "deepseek-test-key")
        patch.setenv("DEEPSEEK_API_BASE", second_provider.url)
        yield


@pytest.fixture(scope="package")
def worker(environment):
    worker = Worker()
    worker.warm()
    yield worker
    asyncio.run(worker.close())


@pytest.fixture
async def talk(worker, model):
    """Begins a conversation. `NAME via API` is short for a model with that `api`."""
    opened = []

    def begin(name="openai/mock", *, worker=worker, **options):
        name, _, api = name.partition(" via ")
        usual = {"api_base": f"{model.url}/v1", "api": api or "auto", "retry_seconds": (0, 0)}
        opened.append(connections := Connections())
        connections.worker = worker
        return Talk(ModelClient(connections, ModelOptions(name, **usual | options)))

    yield begin
    for connections in opened:
        await connections.http.close()


@pytest.fixture(
    params=[
        "openai/mock",
        "openai/mock via responses",
        "anthropic/mock",
        # One for each of litellm's three HTTP clients.
        "openai/mock via litellm",
        "openrouter/mock via litellm",
        "anthropic/mock via litellm",
    ]
)
def name(request):
    """Each format on each route."""
    return request.param


@pytest.fixture
def eventually():
    async def wait(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)

    return wait
