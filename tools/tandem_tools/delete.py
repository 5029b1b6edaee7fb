"""Delete: stage the removal of a file."""

from collections.abc import Sequence

from .contract import (
    PATH_ALIASES,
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


class DeleteArguments(Arguments):
    file_path: PathName


class Delete(Tool[DeleteArguments]):
    name = "Delete"
    description = "Delete one file, or a link itself."
    arguments = DeleteArguments
    traits = Traits(only_stages=True)
    argument_aliases = PATH_ALIASES

    def effects(self, args: DeleteArguments, view: View) -> Sequence[Effect]:
        # It reads too: the diff shows all that the file held.
        path = view.locate(args.file_path, follow=False, alike=True)
        return [Reads(path), Writes(path)]

    async def run(self, args: DeleteArguments, context: Context) -> Result:
        path = context.view.locate(args.file_path, follow=False, alike=True)
        await context.view.delete(path)
        return Result(f"Deleted {context.view.name_of(path)}.")
