"""Asking `rg` which files are worth searching. It may name too many, but never too few."""

import asyncio
import os
import re
from contextlib import suppress
from pathlib import Path
from shutil import which

from ..disk.files import MAX_FILE_BYTES
from .repository import tracked_despite_rules
from .safe_git import repository_of

_OPTIONS = (
    *("--files-with-matches", "--null", "--crlf", "--no-messages", "--no-config"),
    *("--hidden", f"--max-filesize={MAX_FILE_BYTES}"),
    *(f"--no-ignore-{source}" for source in ("dot", "exclude", "global", "parent", "messages")),
    # By default rg spends hundreds of megabytes on `\w{0,5000}`. Past this it declines the pattern.
    *("--regex-size-limit=10M", "--dfa-size-limit=10M"),
)
# rg reads UTF-8. If that could matter to the pattern, it also names files in other encodings.
_NOT_UTF8 = r"(?-u:(?:^|[\x01-\x7F])[\x80-\xBF]|[\xC0-\xFF](?:[\x01-\x7F\xC0-\xFF]|$))"
_NOTEBOOK = '"nbformat":'
"""A notebook is searched as cells, whose text rg sees only escaped."""
_ESCAPED_SIGN = re.compile(r"\\[^\w\s]")
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]|[.\\\[]")
_SUFFIX_GLOB = re.compile(r"(?:\*\*/)?\*\.(?:\w+|\{\w+(?:,\w+)+\})")
# rg accepts these, but not in the sense that Python gives them.
_DIFFERS_IN_RG = re.compile(r"\\[<>Az]|&&|--.*\]|~~")


async def candidates(
    pattern: str, folder: Path, glob: str | None, *, multiline: bool
) -> list[str] | None:
    """Names relative to `folder`; None if there is no `rg`, or it cannot take the pattern."""
    program = which("rg")
    if program is None or _DIFFERS_IN_RG.search(pattern):
        return None
    arguments = [*_OPTIONS, f"--regexp={pattern}", f"--regexp={_NOTEBOOK}"]
    if multiline:  # to rg, `\n` is not every line end
        arguments += ["--multiline", r"--regexp=\r"]
    if _BEYOND_ASCII.search(_ESCAPED_SIGN.sub("", pattern)):
        arguments.append(f"--regexp={_NOT_UTF8}")
    if glob and _SUFFIX_GLOB.fullmatch(glob):
        arguments.append(f"--glob={glob}")
    if repository_of(folder) is None:
        return await _list(program, [*arguments, "--no-require-git"], folder)
    found, tracked = await asyncio.gather(
        _list(program, arguments, folder), asyncio.to_thread(tracked_despite_rules, folder)
    )
    return None if found is None else found + tracked


async def _list(program: str, arguments: list[str], folder: Path) -> list[str] | None:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *(program, *arguments, "--glob=!.git", "."),
            cwd=folder,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
        )
    except (OSError, ValueError):
        return None
    try:
        found, complaint = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    if complaint or process.returncode not in (0, 1, 2):  # 2 alone: a file was unreadable
        return None
    return [name[2:] for name in os.fsdecode(found).replace(os.sep, "/").split("\0")[:-1]]
