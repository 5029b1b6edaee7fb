"""Notices an editor that died while another process holds our input open."""

import asyncio
from collections.abc import Callable
from importlib import import_module

_POLL_SECONDS = 2


async def watch_parent(pid: int, then: Callable[[], None]) -> None:
    await asyncio.to_thread(import_module, "psutil")
    import psutil

    try:
        editor = psutil.Process(pid)
    except (psutil.Error, ValueError):
        return  # it runs in another container, or on another machine
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        try:
            if not editor.is_running() or editor.status() == psutil.STATUS_ZOMBIE:
                break
        except psutil.NoSuchProcess:
            break
    then()
