"""Logs go to a file, since a language server's standard streams carry the protocol."""

import logging
from contextlib import suppress

from .paths import UserPaths

_MOST_BYTES = 2_000_000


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
