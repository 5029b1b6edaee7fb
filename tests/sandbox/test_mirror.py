"""The mirror's copy stays in step, leads to itself, and never writes through."""

import asyncio
import os
import random
import shutil
import time
import venv

import pytest

from kit.processes import command_line, running_children
from tandem.sandbox.machine import Mounts
from tandem.sandbox.mirror import tree
from tandem.sandbox.mirror.confinement import Grants, Seatbelt, try_confinement
from tandem.sandbox.mirror.folder import MirrorFolder
from tandem_tools.contract import ToolError


async def test_changes_on_disk_show_though_nobody_reports_them(mirror):
    mirror.save({"same-size": "1\n", "gone/f": "", "becomes-a-folder": ""})
    await mirror.out("sleep 0.05")
    await mirror.out("true")
    before = (mirror.root / "same-size").stat()
    (mirror.root / "gone/f").unlink()
    (mirror.root / "becomes-a-folder").unlink()
    mirror.save({"same-size": "2\n", "becomes-a-folder/f": "3\n", "a/b/c/secret": "hunter2\n"})
    os.utime(mirror.root / "same-size", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert await mirror.out("cat same-size */f; ls gone") == "2\n3\n"
    assert "hunter2" not in await mirror.out("cat a/b/c/secret")


async def test_the_real_project_cannot_be_read_or_changed_and_the_result_says_so(mirror):
    mirror.save({"f": "on disk\n"})
    before = (mirror.root / "f").stat().st_ctime_ns
    real = f"'{mirror.root.parent}'/project/f"  # spelled so that it is not recognised
    done = await mirror.run(f"cat {real}; echo x >> {real}; chmod 777 {real}")
    assert done.output.count("Permission denied") == 3 and "a copy of the project" in done.notes[0]
    assert (mirror.root / "f").stat().st_ctime_ns == before


async def test_the_projects_path_means_the_copy_in_commands_output_and_files(mirror):
    await mirror.stage("f", "staged\n")
    root = mirror.root
    assert await mirror.out(f"cd {root} && cat {root}/f && pwd") == f"staged\n{root}\n"
    assert await mirror.out(f"echo {root}-2 /x{root}") == f"{root}-2 /x{root}\n"
    assert (await mirror.run("xargs cat", feed=f"{root}/f")).output == "staged\n"
    await mirror.out("pwd > where; ln -s $PWD/f link")
    assert await mirror.staged() == {"f": "staged\n", "where": f"{root}\n", "link": f"{root}/f"}
    assert await mirror.out("cat link") == "staged\n"


@pytest.mark.parametrize("kind", ["pth", "finder", "outside the project", "activated"])
async def test_an_editable_install_and_its_scripts_run_the_staged_code(usual, kind, monkeypatch):
    usual.save({"src/calc.py": "print('disk')\n"})
    folder = usual.base / "env" if kind == "outside the project" else usual.root / ".venv"
    venv.create(folder, symlinks=True)
    packages, source = next(folder.glob("lib/*/site-packages")), str(usual.root / "src")
    finder = {
        "__editable___calc_finder.py": f"import sys; sys.path.append({source!r})",
        "__editable__.calc.pth": "import __editable___calc_finder",
    }
    usual.save(finder if kind == "finder" else {"calc.pth": source}, under=packages)
    usual.save({"bin/calc": f"#!{folder}/bin/python\nimport calc\n"}, under=folder)
    (folder / "bin/calc").chmod(0o755)
    await usual.stage("src/calc.py", "print('staged')\n")
    if kind in ("pth", "finder"):
        assert await usual.out(".venv/bin/calc && . .venv/bin/activate && calc") == "staged\n" * 2
    else:
        monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
        assert await usual.out("calc") == "staged\n"


async def test_workspace_links_lead_to_the_stage_and_dependencies_are_not_written_through(usual):
    usual.save({".gitignore": "deps\n", "packages/a/f": "disk\n", "deps/b": "theirs\n"})
    usual.save({"shared/f": "beside\n"}, under=usual.base)
    usual.readable = [usual.base / "shared"]
    links = {"near": "../packages/a", "far": usual.root / "packages/a", "out": "../../shared"}
    for name, target in links.items():
        (usual.root / "deps" / name).symlink_to(target)
    await usual.stage("packages/a/f", "staged\n")
    assert await usual.out("cat deps/{near,far,out}/f") == "staged\nstaged\nbeside\n"
    assert await usual.out("echo mine >> deps/b; cat deps/b") == "theirs\nmine\n"
    assert (usual.root / "deps/b").read_text() == "theirs\n"


async def test_a_copy_that_is_made_again_has_what_commands_installed(mirror):
    mirror.save({".gitignore": "tools\n"})
    await mirror.out("mkdir tools; echo cat $PWD/f > tools/show; chmod +x tools/show")
    await mirror.close()
    await mirror.stage("f", "staged\n")
    assert await mirror.out("tools/show") == "staged\n"
    assert (await (await mirror.start("tools/show")).wait(20)).output == "staged\n"


async def test_a_command_changes_modes_times_and_owners_in_the_copy(mirror):
    mirror.save({"d/f": "text\n"})
    commands = "cp -a d e; ln -s f e/link; touch -hd @5 e/link; touch -d @7 e/f; chmod -R go= e"
    archive = "tar cf $TMPDIR/e.tar e; rm -r e; tar xf $TMPDIR/e.tar; chown -R $(id -u) e"
    listing = await mirror.out(f"set -e; {commands}; {archive}; stat -c '%n %a %Y' e/*")
    assert listing == "e/f 600 7\ne/link 777 5\n"


async def test_caches_and_huge_files_are_not_copied(mirror, monkeypatch):
    monkeypatch.setattr(tree, "LARGEST_COPY", 10)
    mirror.save({"target/CACHEDIR.TAG": "", "target/big": "", "data": "more than ten bytes\n"})
    assert await mirror.out("ls target; cat data; test -L data") == "more than ten bytes\n"
    assert (await mirror.run("echo x >> data")).code != 0 and await mirror.staged() == {}


async def test_the_copy_goes_with_the_chat_and_one_that_a_crash_left_goes_later(mirror):
    copy = bytes.fromhex(await mirror.out("printf %s $PWD | od -An -tx1")).decode()
    other = MirrorFolder(mirror.base / "other")
    assert os.path.isdir(copy) and mirror.chat.in_use
    other._lock.release()
    await mirror.close()
    MirrorFolder(mirror.base / "third").remove()
    assert not os.path.exists(copy) and not other.path.exists()


async def test_a_spare_supervisor_serves_the_next_command_and_goes_with_the_run(mirror):
    def spares():
        return [each for each in running_children() if command_line(each)[-1:] == ["confines"]]

    await mirror.out("true")
    await mirror.until(spares)
    await asyncio.sleep(0.1)
    [spare] = spares()
    assert await mirror.out("echo $PPID") == f"{spare.pid}\n"
    await mirror.until(spares)
    await mirror.end_run()
    assert not spares()


async def test_the_probe_refuses_what_does_not_confine(tmp_path):
    class Nothing:
        name = "Nothing"

        def request(self, program, grants):
            return {"command": program}

    with pytest.raises(ToolError, match="does not stop reading the project"):
        await try_confinement(Nothing(), tmp_path)


def test_a_seatbelt_profile_has_paths_only_as_parameters_and_the_deepest_last(tmp_path):
    (shown := tmp_path / 'a") (allow default').mkdir()
    machine = Mounts()
    machine.hide(tmp_path)
    machine.show(shown)
    request = Seatbelt().request(["true"], Grants(machine, [], [shown], False, tmp_path))
    _, _, profile, first, second, *_ = request["command"]
    assert (first, second) == (f"-DPATH0={tmp_path}", f"-DPATH1={shown}")
    rules = [
        f'({verdict} file-read* (subpath (param "PATH{n}")))'
        for n, verdict in enumerate(["deny", "allow"])
    ]
    assert "\n".join(rules) in profile and profile.count("(") == profile.count(")")
    assert "allow default" not in profile and "remote ip" not in profile


def _contents(top):
    return {
        path.relative_to(top): path.is_dir() or (path.read_text(), path.stat().st_mode)
        for path in top.rglob("*")
    }


def _meddle(top, rng):
    """One change that keeps sizes and modification times where it can."""
    path = top / rng.choice(["a", "a/b", "c"]) / rng.choice("xyz")
    path.parent.mkdir(parents=True, exist_ok=True)
    action = rng.choice(["write", "write", "delete", "chmod", "remove the folder"])
    if not path.exists():
        path.write_text("0" * 8)
    elif action == "write":
        before = path.stat()
        path.write_text(rng.randbytes(4).hex())
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif action == "delete":
        path.unlink()
    elif action == "chmod":
        path.chmod(path.stat().st_mode ^ 0o100)
    else:
        shutil.rmtree(path.parent)


@pytest.mark.parametrize("seed", range(2))
def test_a_folder_that_was_quiet_hides_no_later_change(tmp_path, seed):
    rng, root, copy = random.Random(seed), tmp_path / "project", tmp_path / "copy"
    root.mkdir()
    mirrored = tree.Tree(copy, tree.Relocation(root, copy, {}))
    for number in range(60):
        if rng.random() < 0.5:
            _meddle(root, rng)
        time.sleep(rng.choice([0, 0.025]))
        mirrored.sync([root], lambda _: None)
        before = _contents(copy)
        assert before == _contents(root)
        if rng.random() < 0.3:
            _meddle(copy, rng)
        time.sleep(0.025)
        (upper := tmp_path / str(number)).mkdir()
        written = {name for name, now in _contents(copy).items() if now != before.get(name)}
        mirrored.collect(upper)
        assert all((upper / name).exists() for name in written)
