"""Runs the user's `key_command`."""

import asyncio
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from tandem.core.ports import ModelError
from tandem.wording import single_spaced

_SECONDS = 120
"""It may wait for the user to unlock a password manager."""


async def run_key_command(command: str) -> str:
    """The first line that `command` prints."""
    try:
        # Not in the project, whose files `python -m` or `npx` would load.
        process = await asyncio.create_subprocess_shell(
            command, cwd=Path.home(), stdin=DEVNULL, stdout=PIPE, stderr=PIPE
        )
    except (OSError, ValueError) as error:
        raise ModelError(f"key_command cannot be started: {error}") from None
    try:
        async with asyncio.timeout(_SECONDS):
            output, complaint = await process.communicate()
    except TimeoutError:
        raise ModelError(f"key_command did not finish in {_SECONDS} seconds.") from None
    finally:
        if process.returncode is None:
            _kill_with_children(process.pid)
    if process.returncode:
        said = single_spaced(complaint.decode(errors="replace"))[-300:]
        raise ModelError(f"key_command failed with exit code {process.returncode}. {said}".strip())
    lines = output.decode("utf-8-sig", "replace").strip().splitlines()
    if not lines:
        raise ModelError("key_command printed nothing. It should print the key.")
    return lines[0].strip()


def _kill_with_children(pid: int) -> None:
    """It has no process group of its own, since it may need the terminal for a passphrase."""
    import psutil

    with suppress(psutil.Error):
        shell = psutil.Process(pid)
        for process in [*shell.children(recursive=True), shell]:
            with suppress(psutil.Error):
                process.kill()
