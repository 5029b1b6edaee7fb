"""A status is worked out again after any change to what it depends on, and only then."""

import os

import pytest

from kit.world import edit
from tandem.workspace import file_layers, snapshots, view
from tandem.workspace.buffers import Buffers


@pytest.fixture
async def session(world, agent, monkeypatch):
    monkeypatch.setattr(snapshots, "is_settled", lambda *_: True)
    world.save("src/a.py", "x = 1\n")
    world.save("b.py", "y = 1\n")
    session = await agent.start(edit("src/a.py", "1", "2"), edit("b.py", "1", "2"))
    await session.wait()
    assert await staged(session) == ["b.py", "src/a.py"]
    return session


async def staged(session):
    return sorted((await session.refresh()).files.values())


async def test_a_second_status_reads_no_file(session, monkeypatch):
    monkeypatch.delattr(view, "read_layers")
    assert await staged(session) == ["b.py", "src/a.py"]


async def test_a_save_that_keeps_the_size_and_time_shows(world, session):
    before = (world.root / "b.py").stat()
    os.utime(world.save("b.py", "y = 2\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert await staged(session) == ["src/a.py"]


async def test_typing_and_closing_show(world, agent, session):
    uri = (world.root / "b.py").as_uri()
    agent.engine.buffers.set(uri, "y = 2\n", 1)
    assert await staged(session) == ["src/a.py"]
    agent.engine.buffers.close(uri)
    assert await staged(session) == ["b.py", "src/a.py"]


async def test_a_decision_in_another_process_shows(world, session):
    assert world.cli("discard", session.id, "b.py").code == 0
    assert await staged(session) == ["src/a.py"]


async def test_a_file_is_merged_without_the_others(session, monkeypatch):
    merged = []

    def read_layers(path, *layers):
        merged.append(path.name)
        return file_layers.read_layers(path, *layers)

    monkeypatch.setattr(view, "read_layers", read_layers)
    assert [change.name for change in await session.edits.changes(["b.py"])] == ["b.py"]
    assert merged == ["b.py"]


def test_a_folder_that_became_a_link_is_a_change(world, monkeypatch):
    monkeypatch.setattr(snapshots, "is_settled", lambda *_: True)
    files = snapshots.StagedFiles([world.save("src/a.py", "x = 1\n")], Buffers())
    assert not files.have_changed()
    (world.root / "src").rename(world.root / "moved")
    (world.root / "src").symlink_to("moved")
    assert files.have_changed()


def test_a_file_that_was_just_written_is_never_taken_as_unchanged(world, monkeypatch):
    monkeypatch.setattr(snapshots, "is_settled", lambda *_: False)
    assert snapshots.StagedFiles([world.save("a.py", "x = 1\n")], Buffers()).have_changed()
