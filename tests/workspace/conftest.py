import pytest

from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Splice


class Project:
    """A folder with a view on it. Files in `vault/` are kept from the model."""

    def __init__(self, root):
        root.mkdir()
        self.root = root
        self.buffers = Buffers()
        self.stage = Stage()
        self.view = ProjectView(root, self.buffers, self.stage, lambda p: "vault" not in p.parts)

    def save(self, name, data):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    def disk(self, name):
        return (self.root / name).read_bytes()

    def sync(self, name, text):
        """Open the file in the editor, or type in it."""
        known = self.buffers.get(self.root / name)
        self.buffers.set((self.root / name).as_uri(), text, known.version + 1 if known else 1)

    def close(self, name):
        self.buffers.close((self.root / name).as_uri())

    def synced(self, name):
        return self.buffers.get(self.root / name).text

    async def read(self, name):
        return await self.view.read(self.view.locate(name))

    async def edit(self, name, old, new):
        def plan(text):
            return [Splice(text.index(old), text.index(old) + len(old), new)]

        await self.view.edit(self.view.locate(name), plan)

    async def conflicts(self):
        return [self.view.name_of(path) for path in (await self.view.pending()).conflicts]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path.resolve() / "project")
