import pytest_asyncio

from kit.editor import Editor
from kit.world import environment


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server(tmp_path_factory):
    editor = Editor()
    home = tmp_path_factory.mktemp("home")
    await editor.start(environment(home), [], options={"events": True})
    yield editor
    await editor.stop()


@pytest_asyncio.fixture(loop_scope="module")
async def editor(server, world):
    """One server takes all of a module's stress, each time in a new project."""
    server.reset()
    server.change_folders(added=[world.root])
    world.settings |= {"apply": "auto"}
    world.settings["permissions"] = {"allow": ["run(echo *)"]}  # for where there is no sandbox
    server.client.set_configuration(world.settings, section="tandem")
    yield server
    for buffer in list(server.buffers.values()):
        server.close(buffer)
    server.change_folders(removed=[world.root])
