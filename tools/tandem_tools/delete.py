"""Delete: stage the removal of a file."""

from collections.abc import Sequence

from .contract import Arguments, Context, Effect, PathName, Reads, Result, Tool, View, Writes


class DeleteArguments(Arguments):
    file_path: PathName


class Delete(Tool[DeleteArguments]):
    name = "Delete"
    description = "Delete one file, or a link itself."
    arguments = DeleteArguments

    def effects(self, args: DeleteArguments, view: View) -> Sequence[Effect]:
        # It reads too: the diff shows all that the file held.
        path = view.locate(args.file_path, follow=False)
        return [Reads(path), Writes(path)]

    async def run(self, args: DeleteArguments, context: Context) -> Result:
        path = context.view.locate(args.file_path, follow=False)
        await context.view.delete(path)
        return Result(f"Deleted {context.view.name_of(path)}.")
