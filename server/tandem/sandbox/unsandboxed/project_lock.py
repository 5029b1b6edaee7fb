"""The lock under which a project's files change, and the repair of what a crash left."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.uninterrupted import uninterrupted
from tandem.workspace.disk.write_record import unfinished
from tandem_tools.contract import ToolError

from .write_out_record import FILE, Record, RecordError

if TYPE_CHECKING:
    from filelock import BaseFileLock

_POLL_SECONDS = 0.05


@asynccontextmanager
async def project_lock(record: Path) -> AsyncGenerator[list[str]]:
    """Allows one write-out or apply at a time in a project, across processes.

    First restores any files that a dead process left written out, and yields notices about them.
    """
    with ExitStack() as held:
        try:
            lock = await asyncio.to_thread(_lock_of, record)
            while not _try_acquire(lock):  # noqa: ASYNC110 - a file lock has nothing to wait on
                await asyncio.sleep(_POLL_SECONDS)
            held.callback(lock.release)
            notices = await uninterrupted(asyncio.to_thread(_repair, record))
        except (RecordError, OSError) as error:
            raise ToolError(f"The project's files cannot be changed now: {error}") from error
        yield notices


def repair(record: Path) -> list[str]:
    """Put back what a dead process left written out, and return notices for the user."""
    if not os.path.exists(record / FILE) and not unfinished(record):
        return []
    lock = _lock_of(record)
    if not _try_acquire(lock):
        return []  # its owner is alive
    try:
        return _repair(record)
    except (RecordError, OSError) as error:
        return [f"The project's files could not be repaired after an interruption: {error}"]
    finally:
        lock.release()


def _repair(folder: Path) -> list[str]:
    from tandem.workspace.disk.replace import recover

    from ..result_notes import listing
    from .write_and_restore import put_back

    if not (folder / FILE).exists():
        return recover(folder)
    record = Record.load(folder)
    # Nobody saw who changed a file since, so every change counts as the user's.
    restored = put_back(record, folder, by_user=lambda path, state: True)
    if restored.failed:
        # Whatever was applied or written out on top of these would be undone by a later repair.
        remedy = f"To leave the files as they are, delete {folder / FILE}."
        raise RecordError(" ".join([*restored.notices, remedy]))
    names = listing([entry.path for entry in record.entries], lambda path: path.name)
    return [f"Took staged edits off the disk after an interruption: {names}.", *restored.notices]


def _lock_of(folder: Path) -> "BaseFileLock":
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return FileLock(folder / "turn.lock", thread_local=False)


def _try_acquire(lock: "BaseFileLock") -> bool:
    with suppress(TimeoutError):
        lock.acquire(blocking=False)
    return lock.is_locked
