"""What a client's pickers offer."""

import asyncio
import os
from dataclasses import asdict
from pathlib import Path

from tandem.config.settings import Settings
from tandem.models.providers import PROVIDERS
from tandem.workspace.editor.uris import uri_of

from ..arguments import (
    Arguments,
    ProjectArgs,
    SettingsArgs,
)
from .base import CommandGroup, Json


class PickerCommands(CommandGroup):
    async def settings(self, args: SettingsArgs) -> Json:
        root, settings = await self._next_run(args)
        shown = settings.model_dump(include={"model", "mode", "reasoning", "attempts"})
        return shown | {"root": uri_of(root)}

    async def models(self, args: SettingsArgs) -> list[Json]:
        _, settings = await self._next_run(args)
        models = await self._services.engine.models(settings)
        return [asdict(each) for each in models]

    async def commands(self, args: ProjectArgs) -> list[Json]:
        engine, root = self._services.engine, self._chats.root(args.uri)
        settings = await engine.frontend.settings(root)
        commands = await asyncio.to_thread(engine.project(root).commands, settings)
        return [
            {"name": each.name, "description": each.description, "hint": each.argument_hint}
            for each in commands
        ]

    async def providers(self, args: Arguments) -> list[Json]:
        return [asdict(each) | {"has_key": each.variable in os.environ} for each in PROVIDERS]

    async def _next_run(self, args: SettingsArgs) -> tuple[Path, Settings]:
        if args.chat:
            session = (await self._chats.resolve(args.chat)).session
            return session.root, await session.next_settings()
        engine = self._services.engine
        session = await engine.new_chat(self._chats.root(args.uri))
        try:
            return session.root, await session.next_settings()
        finally:
            await engine.close_chat(session)
