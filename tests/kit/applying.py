"""Applying a view's stage directly, through an editor that is only an object."""

from tandem.workspace.apply.apply import CreateFile, DeleteFile, EditFile, apply
from tandem.workspace.apply.plan import RenameFile
from tandem.workspace.buffers import path_of
from tandem.workspace.stage import Stage
from tandem.workspace.text.positions import splice
from tandem.workspace.view import ProjectView


class Editor:
    """Checks versions, and leaves what it edits open and unsaved. `habits` replace a reply each."""

    encoding = "utf-16"
    reliable = False

    def __init__(self, project, *habits, operations=("create", "delete"), atomic=False):
        self.project, self.habits = project, list(habits)
        self.operations, self.atomic = frozenset(operations), atomic
        self.requests = []

    async def apply(self, operations):
        self.requests.append(operations)
        return (self.habits.pop(0) if self.habits else Editor.perform)(self, operations)

    def perform(self, operations):
        for operation in operations:
            path = path_of(operation.uri)
            buffer = self.project.buffers.get(path)
            match operation:
                case CreateFile():
                    self.project.save(path, "")
                case RenameFile(new_uri=new_uri):
                    path.rename(path_of(new_uri))
                    if buffer:
                        self.project.buffers.close(buffer.uri)
                        self.project.sync(path_of(new_uri), buffer.text)
                case DeleteFile():
                    path.unlink()
                case EditFile(version=version) if buffer and version not in (None, buffer.version):
                    return False
                case EditFile(edits=edits):
                    text = buffer.text if buffer else path.read_bytes().decode()
                    for edit in reversed(edits):
                        text = splice(text, edit.start, edit.end, edit.text, self.encoding)
                    self.project.sync(path, text)
        return True


async def take(
    project, editor=None, *, view=None, paths=None, closed_files="disk", record=None, **options
):
    async def nothing(plan):
        pass

    return await apply(
        view or project.view,
        paths,
        editor=editor,
        closed_files=closed_files,
        record=record or nothing,
        records=project.root.with_name("records"),
        confirm_seconds=0.3,
        **options,
    )


async def undo(project, applied, editor=None):
    stage = Stage(change.reversed() for change in applied.done)
    return await take(project, editor, view=ProjectView(project.root, project.buffers, stage))


def tree(project):
    paths = (path for path in project.root.rglob("*") if path.is_file())
    return {project.view.name_of(path): path.read_bytes() for path in paths}
