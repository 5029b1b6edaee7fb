"""Delete: stage the removal of a file."""

from collections.abc import Sequence

from .contract import Arguments, Context, Effect, PathName, Result, Tool, View, Writes


class DeleteArguments(Arguments):
    file_path: PathName


class Delete(Tool[DeleteArguments]):
    name = "Delete"
    description = "Delete one file, or a link itself."
    arguments = DeleteArguments

    def effects(self, args: DeleteArguments, view: View) -> Sequence[Effect]:
        return [Writes(view.locate(args.file_path, follow=False))]

    async def run(self, args: DeleteArguments, context: Context) -> Result:
        path = context.view.locate(args.file_path, follow=False)
        await context.view.delete(path)
        return Result(f"Deleted {context.view.name_of(path)}.")
