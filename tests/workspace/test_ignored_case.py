"""On a disk that ignores case and accents' forms, a file has one name."""

import os
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path

import pytest

from kit import needs
from kit.applying import Editor, take, tree, undo
from kit.model import Call
from kit.world import bash, edit, eventually, read, write
from tandem_tools.contract import ToolError

FUSE = Path(__file__).parents[2] / ".tools/fuse"
MOVE = Call("Move", source="button.js", destination="Button.js")


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Stored")
    if folder.with_name(folder.name.lower()).exists():
        yield folder
        return
    library = next(FUSE.rglob("libfuse.so.2"), None)
    if not (library and os.geteuid() == 0 and os.access("/dev/fuse", os.W_OK)):
        needs.missing("root, and FUSE, which .ci/fuse installs")
    mounted = tmp_path_factory.mktemp("mounted")
    command = [sys.executable, "-B", Path(__file__).with_name("folding_disk.py"), folder, mounted]
    modules = FUSE / "usr/lib/python3/dist-packages"
    variables = {"FUSE_LIBRARY_PATH": library, "PYTHONPATH": modules}
    with subprocess.Popen(command, env=os.environ | variables) as server:
        try:
            eventually(mounted.is_mount)
            yield mounted
        finally:
            server.terminate()


@pytest.fixture
def tmp_path(disk):
    return Path(tempfile.mkdtemp(dir=disk))


@pytest.fixture(params=["ignores case", "heeds case"])
def mirrored(request, world, tmp_path, monkeypatch):
    """The disk of the mirror need not be that of the project."""
    world.configure(sandbox="require", sandbox_backend="mirror")
    if request.param == "ignores case":
        monkeypatch.setattr("tandem.sandbox.mirror.folder._ON_DISK", str(tmp_path))


def names(world):
    found = (path.relative_to(world.root) for path in world.root.rglob("*.js"))
    return sorted(path.as_posix() for path in found)


@pytest.mark.parametrize("typed", ["docs/café.md", "DOCS/CAFÉ.MD", "Docs/Cafe\u0301.md"])
@pytest.mark.parametrize("is_staged", [False, True])
async def test_every_spelling_leads_to_the_one_name(project, typed, is_staged):
    path = project.root / unicodedata.normalize("NFC", "Docs/Café.md")
    if is_staged:
        await project.view.write(path, "one\n")
    else:
        project.save(path, "one\n")
    assert project.view.locate(typed) == path
    assert project.view.locate(f"{str(project.root).swapcase()}/{typed}".swapcase()) == path


async def test_a_deny_rule_holds_for_another_spelling(world, agent):
    world.save("Notes.txt", "swordfish\n")
    world.configure(permissions={"deny": ["read(Notes.txt)"]})
    await agent.run(read("notes.TXT"))
    assert "swordfish" not in world.result(0)


async def test_typing_counts_although_the_editor_spells_the_name_differently(project):
    project.save("README.md", "saved\n")
    project.sync("readme.md", "typed\n")
    assert await project.read("README.md") == "typed\n"


async def test_a_new_file_does_not_replace_one_that_the_user_made_in_another_case(project):
    await project.view.write(project.root / "New.js", "staged\n")
    project.save("new.js", "mine\n")
    assert "new.js, which exists" in (await take(project)).refused[project.root / "New.js"]
    assert tree(project) == {"new.js": b"mine\n"}


async def test_a_move_to_the_same_name_does_not_advise_deleting(project):
    path = project.save("src/a.js", "kept\n")
    with pytest.raises(ToolError, match="same file"):
        await project.view.move(path, project.view.locate_destination("SRC/a.js", path))


@pytest.mark.parametrize("operations", [(), ("create", "delete"), ("create", "delete", "rename")])
@pytest.mark.parametrize("is_open", [False, True])
async def test_an_editor_gets_the_new_case_and_the_old_one_back(project, operations, is_open):
    path = project.save("button.js", "kept\n")
    if is_open:
        project.sync("button.js", "kept\n")
    await project.view.move(path, project.view.locate_destination("Button.js", path))
    editor = Editor(project, operations=operations, atomic=True)
    applied = await take(project, editor, closed_files="editor")
    assert tree(project) == {"Button.js": b"kept\n"}
    assert not project.stage
    await undo(project, applied, editor)
    assert tree(project) == {"button.js": b"kept\n"}


async def check_decisions(world, session, old, new):
    assert (await session.discard()).ok
    assert (await session.restore()).ok
    assert (await session.apply()).ok
    assert names(world) == [new]
    assert world.text(new) == "two\n"
    assert (await session.undo()).ok
    assert names(world) == [old]
    assert world.text(old) == "one\n"
    assert (await session.restore()).ok
    assert (await session.apply([old])).ok
    assert names(world) == [new]


@pytest.mark.parametrize(
    "script",
    [
        [MOVE, edit("button.js", "one", "two")],
        [Call("Delete", file_path="BUTTON.JS"), write("Button.js", "two\n")],
    ],
)
async def test_a_tool_changes_only_the_case(world, agent, script):
    world.save("button.js", "one\n")
    session = await agent.start(*script, "Done.")
    await session.wait()
    await check_decisions(world, session, "button.js", "Button.js")


async def test_moving_back_leaves_nothing_staged(world, agent):
    world.save("button.js", "one\n")
    back = Call("Move", source="Button.js", destination="button.js")
    assert not (await agent.run(MOVE, back)).changed


@pytest.mark.parametrize(
    ("step", "new"),
    [
        (Call("Move", source="ui/button.js", destination="ui/Button.js"), "ui/Button.js"),
        (bash("mv ui/button.js ui/x && mv ui/x ui/Button.js"), "ui/Button.js"),
        (bash("git mv ui/button.js ui/Button.js"), "ui/Button.js"),
        (bash("mv ui x && mv x UI"), "UI/button.js"),
    ],
)
async def test_commands_make_and_see_a_change_of_case(world, agent, mirrored, step, new):
    world.save("ui/button.js", "one\n")
    subprocess.run("git init -q && git add .", shell=True, cwd=world.root, check=True)
    look = bash(f"sed -i s/one/two/ {new}; echo */*")
    session = await agent.start(bash("true"), step, look, "Done.")
    await session.wait()
    assert world.result(2).startswith(f"{new}\n")
    await check_decisions(world, session, "ui/button.js", new)


@pytest.mark.parametrize("new", ["ui/Button.js", "UI/button.js"])
async def test_a_change_of_case_is_written_out_and_taken_back(world, agent, mirrored, new):
    world.configure(permissions={"allow": ["run(*)", "unsandboxed(*)"]})
    world.save("ui/button.js", "one\n")
    top = new.split("/")[0]
    move = bash(f"mv ui/button.js x && rmdir ui && mkdir {top} && mv x {new}")
    ended = await agent.run(move, bash("echo */*", unsandboxed=True))
    assert world.result(1).startswith(f"{new}\n")
    assert names(world) == ["ui/button.js"]
    assert set(ended.changed) == {"ui/button.js", new}
