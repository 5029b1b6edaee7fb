"""Edits that are taken back after a command outside the sandbox leave the disk as it was."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from tandem.workspace.apply import apply
from tandem.workspace.disk.write_record import WRITE_OUT, needs_repair
from tandem_tools.contract import ToolError

OLD, NEW = "1\n2\n3\n4\n5\n", "one\n2\n3\n4\n5\n"


@pytest.fixture
async def edited(plain):
    plain.save({"a": OLD})
    await plain.stage("a", NEW)
    return plain


@pytest.mark.parametrize("ending", ["exit", "timeout", "cancel"])
async def test_the_disk_is_put_back(edited, ending):
    edited.save({"gone/c": "c\n", "file": "f\n"})
    (edited.root / "empty").mkdir()
    (edited.root / "a").chmod(0o755)
    before = edited.disk()
    for name, text in {"gone/c": None, "empty/d/e": "e\n", "file": None, "file/f": "f\n"}.items():
        await edited.stage(name, text)
    staged = await edited.staged()
    task = await edited.paused("true", seconds=1.5 if ending == "timeout" else 30)
    assert {name: edited.disk().get(name) for name in ("a", "gone/c", "empty/d/e", "file/f")} == {
        "a": NEW,
        "gone/c": None,
        "empty/d/e": "e\n",
        "file/f": "f\n",
    }
    {"exit": edited.go_on, "cancel": task.cancel, "timeout": task.done}[ending]()
    await asyncio.wait([task])
    assert edited.disk() == before and (edited.root / "a").stat().st_mode & 0o777 == 0o755
    assert await edited.staged() == staged and not needs_repair(edited.record)


async def test_a_folder_that_became_a_file_comes_back(boxed):
    boxed.save({"d/e/f": "f\n"})
    (boxed.root / "d/empty").mkdir(mode=0o700)
    before = boxed.disk()
    await boxed.out("rm -r d; echo file > d")
    assert await boxed.out("cat d", unsandboxed=True) == "file\n"
    assert boxed.disk() == before and (boxed.root / "d/empty").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("there", [True, False])
async def test_a_cache_folder_is_left_only_if_it_was_there(plain, there):
    plain.save({"a.py": OLD})
    if there:
        (plain.root / "__pycache__").mkdir()
    before = plain.disk()
    await plain.stage("a.py", NEW)
    await plain.out("mkdir -p __pycache__; touch __pycache__/a.cpython-311.pyc")
    assert plain.disk() == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs extended attributes")
@pytest.mark.parametrize("text", [NEW, None])
async def test_a_file_comes_back_with_its_metadata(plain, text):
    plain.save({"a": OLD})
    os.setxattr(plain.root / "a", "user.note", b"mine")
    await plain.stage("a", text)
    await plain.out("true")
    assert os.getxattr(plain.root / "a", "user.note") == b"mine"


async def test_a_read_only_file_is_not_written_out(edited):
    (edited.root / "a").chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        await edited.run("touch ran")
    assert edited.disk() == {"a": OLD}


async def test_a_file_that_the_command_made_read_only_is_put_back(edited):
    await edited.out("chmod 444 a")
    assert edited.disk() == {"a": OLD}


async def test_a_save_that_is_displaced_is_kept(edited):
    task = await edited.paused("true")
    edited.save({"a": "mine\n"})
    edited.go_on()
    [note] = (await task).notes
    assert Path(note.removesuffix(".").split(" is in ")[1]).read_text() == "mine\n"


async def test_a_save_just_before_the_write_out_stays(edited, monkeypatch):
    replace_file = apply.replace_file

    def saved_first(*arguments, **options):
        monkeypatch.undo()
        edited.save({"a": "mine\n"})
        replace_file(*arguments, **options)

    monkeypatch.setattr(apply, "replace_file", saved_first)
    with pytest.raises(ToolError, match="changed just now"):
        await edited.run("touch ran")
    assert edited.disk() == {"a": "mine\n"}


@pytest.mark.parametrize(
    ("command", "staged"),
    [
        ("sed -i s/5/five/ a", NEW.replace("5", "five")),
        ("sed -i s/one/ONE/ a", NEW.replace("one", "ONE")),
        ("rm a", None),
    ],
)
async def test_where_edits_always_come_back_the_commands_change_is_staged(edited, command, staged):
    await edited.out(command)
    assert edited.disk() == {"a": OLD}
    assert await edited.staged() == {"a": staged}


async def test_an_editor_that_reloads_loses_no_staged_edit(edited):
    edited.type("a", OLD)
    task = await edited.paused("true")
    edited.type("a", NEW)
    edited.go_on()
    await task
    assert await edited.staged() == {"a": NEW} and edited.disk() == {"a": OLD}


async def test_an_edit_made_meanwhile_adds_to_the_stage(edited):
    task = await edited.paused("true")
    await edited.stage("a", NEW + "6\n")
    edited.go_on()
    await task
    assert await edited.staged() == {"a": NEW + "6\n"} and edited.disk() == {"a": OLD}


async def test_commands_take_turns(edited):
    assert await asyncio.gather(*(edited.out("sleep 0.05; cat a") for _ in range(3))) == [NEW] * 3
    assert edited.disk() == {"a": OLD}


async def test_what_cannot_be_recorded_is_not_written_out(edited):
    (edited.record / WRITE_OUT / "in-the-way").mkdir(parents=True)
    with pytest.raises(ToolError, match=WRITE_OUT):
        await edited.run("touch ran")
    assert edited.disk() == {"a": OLD}
