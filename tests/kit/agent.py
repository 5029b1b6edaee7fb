"""The whole engine in the test's own process."""

import asyncio
from dataclasses import replace

from tandem.app.engine import Engine
from tandem.app.frontend import Frontend, RunRequest
from tandem.config.paths import UserPaths
from tandem.config.settings import SettingsSource
from tandem.workspace.buffers import Buffers


class Agent:
    """A front end that only collects events."""

    def __init__(self, world):
        self.world = world
        self.engine = Engine(UserPaths.of_user(), Buffers(), Frontend(self._hear))
        self.events = []
        self.on_event = lambda event: None

    def attend(self):
        """From now on, new chats have someone to answer approvals and questions."""
        self.engine.frontend = replace(self.engine.frontend, interactive=True)

    async def start(self, *script, prompt="Do it.", settings=None, chat=None, **request):
        """Returns the chat's session."""
        self.world.model.play(*script)
        engine, root = self.engine, self.world.root
        session = await (engine.open_chat(root, chat) if chat else engine.new_chat(root))
        self.session = session
        flags = [SettingsSource("the test", settings or {})]
        await session.start(RunRequest(prompt, flags=flags, **request))
        return session

    async def run(self, *script, **options):
        return await (await self.start(*script, **options)).wait()

    async def latest(self):
        return await self.engine.open_chat(self.world.root, None)

    async def event(self, kind, count=1):
        """Waits until there are `count` such events, and returns the last of them."""
        async with asyncio.timeout(60):
            while len(self.of_type(kind)) < count:
                await asyncio.sleep(0.01)
        return self.of_type(kind)[count - 1]

    def of_type(self, kind):
        return [event for event in self.events if event.type == kind]

    def later(self, seconds, action):
        asyncio.get_running_loop().call_later(seconds, action)

    async def close(self):
        await self.engine.close()

    def _hear(self, chat, event):
        self.events.append(event)
        self.on_event(event)
