"""Where Tandem keeps things. None of it is in the project."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path

from tandem.frozen import Frozen

_MOST_BYTES = 2_000_000


class UserPaths(Frozen):
    config: Path
    state: Path

    @staticmethod
    def of_user() -> "UserPaths":
        return UserPaths(_folder("XDG_CONFIG_HOME"), _folder("XDG_STATE_HOME"))

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def worker_log(self) -> Path:
        return self.state / "worker.log"

    @property
    def mcp_logins(self) -> Path:
        return self.state / "mcp-logins"

    @property
    def channels(self) -> Path:
        """Holds the secrets with which other processes reach running chats."""
        return self.state / "channels"

    def for_project(self, root: Path) -> Path:
        digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:12]
        return self.state / "projects" / f"{root.name[:40]}-{digest}"

    @property
    def chats(self) -> Path:
        return self.state / "chats"

    def for_chat(self, chat: str) -> Path:
        return self.chats / chat

    def for_sandbox(self, chat: str) -> Path:
        return self.for_chat(chat) / "sandbox"

    def chat_of(self, file: Path) -> str | None:
        """The chat in whose folder a file lies."""
        return file.parent.name if file.parent.parent == self.chats else None

    def make_private(self) -> None:
        """Create the state folder, for this user's eyes only. Raises `OSError`."""
        self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.state.stat().st_mode & 0o077:
            self.state.chmod(0o700)


def project_root(start: Path) -> Path:
    """The nearest folder with a `.git` or `.tandem`, short of home; else `start` itself."""
    start, home = start.resolve(), Path.home().resolve()
    for folder in (start, *start.parents):
        if folder == home:
            break
        if any(os.path.lexists(folder / marker) for marker in (".git", ".tandem")):
            return folder
    return start


def _folder(variable: str) -> Path:
    if os.path.isabs(base := os.environ.get(variable, "")):
        return Path(base, "tandem").resolve()
    import platformdirs

    config = variable == "XDG_CONFIG_HOME"
    find = platformdirs.user_config_path if config else platformdirs.user_state_path
    return find("tandem", appauthor=False).resolve()


def log_to_file(user_paths: UserPaths) -> None:
    """If there is nowhere to write, log nothing: the journal reports the cause later."""
    handler: logging.Handler = logging.NullHandler()
    with suppress(OSError):
        user_paths.make_private()
        file = user_paths.state / "tandem.log"
        if file.exists() and file.stat().st_size > _MOST_BYTES:
            file.replace(file.with_suffix(".log.old"))
        handler = logging.FileHandler(file, encoding="utf-8", errors="backslashreplace")
    form = "%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s"
    logging.basicConfig(level=logging.WARNING, format=form, handlers=[handler])
    logging.getLogger("tandem").setLevel(logging.INFO)
