"""What tools leave in a project. Nobody wants to review it, even if no ignore rule says so."""

from collections.abc import Collection, Container, Iterable
from pathlib import Path

from . import overlayfs

_CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"}
    | {".tox", ".nox", ".jj"}
)
TOOL_FOLDERS = _CACHES | {".venv"}
_CACHE_MARKER, _VENV_MARKER = "CACHEDIR.TAG", "pyvenv.cfg"
# These count only where they are ignored.
_IGNORED_CACHES = frozenset(
    {".cache", ".gradle", ".eslintcache", ".turbo", ".vite", ".vite-temp"}
    | {".pnpm-workspace-state-v1.json"}
)


def is_tool_output(root: Path, name: Path, layers: Iterable[Path], *, folder: bool) -> bool:
    if not TOOL_FOLDERS.isdisjoint(name.parts):
        return True
    if not folder or overlayfs.status(root / name):
        return False
    return (
        name.name == "node_modules"
        or name.suffix == ".egg-info"
        or _has(layers, name, _CACHE_MARKER, _VENV_MARKER)
    )


def is_cache(name: Path, layers: Iterable[Path]) -> bool:
    """Whether tools make an ignored file or folder again by themselves."""
    layers = list(layers)
    if name.name in _CACHES or name.name in _IGNORED_CACHES or name.suffix == ".pyc":
        return True
    return _has(layers, name, _CACHE_MARKER) and not _has(layers, name, _VENV_MARKER)


def is_in_cache(name: Path, layers: Collection[Path]) -> bool:
    return any(is_cache(step, layers) for step in (name, *name.parents[:-1]))


def is_tagged_cache(names: Container[str]) -> bool:
    """Whether the folder that holds these names says that it is a cache, as Cargo's does."""
    return _CACHE_MARKER in names and _VENV_MARKER not in names


def _has(layers: Iterable[Path], name: Path, *markers: str) -> bool:
    return any(overlayfs.status(layer / name / marker) for layer in layers for marker in markers)
