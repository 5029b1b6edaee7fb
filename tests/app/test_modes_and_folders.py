"""What Apply gives besides text: new files' modes, and folders."""

import os
import stat

import pytest

from kit.model import Call
from kit.world import bash, edit, write
from tandem.workspace.disk import files


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


@pytest.mark.parametrize(
    ("staging", "applying", "script", "mode"),
    [
        (0o022, 0o002, [write("a", "1\n"), edit("a", "1", "2")], 0o664),
        (0o077, 0o022, [write("a", "1\n")], 0o644),
        (0o022, 0o077, [bash("echo 1 > a"), bash("echo 2 >> a")], 0o600),
        (0o022, 0o002, [write("a", "1\n"), bash("chmod 600 a")], 0o600),
        (0o022, 0o002, [bash("echo 1 > a; chmod +x a"), edit("a", "1", "2")], 0o755),
        (0o077, 0o077, [bash("echo 1 > a; chmod 644 a")], 0o644),
        (0o077, 0o022, [bash("echo 1 > a; chmod 600 a")], 0o600),
        (0o022, 0o002, [bash("mv old a")], 0o644),
    ],
)
async def test_the_umask_at_apply_sets_a_mode_that_nobody_chose(
    world, agent, sandboxed, umask, staging, applying, script, mode
):
    world.save("old", "moved\n")
    umask(staging)
    session = await agent.start(*script, "Done.")
    await session.wait()
    umask(applying)
    await session.apply()
    assert stat.S_IMODE((world.root / "a").stat().st_mode) == mode
    assert (await session.undo()).ok


def test_the_umask_is_found_without_proc(umask, monkeypatch, tmp_path):
    monkeypatch.setattr(files, "_PROCESS_STATUS", tmp_path / "missing")
    umask(0o007)
    assert files.mode_for_new_files() == 0o660


@pytest.mark.parametrize("backend", ["overlay", "mirror"])
@pytest.mark.parametrize(
    ("step", "left"),
    [
        (bash("rm data/uploads/*"), ["data", "data/uploads"]),
        (bash("rm -r data/uploads"), ["data"]),
        (bash("rm -r data"), []),
        (Call("Delete", file_path="data/uploads/old"), []),
    ],
)
async def test_apply_leaves_the_folders_that_commands_saw(
    world, agent, sandboxed, backend, step, left
):
    world.configure(sandbox_backend=backend)
    world.save("data/uploads/old", "x\n")
    await agent.run(step, bash("echo found $(find * -type d) ."), settings={"apply": "auto"})
    assert f"{' '.join(['found', *left])} ." in world.result(1)
    assert sorted(str(path.relative_to(world.root)) for path in world.root.rglob("*")) == left
