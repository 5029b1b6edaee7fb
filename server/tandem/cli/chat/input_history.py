"""What the user has sent in this project, for the Up key."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import FileHistory

from tandem.key_redaction import redact
from tandem.wording import well_formed


class InputHistory(FileHistory):
    def __init__(self, path: Path, secrets: Sequence[str]) -> None:
        super().__init__(path)
        self._path, self._secrets = path, secrets

    def store_string(self, string: str) -> None:
        with suppress(OSError):  # the journal is on the same disk, and reports the cause
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            super().store_string(redact(well_formed(string), self._secrets))
