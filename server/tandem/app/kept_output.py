"""Output that was too long for a result, in files that the model may read."""

import asyncio
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tandem.key_redaction import redact
from tandem.policy.rules.syntax import Rule
from tandem.workspace.search.globs import escape
from tandem_tools.command_output import KEPT_BYTES
from tandem_tools.contract import clip

CHAT_BYTES = 100_000_000
OUTPUT = "output"
_INHERITED = "inherited-output-1.json"


class KeptOutput:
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
