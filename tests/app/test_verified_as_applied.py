"""Edits are verified only if the command would pass on the user's disk after Apply."""

import socket
import subprocess
import sys

import pytest

from kit import needs
from kit.model import Call
from kit.world import bash, edit, write
from tandem.sandbox.layers import secrets

EDIT = edit("a.txt", "old", "new")
STARTED = Call("Job", timeout=30_000)


@pytest.fixture(autouse=True, params=["overlay", "mirror"])
def project(request, world):
    world.configure(sandbox="require", sandbox_backend=request.param)
    world.save("a.txt", "old\n")


@pytest.fixture(params=["access times", "inotify"])
def one_way_to_tell(request, monkeypatch):
    if request.param == "access times":
        monkeypatch.setattr(secrets.OpenWatch, "_watch", lambda self: None)
    elif secrets._kernel() < (6, 5):
        needs.missing("Linux 6.5")
    else:
        monkeypatch.setattr(secrets, "_was_read", lambda file: False)


def notices(agent):
    return "\n".join(event.text for event in agent.of_type("notice"))


async def test_a_mask_that_is_opened_costs_the_label(one_way_to_tell, world, agent):
    world.save("deep/.env", "STRICT=1\n")
    ended = await agent.run(EDIT, settings={"verify": "! grep -q STRICT deep/.env"})
    assert ended.verified is None
    assert "opened deep/.env, which the sandbox masks" in notices(agent)


async def test_a_mask_that_only_an_earlier_command_opened_does_not(one_way_to_tell, world, agent):
    world.save("deep/.env", "STRICT=1\n")
    verify = "ls -lA deep && grep -q new a.txt"
    ended = await agent.run(bash("cat deep/.env"), EDIT, settings={"verify": verify})
    assert ended.verified is True
    assert ended.changed == ("a.txt",)
    assert ended.ignored == ()
    assert "Dropped" not in notices(agent)


async def test_a_failure_on_a_mask_is_no_proof(world, agent):
    world.save(".env", "STRICT=1\n")
    verify = "grep -q new a.txt || grep -q STRICT .env"
    ended = await agent.run(EDIT, settings={"verify": verify, "prove": True})
    assert ended.verified is True
    assert ended.proven is None


@pytest.mark.parametrize("leftover", ["$TMPDIR/fixture", "$HOME/.fixture"])
async def test_verify_lacks_what_a_command_left_outside_the_project(leftover, world, agent):
    ended = await agent.run(
        bash(f"touch {leftover}"), EDIT, settings={"verify": f"test -e {leftover}"}
    )
    assert ended.verified is False
    assert "as it would after Apply" in world.model.requests[-1].text


async def test_verify_lacks_a_cache_that_the_review_would_not_name(world, agent):
    world.save(".gitignore", ".cache/\n")
    fill = bash("mkdir .cache; echo kept > .cache/fixture")
    ended = await agent.run(fill, EDIT, settings={"verify": "test -e .cache/fixture"})
    assert ended.verified is False

    await agent.run(bash("cat .cache/fixture"), chat=ended.chat)
    assert world.model.requests[-1].results[0].startswith("kept")


async def test_verify_has_the_users_index(world, agent):
    subprocess.run([needs.program("git"), "init", "-q", world.root], check=True)
    verify = "git ls-files --error-unmatch b.txt"
    ended = await agent.run(
        write("b.txt", "b\n"), bash("git add b.txt"), settings={"verify": verify}
    )
    assert ended.verified is False


async def test_verify_cannot_reach_a_job(world, agent):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = bash(f"{sys.executable} -um http.server {port} -b 127.0.0.1", run_in_background=True)
    reach = (
        f"{sys.executable} -c 'import socket; socket.create_connection((\"127.0.0.1\", {port}))'"
    )
    ended = await agent.run(serve, STARTED, bash(reach), EDIT, settings={"verify": reach})
    assert "[Exit code 0]" in world.result(2)
    assert ended.verified is False


async def test_verify_reaches_its_own_server(world, agent):
    script = (
        "import socket\n"
        "server = socket.create_server(('127.0.0.1', 0))\n"
        "socket.create_connection(server.getsockname())\n"
    )
    world.save("check.py", script)
    ended = await agent.run(EDIT, settings={"verify": f"{sys.executable} check.py"})
    assert ended.verified is True


async def test_an_edit_outside_the_project_is_not_verified(world, agent):
    world.save("../lib/conf.txt", "old\n")
    world.configure(permissions={"allow": ["read(../lib/**)", "write(../lib/**)"]})
    ended = await agent.run(edit("../lib/conf.txt", "old", "new"), settings={"verify": "true"})
    assert ended.verified is None
    assert "outside the project" in notices(agent)
