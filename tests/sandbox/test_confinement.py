"""What a sandboxed command cannot see or reach, and what still works."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from kit import needs
from tandem.sandbox.probe import probe
from tandem_tools.contract import ToolError


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_secrets_cannot_be_read_in_any_way(boxed):
    boxed.save({"secret": "hunter2\n", "d/secret/key": "hunter2\n", "open-secret": "hunter2\n"})
    (boxed.root / "link").symlink_to("secret")
    boxed.type("open-secret", "hunter2 typed\n")
    await boxed.stage("new-secret", "hunter2 staged\n")
    done = await boxed.run("grep -R '' .; cp secret copy; ln secret hard; mv d e; cat copy hard")
    assert "hunter2" not in done.output and "keeps this file from the model" in done.output
    await boxed.run("echo x >> open-secret; rm new-secret")
    assert await boxed.staged() == {"new-secret": "hunter2 staged\n"}


async def test_secrets_that_appear_later_are_masked_without_another_scan(boxed):
    boxed.save({f"{top}/f": "" for top in [*range(100), "d/e1", "d/e2"]})
    await asyncio.sleep(0.05)  # a folder that has only just changed is listed again
    judged, may_read = [], boxed.may_read
    boxed.may_read = lambda path: judged.append(path) or may_read(path)
    await boxed.out("true")
    judged.clear()
    boxed.save({"secret": "hunter2", "d/e1/new/secret": "hunter2"})
    assert "hunter2" not in await boxed.out("cat secret d/e1/new/secret")
    await boxed.out("echo hunter2 > d/e2/secret", unsandboxed=True)
    assert "hunter2" not in await boxed.out("cat d/e2/secret")
    assert len(set(judged)) == 5
    shutil.rmtree(boxed.root / "d/e1")
    assert await boxed.out("test ! -e d/e1") == ""


async def test_git_reads_the_view_and_overlooks_secrets(boxed):
    boxed.save({"a": "old\n", "secret": "hunter2\n", "same": ""})
    boxed.commit_all()
    boxed.git("remote", "add", "origin", "https://me:swordfish@example.invalid/r")
    await boxed.stage("a", "new\n")
    assert await boxed.out("git status --short") == " M a\n"
    output = await boxed.out("git diff; git log; git remote -v")
    assert "+new" in output and "first" in output and "example.invalid/r" in output
    assert "hunter2" not in output and "swordfish" not in output
    boxed.save({"added": ""})
    boxed.git("add", "added")
    assert await boxed.out("git status --short") == " M a\nA  added\n"


PRINT_BLOBS = (
    "git grep TOKEN; git grep --cached TOKEN; git show :./secret; git cat-file -p :./secret;"
    "git show :2:./secret; git diff; git diff --cached; git diff HEAD; git status -vv;"
    "git checkout-index -a --prefix=/tmp/out/; grep -r TOKEN /tmp/out"
)


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
@pytest.mark.parametrize(
    "history", ["added", "committed", "packed", "changed", "deleted", "removed", "conflicted"]
)
async def test_git_does_not_print_a_secret_from_the_index(boxed, history, hashes):
    boxed.save({"plain": "TOKEN=public\n", "secret": "TOKEN=hunter2\n"})
    boxed.git("init", f"--object-format={hashes}")
    boxed.git("add", "-A")
    if history != "added":
        boxed.git("commit", "-m", "first")
    if history == "packed":
        boxed.git("gc")
    elif history == "changed":
        boxed.save({"secret": "TOKEN=hunter2, again\n"})
        boxed.git("add", "-A")
    elif history == "deleted":
        (boxed.root / "secret").unlink()
    elif history == "removed":
        boxed.git("rm", "secret")
    elif history == "conflicted":
        boxed.save({"secret": "TOKEN=hunter2, theirs\n"})
        boxed.git("stash")
        boxed.save({"secret": "TOKEN=hunter2, ours\n"})
        boxed.git("commit", "-am", "second")
        with pytest.raises(subprocess.CalledProcessError):
            boxed.git("stash", "pop")
    before = {path: path.read_bytes() for path in boxed.root.rglob("*") if path.is_file()}
    output = (await boxed.run(PRINT_BLOBS)).output
    assert "plain:TOKEN=public" in output and "hunter2" not in output
    status = {"added": "A  plain\nA  secret\n", "removed": "D  secret\n"}.get(history, "")
    assert await boxed.out("git status --short") == status
    assert before == {path: path.read_bytes() for path in boxed.root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["worktree", "subfolder"])
async def test_git_hides_secrets_wherever_the_repository_is(boxed, kind):
    boxed.save({"secret": "TOKEN=hunter2\n", "sub/secret": "TOKEN=hunter2, too\n"})
    boxed.save({"sub/secret-twin": "TOKEN=public\n", "sub/twin": "TOKEN=public\n"})
    boxed.commit_all()
    if kind == "worktree":
        boxed.git("worktree", "add", "../tree")
        await boxed.move_to(boxed.base / "tree")
    else:
        boxed.save({"outside": "TOKEN=hunter2, outside\n"})
        boxed.git("add", "outside")
        await boxed.move_to(boxed.root / "sub")
    output = await boxed.out("git grep --cached TOKEN; git show :./secret; git diff --cached")
    assert "twin:TOKEN=public" in output and "hunter2" not in output


@pytest.mark.parametrize("kind", ["repository", "worktree", "subfolder"])
async def test_git_works_but_does_not_commit(boxed, kind):
    boxed.save({"a": "old\n", "sub/a": "old\n", "sub/secret": "hunter2\n", ".gitignore": "*.log\n"})
    boxed.commit_all()
    if kind == "worktree":
        boxed.git("worktree", "add", "../tree")
        await boxed.move_to(boxed.base / "tree")
    elif kind == "subfolder":
        await boxed.move_to(boxed.root / "sub")
    boxed.save({"x.log": ""})
    await boxed.stage("a", "new\n")
    assert await boxed.out("git status --short") == " M a\n"
    done = await boxed.run("git -c user.name=a -c user.email=a@example.invalid commit -am x")
    assert done.code != 0 and "`unsandboxed`" in done.notes[0]


async def test_a_new_repository_does_not_vanish_silently(boxed):
    needs.program("git")
    done = await boxed.run("git init")
    assert await boxed.staged() == {} and "`unsandboxed`" in done.notes[0]


async def test_home_is_hidden_but_for_toolchains(boxed, home, monkeypatch):
    script = '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/data"\n'
    private = ["diary", ".ssh/id_rsa", ".cargo/credentials.toml", ".local/share/keys", "sdk/notes"]
    boxed.save(dict.fromkeys(private, "hunter2\n"), under=home)
    boxed.save({"sdk/bin/one": script, "sdk/lib/data": "1\n", "docs/page": "page\n"}, under=home)
    boxed.save({"apps/v2/bin/two": script, "apps/v2/lib/data": "2\n"}, under=home)
    boxed.save({".cargo/registry/index/crate": "cached\n"}, under=home)
    for program in ("sdk/bin/one", "apps/v2/bin/two"):
        (home / program).chmod(0o755)
    (home / ".local/bin").mkdir()
    (home / "apps/current").symlink_to("v2")
    (home / ".local/bin/two").symlink_to(home / "apps/current/bin/two")
    monkeypatch.setenv("PATH", f"{home}:{home}/sdk/bin:{home}/.local/bin:{os.environ['PATH']}")
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2")
    boxed.readable = [home / "docs"]
    await boxed.move_to(home / "code/project")
    boxed.save({"Cargo.toml": ""})
    assert await boxed.out("one; two; cat ~/docs/page") == "1\n2\npage\n"
    assert "hunter2" not in await boxed.out(f"grep -Rs '' ~ {home}; env")
    await boxed.out("echo more >> ~/.cargo/registry/index/crate && touch ~/new $TMPDIR/new")
    assert await boxed.out("cat ~/.cargo/registry/index/crate") == "cached\nmore\n"
    assert (
        not (home / "new").exists()
        and (home / ".cargo/registry/index/crate").read_text() == "cached\n"
    )


async def test_links_in_the_project_bring_nothing_into_view(boxed, home):
    boxed.save({".ssh/key": "hunter2\n"}, under=home)
    boxed.save({"shared/values": "hunter2\n"}, under=boxed.base)
    boxed.readable = [boxed.base / "shared"]
    (boxed.root / "secret").symlink_to(boxed.base / "shared/values")
    (boxed.root / "venv/bin").mkdir(parents=True)
    (boxed.root / "venv/lib").symlink_to(home / ".ssh")
    (boxed.root / "venv/bin/python").symlink_to(home / ".ssh/key")
    assert "hunter2" not in (await boxed.run("cat secret venv/*/* ~/.ssh/key")).output


async def test_user_configs_come_without_credentials(boxed, home):
    needs.program("git")
    git = '[user]\nname = Ada\n[url "https://me:hunter2@a.invalid"]\n[github]\ntoken = hunter2\n'
    npm = "registry=https://me:hunter2@a.invalid/\n//a.invalid/:_authToken=hunter2\n"
    boxed.save({"dotfiles/git/config": git, "dotfiles/git/ignore": "", ".npmrc": npm}, under=home)
    (home / ".config").symlink_to("dotfiles")
    output = await boxed.out("git config user.name; cat ~/.config/git/* ~/.npmrc")
    assert output.startswith("Ada\n") and "registry=https://a.invalid/" in output
    assert "hunter2" not in output


async def test_tandems_own_folders_and_sockets_stay_hidden_in_a_readable_folder(boxed):
    files = {"state/journal": "hunter2", "state/skill/tool": "bundled\n", "beside": "seen\n"}
    boxed.save(files, under=boxed.base)
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{short}/socket")
        server.listen()
        boxed.readable, boxed.bundled = [boxed.base, Path(short)], [boxed.base / "state/skill"]
        done = await boxed.run(f"cd {boxed.base}; cat beside state/skill/tool state/journal")
        assert done.output.startswith("seen\nbundled\n") and "hunter2" not in done.output
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{short}/socket')"
        for network in (False, True):
            done = await boxed.run(f'{sys.executable} -c "{connect}"', network=network)
            assert "PermissionError" in done.output or "ConnectionRefusedError" in done.output
    done = await boxed.run(f"touch {boxed.base}/outside")
    assert done.code != 0 and "write only" in done.notes[0] and "`unsandboxed`" in done.notes[0]


async def test_a_socket_that_appears_between_two_commands_is_out_of_reach(boxed):
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as server:
        boxed.readable = [Path(short)]
        assert (await boxed.run("true")).code == 0
        server.bind(f"{short}/socket")
        server.listen()
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{short}/socket')"
        done = await boxed.run(f'{sys.executable} -c "{connect}"')
    assert "PermissionError" in done.output or "ConnectionRefusedError" in done.output


@pytest.mark.parametrize(
    "change",
    [
        "open(f, 'a').write('x')",
        "os.truncate(f, 0)",
        "os.unlink(f)",
        "os.chmod(f, 0o777)",
        "os.chmod(os.open(f, os.O_RDONLY), 0o777)",
        "os.symlink(f, 'link'); os.chmod('link', 0o777)",
        "os.link(f, 'link'); open('link', 'a').write('x')",
        "os.utime(f, (1, 1))",
        "os.chown(f, -1, os.getgid())",
        "os.setxattr(f, 'user.note', b'x')",
    ],
)
async def test_a_file_that_can_be_read_cannot_be_changed_in_any_way(boxed, change):
    boxed.save({"library/file": "text"}, under=boxed.base)
    file, boxed.readable = boxed.base / "library/file", [boxed.base / "library"]
    before = file.stat().st_ctime_ns
    done = await boxed.run(f"""{sys.executable} -Sc "import os; f = '{file}'; {change}" """)
    assert "Errno" in done.output and file.stat().st_ctime_ns == before


async def test_a_command_can_signal_only_its_own_processes(boxed):
    with subprocess.Popen(["sleep", "60"]) as bystander:
        try:
            assert (await boxed.run(f"kill {bystander.pid}")).code != 0
            assert await boxed.out("sleep 60 & kill $!; wait $!; echo $?") == "143\n"
            assert (await boxed.run("timeout 0.05 sleep 60")).code == 124
            assert bystander.poll() is None
        finally:
            bystander.kill()


async def test_a_settings_file_loses_only_its_credentials(boxed):
    with_token = "save-exact=true\n//a.invalid/:_authToken=hunter2\n"
    boxed.save({"secret.rc": "legacy-peer-deps=true\n", "d/secret.rc": with_token})
    done = await boxed.run("cat secret.rc d/secret.rc; exit 1")
    assert done.output.startswith("legacy-peer-deps=true\n") and "save-exact=true" in done.output
    assert "hunter2" not in done.output and "masked in the sandbox: d/secret.rc." in done.notes[0]


async def test_the_network_is_shut_unless_asked_for(boxed, site):
    fetch = f"""{sys.executable} -c 'import http.client as h
h.HTTPConnection("localhost", {site.rsplit(":")[-1]}).connect()'"""
    done = await boxed.run(fetch)
    assert done.code != 0 and "`network`" in done.notes[0]
    await boxed.out(fetch, network=True)
    assert await boxed.out("cat /etc/resolv.conf", network=True) == (
        Path("/etc/resolv.conf").read_text()
    )


async def test_npm_install_works_with_the_network(boxed, home, site):
    needs.program("npm")
    manifest = {"name": "answer", "version": "1.0.0"}
    package = {"package.json": json.dumps(manifest), "index.js": "module.exports = 42"}
    boxed.save(package, under=boxed.base / "package")
    with tarfile.open(boxed.base / "site/answer.tgz", "w:gz") as archive:
        archive.add(boxed.base / "package", "package")
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{site}/answer.tgz"}}}
    listing = {"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    boxed.save({"site/answer": json.dumps(listing)}, under=boxed.base)
    boxed.save({"package.json": "{}"})
    options = f"--registry {site} --no-audit --no-update-notifier --noproxy 127.0.0.1"
    await boxed.out(f"npm install {options} answer", network=True)
    assert set(await boxed.staged()) == {"package.json", "package-lock.json"}
    assert await boxed.out("node -p 'require(`answer`)'") == "42\n"


async def test_a_sandbox_that_cannot_start_says_why(boxed):
    await boxed.out("true")
    boxed.root.rmdir()
    with pytest.raises(ToolError, match="could not start"):
        await boxed.run("true")


@pytest.mark.bubblewrap
async def test_the_probe_says_what_is_wrong(project_on, tmp_path, monkeypatch):
    overlay, _ = await project_on("overlay"), await project_on("mirror")
    root, scratch = overlay.root, tmp_path / "scratch"
    assert (await probe(root, scratch)).backend == "overlay"
    assert not list(root.iterdir()) and not list(scratch.iterdir())
    assert "XDG_STATE_HOME" in (await probe(tmp_path, scratch)).problem
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "no bwrap on PATH" in (await probe(root, scratch, "overlay")).problem
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho setting up uid map: denied >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    assert "Allow user namespaces" in (await probe(root, scratch, "overlay")).problem
    second = await probe(root, scratch)
    assert second.backend == "mirror" and "Allow user namespaces" in second.passed_over


@pytest.mark.bubblewrap
def test_the_sandbox_works_for_an_unprivileged_user():
    bwrap = Path(needs.program("bwrap"))
    if os.getuid() != 0:
        pytest.skip("every other test already runs unprivileged")
    python = f"/usr/bin/python{sys.version_info.major}.{sys.version_info.minor}"
    nobody = [needs.program("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    chosen = "writes_are_staged or modes_and_links or secrets_cannot or git_works or home_is_hidden"
    chosen += " or cannot_be_changed or server_is_reached or unix_socket"
    if subprocess.run([*nobody, "test", "-r", __file__, "-a", "-r", pytest.__file__]).returncode:
        pytest.skip("other users cannot read this checkout")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 65534, 65534)
        options = ["-p", "no:cacheprovider", f"--basetemp={folder}/tests", "-k", chosen]
        done = subprocess.run(
            [*nobody, needs.program(python), "-m", "pytest", *options, Path(__file__).parent],
            env={
                "PATH": f"{bwrap.parent}:/usr/bin:/bin",
                "HOME": folder,
                "PYTHONPATH": os.pathsep.join(
                    p for p in sys.path if not p.startswith(sys.base_prefix)
                ),
                "CI": "1",
            },
            cwd=folder,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr
