"""What a chat has beside the journal: how a copy gets it, and when it is freed."""

import asyncio
import os
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tandem.config.paths import UserPaths
from tandem.core.ports import RecordingFailed
from tandem.errors import Refused
from tandem.journal.chat import Chat
from tandem.journal.forks import deletion_of
from tandem.sandbox import fs
from tandem.sandbox.shell import ChatShell
from tandem.uninterrupted import uninterrupted

from . import kept_output


@asynccontextmanager
async def copy_of(
    chat: Chat, user_paths: UserPaths, shell: ChatShell, *, with_index: bool
) -> AsyncGenerator[Chat]:
    """A new chat with the files of `chat`, for the caller to store. A failure leaves nothing."""
    new = Chat.new(chat.database, chat.root)
    folder = user_paths.for_chat(new.id)
    try:
        with new.locked(folder):
            try:
                scratch = user_paths.for_sandbox(new.id)
                await shell.share_files(chat.root, scratch, with_index=with_index)
                await asyncio.to_thread(kept_output.inherit, folder, user_paths.for_chat(chat.id))
            except OSError as error:
                raise Refused(
                    f"Chat {chat.id} could not be copied in {user_paths.state}: "
                    f"{error.strerror or error}."
                ) from error
            yield new
    except BaseException:
        await uninterrupted(remove_copy(new, user_paths))
        raise


async def remove_copy(chat: Chat, user_paths: UserPaths) -> None:
    """For one that has had no run."""
    await asyncio.to_thread(fs.remove, user_paths.for_chat(chat.id))
    with suppress(RecordingFailed):
        await chat.database.write(*deletion_of(chat))


def remove_sandbox(scratch: Path) -> None:
    from tandem.sandbox.mirror.folder import remove_abandoned_copies

    fs.remove(scratch)
    remove_abandoned_copies()


def remove_temporary_files(scratch: Path) -> None:
    """Commands' temporary folder, home and package caches. The ignored files stay."""
    for name in ("tmp", "home", "caches"):
        fs.remove(scratch / name)


async def remove_folders(user_paths: UserPaths, deleted: Sequence[Chat]) -> None:
    """Long output stays for as long as another chat's history names it."""
    gone = {chat.id for chat in deleted}
    for other in await asyncio.to_thread(_output_named_by, gone, user_paths):
        if not await replace(deleted[0], id=other).exists():
            gone.add(other)
    await asyncio.to_thread(_remove_folders, user_paths, gone)


def _remove_folders(user_paths: UserPaths, gone: set[str]) -> None:
    needed = _output_named_by(set(fs.names_in(user_paths.chats)) - gone, user_paths)
    for chat in gone:
        folder = user_paths.for_chat(chat)
        if chat in needed:
            for name in set(fs.names_in(folder)) - {kept_output.OUTPUT}:
                fs.remove(folder / name)
            kept_output.remove_after(folder, needed[chat])
        else:
            fs.remove(folder)


def bytes_used(folder: Path) -> int:
    """A file with several hard links counts once."""
    sizes: dict[int, int] = {}
    for parent, _, names in os.walk(folder):
        for found in filter(None, (fs.status(f"{parent}/{name}") for name in names)):
            sizes[found.st_ino] = found.st_size
    return sum(sizes.values())


def _output_named_by(chats: Collection[str], user_paths: UserPaths) -> dict[str, int]:
    named: dict[str, int] = {}
    for chat in chats:
        for other, number in kept_output.inherited(user_paths.for_chat(chat)).items():
            named[other] = max(number, named.get(other, 0))
    return named
