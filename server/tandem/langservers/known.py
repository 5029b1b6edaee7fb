"""The language servers that Tandem looks for, and where."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence

from tandem.frozen import Frozen
from tandem.workspace.folders import Folders


class ServerConfig(Frozen):
    name: str
    command: Sequence[str]
    files: Sequence[str]
    """Globs as in `.gitignore`."""


class Language(Frozen):
    name: str
    suffixes: Sequence[str]
    commands: Sequence[str]
    """By preference."""


LANGUAGES = (
    Language(
        "Python",
        ("py", "pyi"),
        ("basedpyright-langserver --stdio", "pyright-langserver --stdio", "pylsp"),
    ),
    Language(
        "TypeScript",
        ("ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"),
        ("typescript-language-server --stdio",),
    ),
    Language("Go", ("go",), ("gopls",)),
    Language("Rust", ("rs",), ("rust-analyzer",)),
    # Its index would be built again in each run, since what it writes is dropped.
    Language("C", ("c", "h", "cc", "cpp", "cxx", "hh", "hpp"), ("clangd --background-index=0",)),
)

_IN_A_PROJECT = (".venv/bin", "venv/bin", "node_modules/.bin")
_IN_THE_HOME = ("go/bin", ".cargo/bin")
_MOST_SUBFOLDERS = 100


def find_servers(folders: Folders) -> list[ServerConfig]:
    """For each language that has one. The project's environment comes first."""
    own = _environments(folders)
    users = [*os.get_exec_path(), *(os.path.expanduser(f"~/{name}") for name in _IN_THE_HOME)]
    paths = [os.pathsep.join(filter(os.path.isabs, each)) for each in (own, users)]
    found = (next(_installed(language, paths), None) for language in LANGUAGES)
    return [*filter(None, found)]


def shell_line(config: ServerConfig, folders: Folders) -> str:
    """A server finds the project's packages through the first `python` on its PATH."""
    first = "".join(f"{shlex.quote(folder)}:" for folder in _environments(folders))
    return f'PATH={first}"$PATH" exec {shlex.join(config.command)}'


def _installed(language: Language, paths: Sequence[str]) -> Iterator[ServerConfig]:
    files = [f"*.{suffix}" for suffix in language.suffixes]
    for path in paths:
        for name, *arguments in map(str.split, language.commands):
            if program := shutil.which(name, path=path):
                yield ServerConfig(name, [program, *arguments], files)


def _environments(folders: Folders) -> list[str]:
    """The folders of programs: the project's, the active one, then those of its parts."""
    parts = sorted(folders.root.glob("[!.]*/"))[:_MOST_SUBFOLDERS]
    active = [f"{venv}/bin" for venv in [os.environ.get("VIRTUAL_ENV")] if venv]
    own = [
        f"{top}/{name}" for top in (folders.root, *parts, *folders.added) for name in _IN_A_PROJECT
    ]
    count = len(_IN_A_PROJECT)
    return [*filter(os.path.isdir, [*own[:count], *active, *own[count:]])]
