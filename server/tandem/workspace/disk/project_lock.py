"""The lock under which a project's files change: one apply or write-out at a time."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

_POLL_SECONDS = 0.05


@asynccontextmanager
async def project_lock(folder: Path, *, wait: bool = True) -> AsyncGenerator[bool]:
    """`folder` is the project's private one. Yields whether it is held. Raises `OSError`."""
    from filelock import FileLock

    await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True, mode=0o700)
    lock = FileLock(folder / "turn.lock", thread_local=False)
    try:
        while True:
            with suppress(TimeoutError):
                lock.acquire(blocking=False)
            if lock.is_locked or not wait:
                break
            await asyncio.sleep(_POLL_SECONDS)  # a file lock has nothing to wait on
        yield lock.is_locked
    finally:
        lock.release()
