"""Move: stage a file under another name."""

from collections.abc import Sequence
from pathlib import Path

from .contract import (
    Arguments,
    Context,
    Effect,
    PathName,
    Reads,
    Result,
    Tool,
    Traits,
    View,
    Writes,
)


class MoveArguments(Arguments):
    source: PathName
    destination: PathName


class Move(Tool[MoveArguments]):
    """It never replaces a file. On a disk that ignores case it may change only the case, except on
    Windows.
    """

    name = "Move"
    description = "Move or rename one file, or a link itself. destination is its new path."
    arguments = MoveArguments
    traits = Traits(only_stages=True)
    argument_aliases = {
        "from": "source",
        "src": "source",
        "to": "destination",
        "dst": "destination",
    }

    def title(self, args: MoveArguments) -> str:
        return f"{args.source} → {args.destination}"

    def effects(self, args: MoveArguments, view: View) -> Sequence[Effect]:
        source, destination = _paths(args, view)
        return [Reads(source), Writes(source), Writes(destination)]

    async def run(self, args: MoveArguments, context: Context) -> Result:
        view = context.view
        source, destination = _paths(args, view)
        await view.move(source, destination)
        return Result(f"Moved {view.name_of(source)} to {view.name_of(destination)}.")


def _paths(args: MoveArguments, view: View) -> tuple[Path, Path]:
    source = view.locate(args.source, follow=False, alike=True)
    return source, view.locate_destination(args.destination, source)
