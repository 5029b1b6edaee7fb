"""Output that was too long for a result, in files that the model may read."""

import asyncio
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


class KeptOutput:
    def __init__(self, chat_folder: Path, secrets: Sequence[str]) -> None:
        self.folder = Path(os.path.realpath(chat_folder / "output"))
        self._secrets = secrets
        self._lock = asyncio.Lock()

    def make_folder(self) -> None:
        with suppress(OSError):  # `keep` reports it
            self.folder.mkdir(mode=0o700, exist_ok=True)

    @property
    def rule(self) -> Rule:
        """Lets the model read the files."""
        return Rule("read", f"//{escape(self.folder.as_posix().lstrip('/'))}/**")

    async def keep(self, text: str) -> str:
        """Implements `KeepOutput`."""
        try:
            async with self._lock:
                return f"[Full output: {await asyncio.to_thread(self._write, text)}]"
        except OSError as error:
            return f"[The full output could not be kept: {error.strerror or error}.]"

    def _write(self, text: str) -> Path:
        data = clip(redact(text, self._secrets), KEPT_BYTES - 1).encode(errors="replace") + b"\n"
        numbered = (file for file in self.folder.glob("*.txt") if file.stem.isdecimal())
        newest_first = sorted(numbered, key=lambda file: -int(file.stem))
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
