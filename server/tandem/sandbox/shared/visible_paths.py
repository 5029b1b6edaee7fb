"""What commands see of the machine around the project."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .caches import caches
from .mounts import Mount, Mounts

_TEMPORARY = ("/tmp", "/run", "/var/tmp", "/var/run", "/var/folders")
_PRIVATE = (*_TEMPORARY, "/home", "/Users", "/etc/shadow", "/etc/ssl/private")
_PRIVATE_VARIABLES = ("TMPDIR", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME")

# Under the home folder. Where a folder also holds credentials, only its safe parts are listed.
TOOLCHAINS = """
    .pyenv .nvm .rustup .cargo/bin .volta .bun/bin .deno/bin .rbenv .rvm .ghcup .opam .nix-profile
    .asdf .sdkman/candidates .conda/envs .local/pipx/venvs .local/share/pipx/venvs
    .local/share/uv/python .local/share/uv/tools .local/share/mise/installs .local/share/fnm
    .local/share/virtualenvs .virtualenvs .tool-versions .gitignore_global
    .config/git/ignore .config/git/attributes
""".split()  # noqa: SIM905
_TOOLCHAIN_VARIABLES = ("PYENV_ROOT", "NVM_DIR", "RUSTUP_HOME", "GOROOT", "JAVA_HOME")
_NETWORK_FILES = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs")
_CERTIFICATE_VARIABLE = re.compile(r".*(CERT_FILE|CERT_DIR|_CERT|CA_CERTS|CA_BUNDLE|CAINFO|CAFILE)")


def home_folders(environ: Mapping[str, str]) -> list[Path]:
    """The one that HOME names, and the account's own if that is another."""
    import pwd

    names = [environ.get("HOME", "")]
    with suppress(KeyError):
        names.append(pwd.getpwuid(os.getuid()).pw_dir)
    homes = dict.fromkeys(Path(name).resolve() for name in names if os.path.isabs(name))
    return [home for home in homes if home != home.parent]


def surroundings(
    root: Path,
    environ: Mapping[str, str],
    readable: Sequence[Path],
    hidden: Sequence[Path],
) -> Mounts:
    mounts = Mounts()
    homes = home_folders(environ)
    for private in (*map(Path, _PRIVATE), *_named(environ, _PRIVATE_VARIABLES)):
        if os.access(private, os.R_OK):
            mounts.hide(private)
    for home in homes:
        if os.path.isdir(home):
            mounts.place(home, Mount(shows=False))
    for folder in _named(environ, ["XDG_CACHE_HOME", "CARGO_HOME"]):
        mounts.hide(folder)
    for name in _named(environ, ["HOME"]):
        mounts.follow(name)
    # Stands for the project's overlay, so that nothing inside it is mounted over that.
    mounts.place(root, Mount(shows=True, source=root))

    _show_toolchains(mounts, root, homes, environ)
    for path in readable:
        mounts.show(path)
    for folder in _named(environ, ["CARGO_HOME"]):
        mounts.show(folder / "bin")
    for cache in caches(homes, environ):
        mounts.show(cache.path)
    certificates = filter(_CERTIFICATE_VARIABLE.fullmatch, environ)
    for path in (*map(Path, _NETWORK_FILES), *_named(environ, list(certificates))):
        mounts.show(path)
    for path in hidden:
        mounts.hide(path)
    return mounts


def listening_sockets() -> set[Path]:
    """Unix sockets accept connections even on a read-only mount, and some give root access."""
    try:
        rows = [line.split(maxsplit=7) for line in Path("/proc/net/unix").read_bytes().splitlines()]
    except OSError:
        return set()
    return {Path(os.fsdecode(n)) for n in {row[-1] for row in rows} if n.startswith(b"/")}


def _named(environ: Mapping[str, str], variables: Sequence[str]) -> list[Path]:
    return [Path(environ[name]) for name in variables if os.path.isabs(environ.get(name, ""))]


def _show_toolchains(
    mounts: Mounts, root: Path, homes: Sequence[Path], environ: Mapping[str, str]
) -> None:
    # A PATH that names the home folder or /tmp itself must not bring all of that back.
    private = (*homes, *map(Path, _PRIVATE))
    too_wide = {str(folder) for place in private for folder in (place, *place.parents)}

    def show(path: Path) -> None:
        if os.path.realpath(path) not in too_wide:
            mounts.show(path)

    for toolchain in (home / name for home in homes for name in TOOLCHAINS):
        if os.path.lexists(toolchain):
            show(toolchain)
    for toolchain in (*_named(environ, _TOOLCHAIN_VARIABLES), Path("/home/linuxbrew/.linuxbrew")):
        show(toolchain)
    folders = [Path(name) for name in environ.get("PATH", "").split(":") if os.path.isabs(name)]
    folders += [venv / "bin" for venv in (root / ".venv", root / "venv")]
    folders += [venv / "bin" for venv in _named(environ, ["VIRTUAL_ENV", "CONDA_PREFIX"])]
    folders.append(Path(sys.executable).parent)
    for folder in dict.fromkeys(folders):
        for part in _installation(folder, root):
            show(part)
        for program in map(mounts.follow, _links_in(folder, root)):
            for part in [] if mounts.shows(program) else _program_parts(program, root):
                show(part)


def _program_parts(program: Path, root: Path) -> list[Path]:
    if not (os.path.isfile(program) and os.access(program, os.X_OK)):
        return []
    return _installation(program.parent, root) if program.parent.name == "bin" else [program]


def _installation(programs: Path, root: Path) -> list[Path]:
    """A folder of programs, and what they need beside it."""
    prefix = programs.parent
    if programs.is_relative_to(root):
        # A cloned project can hold links to anywhere, so only one to a real venv counts.
        return [prefix] if os.path.exists(prefix / "pyvenv.cfg") else []
    if programs.name != "bin":
        return [programs]
    if any(os.path.exists(prefix / mark) for mark in ("pyvenv.cfg", "conda-meta", "pkg/tool")):
        return [prefix]
    return [prefix / name for name in ("bin", "lib", "lib64", "libexec", "include")]


def _links_in(folder: Path, root: Path) -> Iterator[Path]:
    if str(folder) in ("/bin", "/sbin", "/usr/bin", "/usr/sbin"):
        return
    is_outside = not folder.is_relative_to(root)
    with suppress(OSError), os.scandir(folder) as entries:
        links = [entry.name for entry in entries if entry.is_symlink()]
        yield from (folder / name for name in links if is_outside or name == "python")
