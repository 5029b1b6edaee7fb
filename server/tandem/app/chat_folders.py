"""What a chat has beside the journal, such as long output: how a copy gets it, and its end."""

import asyncio
import json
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
from tandem.key_redaction import redact
from tandem.policy.rules.syntax import Rule
from tandem.sandbox import fs
from tandem.sandbox.shell import ChatShell
from tandem.uninterrupted import uninterrupted
from tandem.workspace.search.globs import escape
from tandem_tools.command_output import KEPT_BYTES
from tandem_tools.contract import clip

CHAT_BYTES = 100_000_000
OUTPUT = "output"
DENIALS = "read-denials.json"
"""The deny rules under which the output was kept."""
_INHERITED = "inherited-output-1.json"


class KeptOutput:
    """Output that was too long for a result, in files that the model may read."""

    def __init__(self, chat_folder: Path, secrets: Sequence[str]) -> None:
        self._chat_folder = chat_folder
        self.folder = Path(os.path.realpath(chat_folder / OUTPUT))
        self._secrets = secrets
        self._lock = asyncio.Lock()

    def make_folder(self) -> None:
        with suppress(OSError):  # `keep` reports it
            self.folder.mkdir(mode=0o700, exist_ok=True)

    @property
    def folders(self) -> list[Path]:
        """Its own, and those that a copied history names."""
        others = (self._chat_folder.with_name(chat) for chat in inherited(self._chat_folder))
        return [self.folder, *(Path(os.path.realpath(other / OUTPUT)) for other in others)]

    @property
    def rules(self) -> tuple[Rule, ...]:
        """They let the model read the files."""
        names = (escape(folder.as_posix().lstrip("/")) for folder in self.folders)
        return tuple(Rule("read", f"//{name}/**") for name in names)

    async def keep(self, text: str) -> str:
        """Implements `KeepOutput`."""
        try:
            async with self._lock:
                return f"[Full output: {await asyncio.to_thread(self._write, text)}]"
        except OSError as error:
            return f"[The full output could not be kept: {error.strerror or error}.]"

    def _write(self, text: str) -> Path:
        data = clip(redact(text, self._secrets), KEPT_BYTES - 1).encode(errors="replace") + b"\n"
        newest_first = _newest_first(self.folder)
        path = self.folder / f"{int(newest_first[0].stem) + 1 if newest_first else 1}.txt"
        size = len(data)
        for file in newest_first:
            if (size := size + file.stat().st_size) > CHAT_BYTES:
                file.unlink()
        try:
            path.write_bytes(data)
        except OSError:
            path.unlink(missing_ok=True)  # on a full disk, the journal needs the space
            raise
        return path


def inherit(chat_folder: Path, original: Path) -> None:
    """The chat's history is a copy of another's, and so names the files that that one has now."""
    numbers = inherited(original)
    if files := _newest_first(original / OUTPUT):
        numbers[original.name] = int(files[0].stem)
    if numbers:
        (chat_folder / _INHERITED).write_text(json.dumps(numbers))


def inherited(chat_folder: Path) -> dict[str, int]:
    """For each other chat whose output this one's history names, the number of the last file."""
    with suppress(OSError, ValueError):
        return json.loads((chat_folder / _INHERITED).read_bytes())
    return {}


def remove_after(chat_folder: Path, number: int) -> None:
    for file in _newest_first(chat_folder / OUTPUT):
        if int(file.stem) > number:
            file.unlink(missing_ok=True)


def _newest_first(folder: Path) -> list[Path]:
    numbered = (file for file in folder.glob("*.txt") if file.stem.isdecimal())
    return sorted(numbered, key=lambda file: -int(file.stem))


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
                await asyncio.to_thread(inherit, folder, user_paths.for_chat(chat.id))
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
            for name in set(fs.names_in(folder)) - {OUTPUT, DENIALS}:
                fs.remove(folder / name)
            remove_after(folder, needed[chat])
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
        for other, number in inherited(user_paths.for_chat(chat)).items():
            named[other] = max(number, named.get(other, 0))
    return named
