"""With no sandbox, the stage is on the disk for one command and no longer."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tandem.sandbox.unsandboxed import write_and_restore
from tandem.sandbox.unsandboxed.project_lock import project_lock, repair
from tandem.sandbox.unsandboxed.write_out_record import FILE
from tandem_tools.contract import ToolError

OLD, NEW = "1\n2\n3\n4\n5\n", "one\n2\n3\n4\n5\n"

OWNER = """
import asyncio, sys
from pathlib import Path
from tandem.sandbox.unsandboxed.write_out import WriteOut
from tandem.workspace.view import Buffers, ProjectView, Stage

async def main(root, record, text):
    view = ProjectView(root, Buffers(), Stage())
    await view.write(root / "a", text)
    await view.write(root / "new/b", text)
    async with WriteOut(view, record, allowed=True, consent=None).staged():
        print("out", flush=True)
        input()

asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]))
"""


@pytest.fixture
async def edited(plain):
    plain.save({"a": OLD})
    await plain.stage("a", NEW)
    return plain


@pytest.fixture
def owner(plain):
    """Another process, with edits written out."""
    plain.save({"a": OLD})
    command = [sys.executable, "-c", OWNER, plain.root, plain.record, NEW]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"out\n"
        yield process
        process.kill()


def crash(process):
    process.kill()
    process.wait()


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
    assert await edited.staged() == staged and repair(edited.record) == []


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


async def test_the_user_is_told_where_a_displaced_save_is(edited):
    task = await edited.paused("true")
    edited.save({"a": "mine\n"})
    edited.go_on()
    await task
    [warning] = edited.warnings
    assert Path(warning.removesuffix(".").split(" is in ")[1]).read_text() == "mine\n"


async def test_a_save_just_before_the_write_out_stays(edited, monkeypatch):
    replace_file = write_and_restore.replace_file

    def saved_first(*arguments, **options):
        monkeypatch.undo()
        edited.save({"a": "mine\n"})
        replace_file(*arguments, **options)

    monkeypatch.setattr(write_and_restore, "replace_file", saved_first)
    with pytest.raises(ToolError, match="changed just now"):
        await edited.run("touch ran")
    assert edited.disk() == {"a": "mine\n"} and not edited.warnings


async def test_with_nothing_staged_there_is_no_refusal_and_no_lock(plain):
    plain.allowed = False
    assert await plain.out("touch made; echo ran") == "ran\n"
    assert plain.disk() == {"made": ""} and not plain.record.exists() and not plain.view.stage


async def test_apply_never_refuses(edited):
    edited.allowed = False
    with pytest.raises(ToolError, match="never"):
        await edited.run("touch ran")
    assert edited.disk() == {"a": OLD}


async def test_unsaved_typing_needs_one_yes(edited):
    edited.type("other", "not staged, so not saved\n")
    edited.type("a", OLD)
    assert await edited.out("cat *") == NEW and not edited.asked
    edited.type("a", OLD + "typed\n")
    edited.agrees = False
    with pytest.raises(ToolError, match="unsaved typing"):
        await edited.run("touch ran")
    edited.agrees = True
    assert [await edited.out("cat a") for _ in range(2)] == [NEW + "typed\n"] * 2
    assert edited.asked == [[edited.root / "a"]] * 2 and edited.disk() == {"a": OLD}


@pytest.mark.parametrize(
    ("command", "disk", "staged"),
    [
        ("sed -i s/5/five/ a", OLD.replace("5", "five"), NEW.replace("5", "five")),
        ("sed -i s/one/ONE/ a", OLD, NEW.replace("one", "ONE")),
        ("sed -i /one/d a", OLD, NEW.replace("one\n", "")),
        ("sed -i s/one/1/ a", OLD, NEW),
        ("rm a", OLD, None),
    ],
)
async def test_the_commands_own_change_is_kept(edited, command, disk, staged):
    await edited.out(command)
    assert edited.disk() == {"a": disk} and await edited.staged() == {"a": staged}


async def test_a_formatted_new_file_stays_in_the_stage(plain):
    await plain.stage("d/new", "x=1\n")
    done = await plain.run("echo 'x = 1' > d/new")
    assert plain.disk() == {} and await plain.staged() == {"d/new": "x = 1\n"}
    assert "d/new" in done.notes[0]


@pytest.mark.parametrize(
    ("saved", "left"),
    [
        (OLD + "6\n", OLD + "6\n"),
        (NEW + "6\n", OLD + "6\n"),
        (OLD.replace("1", "mine"), OLD.replace("1", "mine")),
    ],
)
async def test_what_the_user_saves_meanwhile_stays(edited, saved, left):
    task = await edited.paused("true")
    edited.type("a", saved)
    edited.save({"a": saved})
    edited.go_on()
    await task
    assert edited.disk() == {"a": left}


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
    (edited.record / FILE / "in-the-way").mkdir(parents=True)
    with pytest.raises(ToolError, match=FILE):
        await edited.run("touch ran")
    assert edited.disk() == {"a": OLD}


def test_a_crash_is_repaired_but_a_living_owner_is_left_alone(plain, owner):
    assert repair(plain.record) == [] and plain.disk()["a"] == NEW
    crash(owner)
    assert len(repair(plain.record)) == 1 and plain.disk() == {"a": OLD}
    assert repair(plain.record) == []


def test_changes_after_a_crash_are_never_lost(plain, owner):
    crash(owner)
    plain.save({"a": NEW + "6\n", "new/b": "mine\n"})
    assert "new/b" in repair(plain.record)[1]
    assert plain.disk() == {"a": OLD + "6\n", "new": None, "new/b": "mine\n"}


def test_a_conflict_after_a_crash_keeps_both_texts(plain, owner):
    crash(owner)
    plain.save({"a": "mine\n"})
    copy = repair(plain.record)[1].removesuffix(".").split(" is in ")[1]
    assert plain.disk() == {"a": "mine\n"} and Path(copy).read_text() == OLD


async def test_a_repair_that_fails_is_tried_again(plain, owner):
    crash(owner)
    (plain.root / "a").unlink()
    os.mkfifo(plain.root / "a")
    [notice] = repair(plain.record)
    assert "could not be put back" in notice and not (plain.root / "new").exists()
    with pytest.raises(ToolError, match="could not be put back"):
        async with project_lock(plain.record):
            pass
    assert len(list(plain.record.glob("rescued-*"))) == 1
    (plain.root / "a").unlink()
    plain.save({"a": NEW})
    assert len(repair(plain.record)) == 1 and plain.disk() == {"a": OLD}
    assert repair(plain.record) == []


def test_a_record_without_metadata_opens(plain):
    plain.save({"a": "new\n", "d/b": "new\n"})
    (plain.root / "d/__pycache__").mkdir()
    mode = (plain.root / "a").stat().st_mode & 0o777
    old, new = ["b2xkCg==", mode, False], ["bmV3Cg==", mode, False]
    entries = [
        {"path": str(plain.root / "a"), "stamp": 1, "states": [old, old, new]},
        {"path": str(plain.root / "d/b"), "stamp": 1, "states": [None, None, new]},
    ]
    stored = {"format": 1, "entries": entries, "made": [str(plain.root / "d")]}
    plain.save({FILE: json.dumps(stored)}, under=plain.record)
    assert len(repair(plain.record)) == 1 and plain.disk() == {"a": "old\n"}


async def test_a_turn_waits_for_another_process_and_repairs_after_it(plain, owner):
    async def look():
        async with project_lock(plain.record):
            return plain.disk()

    task = asyncio.create_task(look())
    assert not (await asyncio.wait([task], timeout=0.3))[0]
    crash(owner)
    assert await task == {"a": OLD}


@pytest.mark.parametrize(("text", "word"), [('{"format": 2}', "newer"), ("{", "damaged")])
async def test_a_record_that_cannot_be_read_is_left_untouched(edited, text, word):
    edited.save({FILE: text}, under=edited.record)
    assert word in repair(edited.record)[0]
    with pytest.raises(ToolError, match=word):
        await edited.run("true")
    assert (edited.record / FILE).read_text() == text
