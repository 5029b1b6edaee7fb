"""What a call would do. This one declaration drives rules, scheduling and dedup."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Reads:
    """Reads a file, or searches a folder. The path comes from `View.locate`."""

    path: Path


@dataclass(frozen=True)
class Writes:
    """Stages a change to a file. The path comes from `View.locate`."""

    path: Path
    text: str | None = field(default=None, compare=False)
    """What the file will hold, if the tool knows. An approval shows it as a diff."""


@dataclass(frozen=True)
class Runs:
    """Runs a command line, which may read or change any file."""

    command: str
    network: bool = False
    unsandboxed: bool = False
    use: tuple[str, ...] = ()
    """The names of variables that it needs, and that the sandbox would withhold."""
    connect: tuple[str, ...] = ()
    """What it needs to reach from the sandbox, each as `HOST` or `HOST:PORT`."""
    use_files: tuple[Path, ...] = ()
    """The files that it needs, and that the sandbox would mask."""


@dataclass(frozen=True)
class Connects:
    """Talks to a host."""

    host: str
    port: int | None = None
    """Only for a sandboxed command's connection, which `connect` rules judge."""
    purpose: str = ""


@dataclass(frozen=True)
class Uses:
    """Calls a tool that another program runs, so it counts as able to change any file."""

    name: str


@dataclass(frozen=True)
class Remembers:
    """Changes the notes that later chats start from."""

    text: str


@dataclass(frozen=True)
class Nests:
    """Calls other tools, and each of those calls is judged by itself."""


@dataclass(frozen=True)
class Delegates:
    """Starts a child run. Like `Nests`, except that children may work side by side."""


Effect = Reads | Writes | Runs | Connects | Uses | Remembers | Nests | Delegates
