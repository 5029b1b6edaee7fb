import asyncio
import os

import pytest

from kit.applying import Editor, take, tree, undo
from tandem.workspace.apply.apply import EditFile
from tandem.workspace.apply.plan import RenameFile
from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Change


@pytest.fixture
async def opened(project):
    """`a` is open and `b` is closed, and both have an edit staged."""
    for name in "ab":
        project.save(name, "1\n2\n3\n")
        await project.edit(name, "1", "one")
    project.sync("a", "1\n2\n3\n")
    return project


async def test_closed_files_are_recorded_written_and_undone(project):
    project.save("run.sh", "1\r\n").chmod(0o750)
    project.save("old/image", b"\0\1")
    before = tree(project)
    await project.edit("run.sh", "1", "2")
    await project.view.move(project.root / "old/image", project.root / "new/image")
    recorded = []

    async def record(plan):
        recorded.append((plan, tree(project)))

    applied = await take(project, record=record)
    assert recorded == [(applied.done, before)] and not project.stage
    assert tree(project) == {"run.sh": b"2\r\n", "new/image": b"\0\1"}
    assert (project.root / "run.sh").stat().st_mode & 0o777 == 0o750
    assert not (project.root / "old").exists()
    await undo(project, applied)
    assert tree(project) == before


@pytest.mark.parametrize(
    ("linked", "moved_to", "spelled"),
    [(".", "new/b", "link/new/b"), ("sub", "sub/b", "link/b"), ("sub", "b", None)],
)
async def test_a_file_that_is_open_through_a_link_is_renamed_through_it(
    project, linked, moved_to, spelled
):
    old, link = project.save("sub/a", "1\n"), project.root.with_name("link")
    link.symlink_to(project.root / linked)
    project.buffers.set((link / old.relative_to(link.resolve())).as_uri(), "1\ntyped\n", 1)
    await project.view.move(old, project.root / moved_to)
    (project.root / "new").mkdir()
    editor = Editor(project, operations=("create", "delete", "rename"), atomic=True)
    await take(project, editor)
    expected = link.parent / spelled if spelled else project.root / moved_to
    assert editor.requests[0][0].new_uri == expected.as_uri() and not project.stage


async def test_a_move_with_unsaved_typing_is_one_rename_there_and_back(project):
    old, new = project.save("a", "1\n2\n3\n"), project.root / "b"
    project.sync("a", "1\n2\n3\ntyped\n")
    await project.view.move(old, new)
    await project.edit("b", "1", "one")
    project.stage.put(Change(project.root / "image", None, FileState(b"\0")))
    editor = Editor(project, operations=("create", "delete", "rename"), atomic=True)
    applied = await take(project, editor)
    assert [list(map(type, each)) for each in editor.requests] == [[RenameFile, EditFile]]
    assert project.buffers.get(new).text == "one\n2\n3\ntyped\n" and not project.stage
    assert tree(project) == {"b": b"1\n2\n3\n", "image": b"\0"}
    await undo(project, applied, editor)
    assert project.buffers.get(old).text == "1\n2\n3\ntyped\n"
    assert tree(project) == {"a": b"1\n2\n3\n"}


async def test_an_emptied_folder_goes_only_if_it_is_removable(project):
    await project.view.delete(project.save("kept/made/a", ""))
    await take(project, removable=lambda folder: folder.name == "made")
    assert list(project.root.rglob("*")) == [project.root / "kept"]


async def test_a_file_and_a_folder_can_swap_places(project):
    await project.view.delete(project.save("x", "file"))
    await project.view.write(project.root / "x/y", "inner")
    applied = await take(project)
    assert tree(project) == {"x/y": b"inner"}
    await undo(project, applied)
    assert tree(project) == {"x": b"file"}


@pytest.mark.parametrize(
    ("data", "synced", "expected"),
    [
        (b"a\r\nkey\n", "a\nkey\n", "a\nKEY\nnew\n"),
        (b"a\nkey\n", "typed\r\nkey\r\n", "typed\r\nKEY\r\nnew\r\n"),
        (b"a\nkey", "a\nkey\n", "a\nKEY\nnew\n"),
        (b"\xef\xbb\xbfkey\n", "key\n", "KEY\nnew\n"),
        (b"\xef\xbb\xbfkey\n", "\ufeffkey\n", "\ufeffKEY\nnew\n"),
        (b"caf\xe9\nkey\n", "caf\ufffd\nkey\n", "caf\ufffd\nKEY\nnew\n"),
        ("😀 key\n".encode("utf-16"), "😀 key\n", "😀 KEY\nnew\n"),
    ],
)
async def test_a_file_opened_during_the_run_changes_in_its_buffer(project, data, synced, expected):
    project.save("a", data)
    await project.edit("a", "key", "KEY\nnew")
    project.sync("a", synced)
    applied = await take(project, Editor(project))
    assert (project.synced("a"), project.disk("a")) == (expected, data) and not project.stage
    await undo(project, applied, Editor(project))
    assert project.synced("a") == synced


async def test_one_conflict_stops_everything(opened):
    opened.sync("a", "mine\n2\n3\n")
    applied = await take(opened, Editor(opened))
    assert (applied.conflicts, applied.done) == ([opened.root / "a"], [])
    assert opened.disk("b") == b"1\n2\n3\n" and len(opened.stage.changes()) == 2


async def test_only_the_chosen_paths_are_applied(opened):
    await take(opened, paths=[opened.root / "b"])
    assert opened.disk("b") == b"one\n2\n3\n"
    assert [change.path.name for change in opened.stage] == ["a"]


@pytest.mark.parametrize("claim", [True, False])
async def test_an_editor_that_does_nothing_leaves_all_staged(opened, claim):
    editor = Editor(opened, lambda *_: claim)
    applied = await take(opened, editor)
    assert sorted(path.name for path in applied.refused) == ["a", "b"] and not applied.done
    assert len(editor.requests) == 1 and opened.disk("b") == b"1\n2\n3\n"
    assert len((await take(opened, editor)).done) == 2


@pytest.mark.parametrize("claim", [True, False])
async def test_an_edit_that_typing_made_stale_is_merged_and_sent_again(opened, claim):
    def skip(editor, operations):
        opened.sync("a", "typed\n\n1\n2\n3\n")
        return claim

    applied = await take(opened, Editor(opened, skip))
    assert opened.synced("a") == "typed\n\none\n2\n3\n" and len(applied.done) == 2


async def test_typing_while_the_plan_is_recorded_is_seen_before_sending(opened):
    recorded = []

    async def record(plan):
        if not recorded:
            opened.sync("a", "1\n2\ntyped\n")
            opened.save("b", "1\n2\nsaved\n")
        recorded.extend(change.base.data for change in plan)

    editor = Editor(opened)
    await take(opened, editor, record=record)
    assert (opened.synced("a"), opened.disk("b")) == ("one\n2\ntyped\n", b"one\n2\nsaved\n")
    assert len(editor.requests) == 1 and recorded[2:] == [b"1\n2\ntyped\n", b"1\n2\nsaved\n"]


@pytest.mark.parametrize("text", ["one\n2\n3\n", "one\n2\ntyped\n", "one more\n2\n3\n"])
async def test_late_word_confirms_even_if_the_user_typed_on(opened, text):
    def hold_back(editor, operations):
        asyncio.get_running_loop().call_later(0.05, opened.sync, "a", text)
        return True

    editor = Editor(opened, hold_back)
    assert len((await take(opened, editor)).done) == 2 and len(editor.requests) == 1


async def test_a_partly_accepted_edit_is_neither_believed_nor_repeated(opened):
    await opened.edit("a", "3", "three")
    editor = Editor(opened, lambda *_: opened.sync("a", "one\n2\n3\n") or True)
    assert not (await take(opened, editor)).done and len(editor.requests) == 1
    await take(opened, editor)
    assert opened.synced("a") == "one\n2\nthree\n"


async def test_an_interrupted_apply_can_be_finished(opened):
    opened.sync("a", "one\n2\n3\n")
    editor = Editor(opened)
    applied = await take(opened, editor)
    assert [change.path.name for change in applied.done] == ["b"]
    assert not opened.stage and not editor.requests


@pytest.mark.parametrize(("atomic", "requests"), [(True, 1), (False, 3)])
async def test_closed_files_through_the_editor(project, atomic, requests):
    project.save("a", "1\n")
    await project.edit("a", "1", "2")
    await project.view.move(project.save("old", "text\n"), project.root / "dir/new")
    editor = Editor(project, atomic=atomic)
    assert len((await take(project, editor, closed_files="editor")).done) == 3
    assert (project.synced("a"), project.synced("dir/new")) == ("2\n", "text\n")
    assert tree(project) == {"a": b"1\n", "dir/new": b""} and len(editor.requests) == requests


async def test_what_the_editor_cannot_do_goes_to_the_disk(project):
    project.save("latin", b"\xe9 1\n")
    await project.edit("latin", "1", "2")
    await project.view.move(project.save("old", "text\n"), project.root / "new")
    editor = Editor(project, operations=())
    await take(project, editor, closed_files="editor")
    assert tree(project) == {"latin": b"\xe9 2\n", "new": b"text\n"} and not editor.requests


@pytest.mark.parametrize("operations", [(), ("delete",)])
async def test_an_open_file_can_be_deleted_and_brought_back(project, operations):
    path = project.save("a", "1\n")
    project.sync("a", "1\n")
    await project.view.delete(path)
    applied = await take(project, Editor(project, operations=operations))
    assert tree(project) == {} and await project.view.kind(path) is None
    await undo(project, applied, Editor(project))
    assert tree(project) == {"a": b"1\n"}


@pytest.mark.parametrize("operations", [(), ("delete",)])
async def test_a_file_is_not_deleted_under_unsaved_typing(project, operations):
    path = project.save("a", "1\n")
    project.sync("a", "1\n")
    project.sync("a", "1\ntyped\n")
    await project.view.move(path, project.root / "b")
    project.save("a", "saved elsewhere\n")
    editor = Editor(project, operations=operations)
    assert "save or reload" in (await take(project, editor)).refused[path]
    assert tree(project) == {"a": b"saved elsewhere\n"}
    project.save("a", "1\ntyped\n")
    await take(project, editor)
    assert tree(project) == {"b": b"1\ntyped\n"}


async def test_the_editor_is_not_asked_to_delete_a_file_that_was_just_saved(project):
    await project.view.delete(project.save("a", "1\n"))

    async def record(plan):
        project.save("a", "saved\n")

    applied = await take(project, Editor(project), closed_files="editor", record=record)
    assert applied.conflicts and tree(project) == {"a": b"saved\n"}


async def test_a_new_file_that_the_editor_has_not_saved_can_be_undone(project):
    await project.view.write(project.root / "new", "text\n")
    applied = await take(project, Editor(project), closed_files="editor")
    await undo(project, applied, Editor(project))
    assert tree(project) == {}


@pytest.mark.parametrize("name", ["a", "b"])
async def test_a_read_only_file_stops_the_apply_until_it_is_writable(opened, name):
    path = opened.root / name
    path.chmod(0o444)
    applied = await take(opened, Editor(opened))
    assert "read-only" in applied.refused[path] and not applied.done
    path.chmod(0o644)
    assert len((await take(opened, Editor(opened))).done) == 2


async def test_without_an_editor_only_saved_files_change_under_their_buffers(opened):
    opened.sync("a", "1\n2\ntyped\n")
    assert "unsaved" in (await take(opened)).refused[opened.root / "a"]
    opened.save("a", "1\n2\ntyped\n")
    await take(opened)
    assert opened.disk("a") == b"one\n2\ntyped\n" and await opened.read("a") == "one\n2\ntyped\n"


async def test_the_mode_of_an_open_file_changes_on_the_disk(project):
    path = project.save("a", "1\n")
    path.chmod(0o644)
    project.sync("a", "1\n")
    project.stage.put(Change(path, FileState(b"1\n"), FileState(b"1\n", 0o755)))
    await take(project, Editor(project))
    assert path.stat().st_mode & 0o777 == 0o755 and not project.stage


@pytest.mark.parametrize("swapped", ["dir", "dir/a"])
async def test_nothing_is_written_through_a_path_that_became_a_link(project, swapped):
    project.save("dir/a", "1\n")
    await project.edit("dir/a", "1", "2")
    await project.view.write(project.root / "dir/new", "new\n")
    outside = project.root.with_name("outside")
    (project.root / swapped).rename(outside)
    (project.root / swapped).symlink_to(outside)
    applied = await take(project)
    assert not applied.done and applied.conflicts == [project.root / "dir/a"]
    assert project.disk("dir/a") == b"1\n" and not (project.root / "dir/new").exists()


@pytest.mark.parametrize("obstacle", ["read-only", "a file", "a folder", "pipe"])
async def test_obstacles_are_found_before_anything_is_written(opened, obstacle, monkeypatch):
    path = opened.root / "z/new"
    await opened.view.write(path, "new\n")
    if obstacle == "a file":
        opened.save("z", "")
    else:
        opened.save("z/new/inner" if obstacle == "a folder" else "z/other", "")
    if obstacle == "pipe":
        os.mkfifo(path)
    if obstacle == "read-only":  # by a stand-in, since root may write anywhere
        monkeypatch.setattr(os, "access", lambda folder, mode: folder != path.parent)
    editor = Editor(opened)
    applied = await take(opened, editor)
    assert obstacle in applied.refused[path] and not applied.done and not editor.requests
