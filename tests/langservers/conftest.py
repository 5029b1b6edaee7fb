import sys
from pathlib import Path

import pytest

from kit.processes import is_running, running_children
from kit.toolbox import PlainContext
from kit.world import eventually
from tandem.core.ports import Proposal
from tandem.langservers.known import ServerConfig
from tandem.langservers.manager import LanguageServers
from tandem.langservers.new_errors import NewErrors
from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Result, Writes
from tandem_tools.lsp import Lsp

COMMANDS = {
    "pyright": [sys.executable, "-m", "pyright.langserver", "--stdio"],
    "pylsp": [sys.executable, "-m", "pylsp"],
    "quirky": [sys.executable, str(Path(__file__).with_name("quirky_server.py"))],
}
COMMANDS["pulled"] = [*COMMANDS["quirky"], "pull"]


class Project:
    """A folder with one language server. Files with `secret` in their name may not be read."""

    def __init__(self, root, command, files):
        for name, text in files.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_bytes(text.encode())

        def may_read(path):
            return path.is_relative_to(root) and "secret" not in path.name

        self.root = root
        self.warnings = []
        self.view = ProjectView(root, Buffers(), Stage(), may_read)
        config = ServerConfig("checker", command, ["*.py"])
        self.servers = LanguageServers(self.view, [config], self.warnings.append, may_read)
        self.context = PlainContext(Lsp(self.servers), view=self.view)
        self._middleware = NewErrors(self.servers)

    async def lsp(self, action, file_path, **arguments):
        return await self.context.call("Lsp", dict(action=action, file_path=file_path, **arguments))

    async def edit(self, name, text):
        """Stage the text, or with None the deletion, and return what is added to the result."""
        path = self.root / name

        async def proceed():
            await (self.view.delete(path) if text is None else self.view.write(path, text))
            return Result("Done.")

        call = Proposal("1", "Write", {}, (Writes(path),), revise=None)
        result = await self._middleware.around_tool(call, proceed)
        assert result.ok and result.text == "Done."
        return "\n".join(result.notes)

    def staged(self):
        return {it.path.name: it.new.data.decode() for it in self.view.stage.changes()}


@pytest.fixture
async def project(tmp_path):
    before = running_children()
    made = []

    def project(server, files):
        command = COMMANDS[server] if isinstance(server, str) else server
        made.append(Project(tmp_path.resolve(), command, files))
        return made[-1]

    yield project
    started = running_children(recursive=True) - before
    for each in made:
        await each.servers.close()
    eventually(lambda: not any(map(is_running, started)), 10)  # a kill takes a moment
