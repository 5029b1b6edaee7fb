"""The variables that lead a command to the copy, and to its own home and temporary folder."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..backend import Command
from ..environment import sandbox_environment
from ..shared.caches import MOVED_BY, caches
from ..shared.visible_paths import home_folders
from .relocation import Relocation

_ELSEWHERE = (*MOVED_BY, "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "OLDPWD")


def mirror_environment(
    root: Path, relocation: Relocation, home: Path, temporary: Path, command: Command
) -> dict[str, str]:
    variables = sandbox_environment(network=command.network, withheld=command.withheld)
    variables["PWD"] = str(root)
    if folders := list(_editable_installs(root)):
        variables["PYTHONPATH"] = os.pathsep.join(
            filter(None, [variables.get("PYTHONPATH"), *folders])
        )
    variables = {n: relocation.text_to_copy(v) for n, v in variables.items() if n not in _ELSEWHERE}
    # Java asks the system for these folders, and not the environment.
    java = f"-Duser.home={home} -Djava.io.tmpdir={temporary} -XX:-UsePerfData"
    variables |= {
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "XDG_RUNTIME_DIR": str(temporary),  # or pnpm keeps its locks in /tmp
        "JAVA_TOOL_OPTIONS": f"{variables.get('JAVA_TOOL_OPTIONS', '')} {java}".lstrip(),
        # Git must note the copies' status once, or it would read every file each time.
        "GIT_OPTIONAL_LOCKS": "1",
    }
    if not command.network and (downloads := next(_go_downloads(), None)):
        variables["GOPROXY"] = downloads.as_uri()
    return variables


def _editable_installs(root: Path) -> Iterator[str]:
    """The project's folders that are installed in a Python outside it, which cannot be changed."""
    python = shutil.which("python") or shutil.which("python3")
    if not python or Path(python).is_relative_to(root):
        return
    for file in Path(python).parent.parent.glob("lib/python3*/site-packages/*.pth"):
        with suppress(OSError):
            lines = os.fsdecode(file.read_bytes()).splitlines()
            yield from (line for line in lines if Path(line).is_relative_to(root))


def _go_downloads() -> Iterator[Path]:
    """Go can use a module cache as a proxy."""
    places = {"go/pkg/mod": "cache/download", "go/pkg": "mod/cache/download"}
    found = [c for c in caches(home_folders(os.environ), os.environ) if c.usual in places]
    for cache in sorted(found, key=lambda cache: cache.usual, reverse=True):
        if (downloads := cache.path / places[cache.usual]).is_dir():
            yield downloads
