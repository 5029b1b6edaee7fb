"""Heavy libraries are imported when a tool first needs them."""

import asyncio
import importlib


async def preload(module: str) -> None:
    """Import a module in a thread, so that a later `import` of it costs nothing."""
    await asyncio.to_thread(importlib.import_module, module)
