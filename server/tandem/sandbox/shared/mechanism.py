"""The part in which sandboxes differ: how a stack of layers is shown to a confined process."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tandem_tools.contract import Completed

from ..backend import Command
from ..process.child import Child

if TYPE_CHECKING:
    from ..layers.command_dirs import CommandDirs
    from ..layers.layer_stack import LayerStack


class Launch(Protocol):
    """One command, ready to start."""

    opened_masks: list[Path]
    """After `finish`: those of `CommandDirs.blanked` that the command opened."""

    async def start(self) -> Child: ...

    def shows(self, path: Path) -> bool:
        """Whether the command could see a file that is in the project now, if it is not masked."""
        ...

    async def finish(self, done: Completed) -> None:
        """Called once its child has ended. Leaves what it wrote in its upper layer."""
        ...

    async def release(self) -> None:
        """Called last, whatever else was."""
        ...


class Mechanism(Protocol):
    """Serves one chat. Its methods block, and only one runs at a time."""

    name: str
    has_loopback: bool
    """Whether commands can reach the chat's own servers without `network`."""

    @property
    def holds_files(self) -> bool:
        """Whether `close` would free space."""
        ...

    def prepare(self, layers: "LayerStack", dirs: "CommandDirs", command: Command) -> Launch: ...

    def rest(self) -> None:
        """No run or command is going. End what is cheap to start again."""
        ...

    def close(self) -> None: ...


def rule_files_above(root: Path, top: Path) -> Iterable[Path]:
    """Git's rules for a project that is only a part of its repository."""
    for parent in root.relative_to(top).parents if top in root.parents else ():
        for name in (".gitignore", ".gitattributes"):
            if (file := top / parent / name).is_file() and not file.is_symlink():
                yield file
