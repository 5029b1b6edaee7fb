"""The demo's project, in a scratch folder, where the user's own settings and chats play no part."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from tandem.sandbox.fs import remove
from tandem_tools.contract import Json

from .script import FILES, TEST_LINE

TANDEM = (sys.executable, "-P", "-m", "tandem")


@contextmanager
def scratch_project() -> Generator[Path]:
    scratch = Path(tempfile.mkdtemp(prefix="tandem-demo-")).resolve()
    try:
        root = scratch / "project"
        (root / ".tandem").mkdir(parents=True)
        for name, text in FILES.items():
            (root / name).write_bytes(text.encode())
        yield root
    finally:
        remove(scratch)


def environment(root: Path) -> dict[str, str]:
    environ = {name: value for name, value in os.environ.items() if not name.startswith("TANDEM_")}
    homes = {"XDG_CONFIG_HOME": root.parent / "config", "XDG_STATE_HOME": root.parent / "state"}
    return environ | {name: str(folder) for name, folder in homes.items()}


def settings(model: asyncio.Server) -> Json:
    return {
        "model": "openai/scripted",
        "api_base": f"http://127.0.0.1:{model.sockets[0].getsockname()[1]}/v1",
        "verify": TEST_LINE,
        "sandbox": "require" if os.environ.get("TANDEM_SANDBOX") == "require" else "auto",
        "sandbox_backend": os.environ.get("TANDEM_SANDBOX_BACKEND", "auto"),
        "sandbox_read": [sys.prefix, sys.base_prefix],
        "claude_settings": "off",
    }
