"""What commands see of the machine around the project: toolchains, certificates and caches.

What commands add to a package cache lasts for the chat, in a private folder.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tandem.frozen import Frozen
from tandem.workspace.folders import Folders

_MAX_LINKS = 40

_TEMPORARY = ("/tmp", "/run", "/var/tmp", "/var/run", "/var/folders")
_PRIVATE = (*_TEMPORARY, "/home", "/Users", "/etc/shadow", "/etc/ssl/private")
_PRIVATE_VARIABLES = ("TMPDIR", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME")

# Under the home folder. Where a folder also holds credentials, only its safe parts are listed.
TOOLCHAINS = """
    .pyenv .nvm .rustup .cargo/bin .volta .bun/bin .deno/bin .rbenv .rvm .ghcup .opam .nix-profile
    .asdf .sdkman/candidates .conda/envs .local/pipx/venvs .local/share/pipx/venvs
    .local/share/uv/python .local/share/uv/tools .local/share/fnm .local/share/pypoetry/venv
    .local/share/mise/installs .local/share/mise/plugins .local/share/mise/shims
    go/bin .gradle/jdks .jdks .jenv .goenv .nodenv Library/Java/JavaVirtualMachines
    .local/share/virtualenvs .virtualenvs .tool-versions .gitignore_global
    .config/git/ignore .config/git/attributes
""".split()  # noqa: SIM905
_TOOLCHAIN_VARIABLES = (
    *("PYENV_ROOT", "NVM_DIR", "RUSTUP_HOME", "GOROOT", "JAVA_HOME", "MAVEN_HOME", "GRADLE_HOME"),
    *("ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "VOLTA_HOME", "FNM_DIR", "RBENV_ROOT"),
)
_NETWORK_FILES = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs")
_CERTIFICATE_VARIABLE = re.compile(r".*(CERT_FILE|CERT_DIR|_CERT|CA_CERTS|CA_BUNDLE|CAINFO|CAFILE)")


class Mount(Frozen):
    shows: bool
    """Whether the real files at its place can be read through it."""
    source: Path | None = None
    """What appears there. With None it is empty."""
    writable: bool = False


class Mounts:
    """Which parts of the file system a command sees.

    All is visible and read-only at first. The deepest mount wins; at one path, the latest.
    """

    def __init__(self) -> None:
        self.places: dict[Path, Mount] = {}
        self.links: dict[Path, str] = {}

    def copy(self) -> "Mounts":
        other = Mounts()
        other.places, other.links = dict(self.places), dict(self.links)
        return other

    def shows(self, path: Path) -> bool:
        nearest = (self.places[p].shows for p in (path, *path.parents) if p in self.places)
        return next(nearest, True)

    def place(self, path: Path, mount: Mount) -> None:
        self.places[path] = mount

    def hide(self, path: Path) -> None:
        real = self.follow(path)
        if real != real.parent and os.path.exists(real) and self.shows(real):
            self.place(real, Mount(shows=False))

    def show(self, path: Path) -> None:
        real = self.follow(path)
        if os.path.exists(real) and not self.shows(real):
            self.place(real, Mount(shows=True, source=real))

    def follow(self, path: Path) -> Path:
        """Resolve a path, and record the links on the way so that the sandbox has them too."""
        real, parts, links = Path(), list(path.absolute().parts), 0
        while parts:
            part = parts.pop(0)
            real = real.parent if part == ".." else real / part
            if links < _MAX_LINKS and os.path.islink(real):
                self.links[real] = target = os.readlink(real)
                real, parts, links = real.parent, [*Path(target).parts, *parts], links + 1
        return real


def mounted_below(folders: Iterable[Path]) -> dict[Path, Path]:
    """A mount inside each of the folders that has one. Overlayfs cannot look into such a mount."""
    points: list[Path] = []
    with suppress(OSError):
        for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
            name = re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), line.split()[4])
            points.append(Path(os.fsdecode(name)))
    return {folder: point for folder in folders for point in points if folder in point.parents}


def home_folders(environ: Mapping[str, str]) -> list[Path]:
    """The one that HOME names, and the account's own if that is another."""
    import pwd

    names = [environ.get("HOME", "")]
    with suppress(KeyError):
        names.append(pwd.getpwuid(os.getuid()).pw_dir)
    homes = dict.fromkeys(Path(name).resolve() for name in names if os.path.isabs(name))
    return [home for home in homes if home != home.parent]


def surroundings(
    folders: Folders,
    environ: Mapping[str, str],
    readable: Sequence[Path],
    hidden: Sequence[Path],
) -> Mounts:
    homes = home_folders(environ)
    mounts = _without_private_folders(homes, environ)
    # Each stands for the folder's overlay, so that nothing inside it is mounted over that.
    for top in folders:
        mounts.place(top, Mount(shows=True, source=top))

    _show_toolchains(mounts, folders, homes, environ)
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


def _without_private_folders(homes: Sequence[Path], environ: Mapping[str, str]) -> Mounts:
    mounts = Mounts()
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
    mounts: Mounts, view: Folders, homes: Sequence[Path], environ: Mapping[str, str]
) -> None:
    # A PATH that names the home folder or /tmp itself must not bring all of that back.
    private = (*homes, *map(Path, _PRIVATE))
    too_wide = {str(folder) for place in private for folder in (place, *place.parents)}

    def show(path: Path) -> None:
        if os.path.realpath(path) not in too_wide:
            mounts.show(path)

    usual = (home / name for home in homes for name in TOOLCHAINS)
    for toolchain in (*usual, *moved_toolchains(environ).values()):
        if os.path.lexists(toolchain):
            show(toolchain)
    for toolchain in (*_named(environ, _TOOLCHAIN_VARIABLES), Path("/home/linuxbrew/.linuxbrew")):
        show(toolchain)
    venvs = [top / name for top in (view.root, *view.added) for name in (".venv", "venv")]
    folders = [Path(name) for name in environ.get("PATH", "").split(":") if os.path.isabs(name)]
    folders += [venv / "bin" for venv in venvs]
    folders += [venv / "bin" for venv in _named(environ, ["VIRTUAL_ENV", "CONDA_PREFIX"])]
    folders.append(Path(sys.executable).parent)
    for folder in dict.fromkeys(folders):
        for part in _installation(folder, view):
            show(part)
        for program in map(mounts.follow, _links_in(folder, view)):
            for part in [] if mounts.shows(program) else _program_parts(program, view):
                show(part)


def moved_toolchains(environ: Mapping[str, str]) -> dict[str, Path]:
    """Those that XDG_DATA_HOME puts elsewhere, by their usual place under the home folder."""
    return {
        name: folder / name.removeprefix(".local/share/")
        for folder in _named(environ, ["XDG_DATA_HOME"])
        for name in TOOLCHAINS
        if name.startswith(".local/share/")
    }


def _program_parts(program: Path, view: Folders) -> list[Path]:
    if not (os.path.isfile(program) and os.access(program, os.X_OK)):
        return []
    return _installation(program.parent, view) if program.parent.name == "bin" else [program]


def _installation(programs: Path, view: Folders) -> list[Path]:
    """A folder of programs, and what they need beside it."""
    prefix = programs.parent
    if view.top_of(programs):
        # A cloned project can hold links to anywhere, so only one to a real venv counts.
        return [prefix] if os.path.exists(prefix / "pyvenv.cfg") else []
    if programs.name != "bin":
        return [programs]
    if any(os.path.exists(prefix / mark) for mark in ("pyvenv.cfg", "conda-meta", "pkg/tool")):
        return [prefix]
    return [prefix / name for name in ("bin", "lib", "lib64", "libexec", "include")]


def _links_in(folder: Path, view: Folders) -> Iterator[Path]:
    if str(folder) in ("/bin", "/sbin", "/usr/bin", "/usr/sbin"):
        return
    is_outside = not view.top_of(folder)
    with suppress(OSError), os.scandir(folder) as entries:
        links = [entry.name for entry in entries if entry.is_symlink()]
        yield from (folder / name for name in links if is_outside or name == "python")


def rule_files_above(root: Path, top: Path) -> Iterable[Path]:
    """Git's rules for a project that is only a part of its repository."""
    for parent in root.relative_to(top).parents if top in root.parents else ():
        for name in (".gitignore", ".gitattributes"):
            if (file := top / parent / name).is_file() and not file.is_symlink():
                yield file


_PNPM_STORE = "Library/pnpm/store" if sys.platform == "darwin" else ".local/share/pnpm/store"
CACHES = "Library/Caches" if sys.platform == "darwin" else ".cache"
"""Where the tools that follow the system's custom keep theirs."""
# By their usual place under the home folder: the program that fills each.
_PROGRAMS = {
    f"{CACHES}/pip": "pip",
    ".cache/uv": "uv",
    f"{CACHES}/pypoetry": "poetry",
    f"{CACHES}/go-build": "go",
    f"{CACHES}/{'Yarn' if sys.platform == 'darwin' else 'yarn'}": "yarn",
    ".cache/node": "corepack",
    f"{CACHES}/pnpm": "pnpm",
    f"{CACHES}/deno": "deno",
    ".cache/pre-commit": "pre-commit",
    f"{CACHES}/ms-playwright": "playwright",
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
    "GOCACHE": f"{CACHES}/go-build",
    "GOMODCACHE": "go/pkg/mod",
    "UV_CACHE_DIR": ".cache/uv",
    "PIP_CACHE_DIR": f"{CACHES}/pip",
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
