import asyncio
import os
import threading

import pytest

from tandem.workspace.disk.files import MAX_FILE_BYTES, FileState, write_state
from tandem.workspace.stage import Change, Stage
from tandem_tools.contract import Splice, ToolError

# What is on the disk, and how some editor syncs it untouched.
UNMODIFIED = [
    (b"a\r\nkey\n", "a\nkey\n"),
    (b"a\r\nkey\n", "a\r\nkey\r\n"),
    (b"a\nkey", "a\nkey\n"),
    (b"\xef\xbb\xbfa\nkey\n", "a\nkey\n"),
    (b"\xef\xbb\xbfa\nkey\n", "\ufeffa\nkey\n"),
    (b"caf\xe9\nkey\n", "café\nkey\n"),
    (b"caf\xe9\nkey", "caf\ufffd\nkey\n"),
    (b"\xc3\xa9\xff\nkey\n", "Ã©ÿ\nkey\n"),
    ("é\r\nkey\r\n".encode("utf-16"), "é\r\nkey\r\n"),
]


async def test_the_stage_lies_over_buffers_over_the_disk(project):
    project.save("a", "saved\n")
    assert await project.read("a") == "saved\n"
    project.sync("a", "typed\n")
    assert await project.read("a") == "typed\n"
    await project.edit("a", "typed", "staged")
    assert await project.read("a") == "staged\n"
    assert (project.disk("a"), project.synced("a")) == (b"saved\n", "typed\n")


async def test_looking_merges_without_touching_the_stage(project):
    project.save("a", "1\n2\n3\n")
    await project.edit("a", "1", "one")
    project.stage.take_dirty()
    project.sync("a", "1\n2\nthree\n")
    assert await project.read("a") == "one\n2\nthree\n"
    (change,) = (await project.view.pending()).changes
    assert (change.base.data, change.new.data) == (b"1\n2\nthree\n", b"one\n2\nthree\n")
    assert project.stage.take_dirty() == {}


async def test_a_conflict_shows_the_users_lines_and_lasts_until_it_is_redone(project):
    project.save("a", "1\n2\n3\n")
    await project.edit("a", "1\n2\n3", "one\n2\nmodel")
    project.save("a", "1\n2\nuser\n")
    assert await project.read("a") == "one\n2\nuser\n" and await project.conflicts() == ["a"]
    await project.edit("a", "user", "both")
    assert await project.read("a") == "one\n2\nboth\n" and await project.conflicts() == []


async def test_an_edit_that_is_taken_back_leaves_the_stage(project):
    path = project.save("a", "1\r\n")
    await project.edit("a", "1", "2")
    await project.edit("a", "2", "1")
    assert not project.stage and project.stage.take_dirty() == {path: None}


@pytest.mark.parametrize(("data", "synced"), UNMODIFIED)
async def test_opening_and_closing_a_file_changes_nothing(project, data, synced):
    project.save("a", data)
    project.sync("a", synced)
    assert await project.view.overlay() == {}
    await project.edit("a", "key", "KEY")
    while_open = await project.view.pending()
    project.close("a")
    assert await project.view.pending() == while_open
    (change,) = while_open.changes
    assert change.base.data == data and change.new.data.lower() == data.lower()


async def test_a_buffer_in_an_encoding_that_only_the_editor_knows_is_not_unsaved(project):
    project.save("a", "привет\n".encode("cp1251"))
    project.sync("a", "привет\n")
    assert await project.read("a") == "привет\n" and await project.view.overlay() == {}


async def test_the_overlay_has_typing_in_the_files_own_form(project):
    path = project.save("a", "é\r\n".encode("utf-16"))
    path.chmod(0o755)
    project.sync("a", "é\ntyped\n")
    project.sync("../outside", "typed\n")
    gone = project.save("gone", "")
    await project.view.delete(gone)
    typed = FileState("é\r\ntyped\r\n".encode("utf-16"), 0o755)
    assert await project.view.overlay() == {path: typed, gone: None}


async def test_typing_into_an_empty_file_keeps_its_last_line_end(project):
    project.save("a", "")
    project.view.buffers.set((project.root / "a").as_uri(), "New.\n", 1)
    assert await project.read("a") == "New.\n"


async def test_a_change_that_keeps_size_and_time_is_seen(project):
    path = project.save("a", "1\n")
    before = path.stat()
    await project.read("a")
    project.save("a", "2\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert await project.read("a") == "2\n"


async def test_concurrent_edits_all_land(project):
    project.save("a", "".join(f"old{n}\n" for n in range(8)))
    await asyncio.gather(*(project.edit("a", f"old{n}", f"new{n}") for n in range(8)))
    assert await project.read("a") == "".join(f"new{n}\n" for n in range(8))


async def test_a_cancelled_edit_never_lands(project):
    path = project.save("a", "1\n")
    started, go_on = threading.Event(), threading.Event()

    def plan(text):
        started.set()
        go_on.wait()
        return [Splice(0, 1, "late")]

    edit = asyncio.create_task(project.view.edit(path, plan))
    await asyncio.to_thread(started.wait)
    edit.cancel()
    go_on.set()
    await asyncio.get_running_loop().shutdown_default_executor()
    assert edit.cancelled() and not project.stage


async def test_what_is_no_text_file_is_refused_at_once(project):
    os.mkfifo(project.root / "pipe")
    os.truncate(project.save("huge", ""), MAX_FILE_BYTES + 1)
    project.save("dir/image", b"\x89PNG\0\0")
    (project.root / "loop").symlink_to("loop")
    causes = {"pipe": "pipe", "huge": "limit is 32 MB", "dir/image": "binary", "dir": "folder"}
    for name, cause in (causes | {"loop": "links", "none": "not exist"}).items():
        with pytest.raises(ToolError, match=cause):
            await project.read(name)


async def test_a_file_of_ten_megabytes_can_be_edited(project):
    project.save("a", "a line of text\r\n" * 700_000 + "key")
    await project.edit("a", "key", "KEY")
    assert (await project.read("a")).endswith("text\nKEY")


async def test_paths_lead_through_staged_links(project):
    view, target = project.view, project.save("dir/a", "text\n")
    (project.root / "old").symlink_to("dir")
    await view.move(view.locate("old", follow=False), view.locate("new"))
    assert view.locate("new/a") == view.locate("new/../dir/a") == target
    assert view.locate("new", follow=False) == project.root / "new"
    assert await view.kind(view.locate("old/a")) is None


async def test_a_command_s_write_is_merged_with_typing(project):
    path = project.save("a", "1\n\n2\n")
    project.sync("a", "1\n\ntyped\n")
    await project.view.stage_command_write(path, FileState(b"1\n\n2\n"), FileState(b"one\n\n2\n"))
    assert await project.read("a") == "one\n\ntyped\n" and await project.conflicts() == []
    project.sync("a", "1\n\nretyped\n")
    await project.view.stage_command_write(
        path, FileState(b"one\n\ntyped\n"), FileState(b"one\n\ntwo\n")
    )
    assert await project.read("a") == "one\n\nretyped\n" and await project.conflicts() == ["a"]


@pytest.mark.parametrize("lagging", ["buffer", "disk"])
async def test_text_that_was_only_written_out_is_not_taken_for_the_users(project, lagging):
    path = project.save("a", "1\n2\n")
    await project.edit("a", "1", "one")
    project.view.reloads.expect(path, project.stage.get(path).new)
    project.view.reloads.on_disk[path] = project.stage.get(path)
    (project.sync if lagging == "buffer" else project.save)("a", "one\n2\n")
    await project.edit("a", "2", "two")
    project.save("a", "1\n2\n")
    project.view.reloads.on_disk.clear()
    project.sync("a", "1\n2\n")
    assert await project.read("a") == "one\ntwo\n"


async def test_typing_that_was_written_out_is_still_the_users(project):
    path = project.save("a", "saved\n")
    project.sync("a", "typed\n")
    project.view.reloads.expect(path, FileState(b"typed\n"))
    assert await project.read("a") == "typed\n"


def test_the_fingerprint_follows_paths_and_contents(project):
    a, b = FileState(b"a"), FileState(b"b")
    entries = [("x", a), ("y", a), ("x", b), ("x", None), ("x", FileState(b"a", 0o755))]
    prints = [Stage([Change(project.root / n, None, new)]).fingerprint() for n, new in entries]
    assert len(set(prints)) == len(entries)
    assert Stage([Change(project.root / "x", b, a)]).fingerprint() == prints[0]


def test_deleting_prunes_emptied_folders_but_never_the_root(project):
    write_state(project.save("a/b/c", ""), None, root=project.root)
    assert list(project.root.iterdir()) == []
