"""The secret files and variables that a project's commands were given, which no result may show.

A command can copy a value anywhere, and another chat can read it there. So their names are stored
for the project. Their values are not: they are read again for each run.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from tandem.key_redaction import credentials_in_file
from tandem.policy.stores import StoredList
from tandem.sandbox.network.services import ports_named_in
from tandem.workspace.disk.files import read_state


class UsedSecrets:
    def __init__(self, folder: Path) -> None:
        self._stored = StoredList(folder / "used-files.json", "files")
        self._stored_variables = StoredList(folder / "used-variables.json", "variables")
        self.variables: frozenset[str] = frozenset()
        self._found: dict[Path, frozenset[tuple[str, str]]] = {}
        """With the values that each file had earlier, which a job may still print."""
        self.ports: frozenset[int] = frozenset()
        """Those of the user's machine that the files name."""
        self._lock = threading.Lock()

    def load(self, named: Iterable[Path]) -> None:
        """Read the stored ones, and those that rules name. Raises `StoredError`."""
        self.variables = self.variables.union(self._stored_variables.read())
        for path in {*map(Path, self._stored.read()), *named}:
            with suppress(OSError):
                if path.is_file() and (state := read_state(path.resolve())):
                    self._note(path, state.data)

    def add(self, path: Path, data: bytes) -> None:
        """Call it before a command gets `data`. It blocks, and raises `StoredError`."""
        self._note(path, data)
        if str(path) not in self._stored.read():
            with self._stored.editing() as names:
                names.append(str(path))

    def add_variables(self, names: Iterable[str]) -> None:
        """Like `add`."""
        if new := set(names) - self.variables:
            with self._stored_variables.editing() as stored:
                stored += sorted(new.difference(stored))
            self.variables |= new

    def credentials(self, may_read: Callable[[Path], bool]) -> list[tuple[str, str]]:
        """Each is a name and its value."""
        files = self._found.items()
        return [each for path, found in files if not may_read(path) for each in found]

    def _note(self, path: Path, data: bytes) -> None:
        found = credentials_in_file(text := data.decode("utf-8-sig", errors="replace"))
        with self._lock:
            self.ports |= ports_named_in(text)
            self._found = {**self._found, path: self._found.get(path, frozenset()) | found}
