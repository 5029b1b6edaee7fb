"""The package caches that commands use. What they add lasts for the chat, in a private folder."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tandem.frozen import Frozen

_PNPM_STORE = "Library/pnpm/store" if sys.platform == "darwin" else ".local/share/pnpm/store"
# By their usual place under the home folder: the program that fills each.
_PROGRAMS = {
    ".cache/pip": "pip",
    ".cache/uv": "uv",
    ".cache/pypoetry": "poetry",
    ".cache/go-build": "go",
    ".cache/yarn": "yarn",
    ".cache/node": "corepack",
    ".cache/pnpm": "pnpm",
    ".cache/deno": "deno",
    ".cache/pre-commit": "pre-commit",
    ".cache/ms-playwright": "playwright",
    ".npm/_cacache": "npm",
    _PNPM_STORE: "pnpm",
    ".cargo/registry": "cargo",
    ".cargo/git": "cargo",
    "go/pkg": "go",
    ".m2/repository": "java",
    ".m2/wrapper": "java",
    ".gradle/caches": "java",
    ".gradle/wrapper": "java",
    ".nuget/packages": "dotnet",
}
# Each variable moves what is at or under a usual place. Later ones win.
MOVED_BY = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "PNPM_HOME": _PNPM_STORE.removesuffix("/store"),
    "CARGO_HOME": ".cargo",
    "GRADLE_USER_HOME": ".gradle",
    "GOPATH": "go",
    "GOCACHE": ".cache/go-build",
    "GOMODCACHE": "go/pkg/mod",
    "UV_CACHE_DIR": ".cache/uv",
    "PIP_CACHE_DIR": ".cache/pip",
}


class Cache(Frozen):
    usual: str
    """Its usual place under the home folder."""
    path: Path
    """Where it is, or would be."""
    program: str


def caches(homes: Sequence[Path], environ: Mapping[str, str]) -> Iterator[Cache]:
    """Of those with the same usual place, the first is the one that tools use."""
    for usual, program in _PROGRAMS.items():
        moved = [
            Path(environ[variable], Path(usual).relative_to(place))
            for variable, place in reversed(MOVED_BY.items())
            if os.path.isabs(environ.get(variable, "")) and Path(usual).is_relative_to(place)
        ]
        for path in dict.fromkeys([*moved[:1], *(home / usual for home in homes)]):
            yield Cache(usual, path, program)
    if os.path.isabs(modules := environ.get("GOMODCACHE", "")):
        yield Cache(MOVED_BY["GOMODCACHE"], Path(modules), "go")


def pnpm_store(homes: Sequence[Path], environ: Mapping[str, str]) -> Cache | None:
    """pnpm has to be told of it, or it makes one in the project rather than copy across mounts."""
    stores = (cache for cache in caches(homes, environ) if cache.usual == _PNPM_STORE)
    return next(stores, None) if shutil.which("pnpm") else None
