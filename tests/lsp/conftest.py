import pytest_asyncio

from kit.editor import Editor
from kit.world import environment

TOOLS = [{"name": "pick_color", "description": "Ask for a color.", "inputSchema": {}}]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server(tmp_path_factory):
    """One for a module, since it takes a second or two to start."""
    editor = Editor()
    home = tmp_path_factory.mktemp("home")
    await editor.start(environment(home), [], options={"events": True, "tools": TOOLS})
    yield editor
    await editor.stop()


@pytest_asyncio.fixture(loop_scope="module")
async def editor(server, world):
    """That server, moved to this test's project and given this test's settings."""
    server.reset()
    server.change_folders(added=[world.root])
    server.client.set_configuration(world.settings, section="tandem")
    yield server
    for chat in {event.chat for event in server.events}:
        await server.command("discard", chat)
    for buffer in list(server.buffers.values()):
        server.close(buffer)
    server.change_folders(removed=[world.root])
