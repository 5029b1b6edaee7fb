"""The whole engine in the test's own process, on a worker that all such tests share."""

import asyncio
from contextlib import asynccontextmanager

from tandem.app.engine import Engine
from tandem.app.frontend import Frontend, RunRequest
from tandem.config.paths import UserPaths
from tandem.config.sources import SettingsSource
from tandem.workspace.editor.buffers import Buffers


class Agent:
    def __init__(self, world, worker):
        self.world = world
        self.engine = Engine(UserPaths.of_user(), worker, Buffers())
        self.events = []
        self.approver = None
        self.on_event = lambda event: None

    async def start(self, *script, prompt="Do it.", settings=None, **job):
        self.world.model.play(*script)
        flags = [SettingsSource("the test", settings or {})]
        frontend = Frontend(self._hear, self.approver)
        return await self.engine.start(
            RunRequest(self.world.root, prompt, flags=flags, **job), frontend
        )

    async def run(self, *script, **options):
        return await (await self.start(*script, **options)).ended

    @asynccontextmanager
    async def review(self):
        async with self.engine.review(await self.engine.chat(self.world.root, None)) as review:
            yield review

    def later(self, seconds, action):
        asyncio.get_running_loop().call_later(seconds, action)

    def _hear(self, event):
        self.events.append(event)
        self.on_event(event)

    def of_type(self, kind):
        return [event for event in self.events if event.type == kind]
