"""`use(FILE)`: commands get a secret file, and the model gets none of its credentials."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from kit import needs
from kit.model import Call
from kit.servers import free_port
from kit.world import bash, eventually, read, write

ENV = '\ufeffPORT=3000\r\nexport API_TOKEN="swordfish-1" # ours\r\nDB=pg://shop:swordfish-2@db/shop\r\n'


def all_sent(world):
    return "".join(request.text for request in world.model.requests)


async def test_a_rule_gives_commands_the_file_but_not_the_model(agent, world):
    world.save(".env", ENV)
    world.save(".env.production", "GREETING=not-granted\n")
    world.configure(permissions={"allow": ["use(.env)"]})
    ended = await agent.run(bash("cat .env*; echo A=1 >> .env"), read(".env"), "Done.")
    assert "PORT=3000" in world.result(0)
    assert "Denied" in world.result(1)
    assert "swordfish" not in all_sent(world)
    assert "not-granted" not in all_sent(world)
    assert not ended.changed


async def test_allow_once_is_for_one_command_but_its_copies_stay_hidden(agent, world, answering):
    world.save(".env", ENV)
    asked = answering("Allow once")
    await agent.run(bash("cp .env copy.txt", use=[".env"]), bash("cat .env"), "Done.")
    await agent.session.apply()
    assert len(asked) == 1
    assert "PORT" not in world.result(1)
    world.model.play([read("copy.txt"), Call("Grep", pattern="sword", output_mode="content")], "Ok")
    assert world.cli("run", "In another process.").code == 0
    assert "PORT=3000" in world.model.requests[-1].text
    assert "swordfish" not in all_sent(world)


async def test_always_allow_lasts(agent, world, answering):
    world.save(".env", ENV)
    asked = answering("Always allow")
    await agent.run(bash("true", use=[".env"]), bash("cat .env"), "Done.")
    await agent.run(bash("cat .env"), "Done.")
    assert len(asked) == 1
    assert "PORT=3000" in world.result(1)
    assert "PORT=3000" in world.result(3)


async def test_a_file_that_may_not_be_read_cannot_be_asked_for(agent, world, answering):
    world.save("notes.txt", "private")
    world.configure(permissions={"deny": ["read(notes.txt)"]})
    asked = answering("Allow once")
    await agent.run(bash("cat notes.txt", use=["notes.txt"]), "Done.")
    assert not asked
    assert "Denied" in world.result(0)


async def test_a_job_is_stopped_when_its_grant_is_taken_back(agent, world):
    world.save(".env", ENV)
    world.configure(permissions={"allow": ["use(.env)"]})
    await agent.run(bash("sleep 60", run_in_background=True), "Done.")
    world.configure(permissions={})
    await agent.run(Call("Job", timeout=100), "Done.", chat=agent.session.id)
    assert "now kept from the model: .env" in all_sent(world)


async def test_a_mask_is_named_only_if_it_was_read(agent, world):
    world.save(".env", ENV)
    ended = await agent.run(bash("cat .e* | wc -l"), bash("false"), "Done.")
    assert 'use: [".env"]' in world.result(0)
    assert ".env" not in world.result(1)
    assert not ended.changed


@pytest.fixture
def postgres():
    """The user's own, which wants the password `swordfish-9`. Yields its port."""
    programs = Path(needs.program("initdb")).resolve().parent
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "password").write_text("swordfish-9")
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        as_user = []
        if os.getuid() == 0:  # which PostgreSQL refuses
            shutil.chown(folder, "nobody")
            may_read = ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
            as_user = [needs.program("setpriv"), "--reuid=nobody", *may_read]
        create = "-D data -U shop -A scram-sha-256 --pwfile password --no-sync --no-locale"
        subprocess.run([*as_user, programs / "initdb", *create.split()], check=True, **options)
        serve = [programs / "postgres", "-D", "data", "-F", "-k", "", "-p", str(port)]
        with subprocess.Popen([*as_user, *serve], **options) as server:
            is_ready = [programs / "pg_isready", "-h", "127.0.0.1", "-p", str(port), "-U", "shop"]
            try:
                eventually(lambda: subprocess.run(is_ready, **options).returncode == 0)
                yield port
            finally:
                server.terminate()


async def test_a_migration_and_its_tests_on_postgresql(agent, world, postgres, answering):
    world.save(".env", f"DATABASE_URL=postgres://shop:swordfish-9@localhost:{postgres}/postgres\n")
    world.save("sql", '. ./.env; echo "Using $DATABASE_URL"; psql "$DATABASE_URL" -At "$@"\n')
    needs.program("psql")
    asked, settings = answering("Always allow"), {"verify": "sh sql -c 'table orders'"}
    ended = await agent.run(
        write("1.sql", "create table orders as select 6 * 7 as total;"),
        bash("sh sql -f 1.sql", use=[".env"], connect=[f"localhost:{postgres}"]),
        bash("sh sql -c 'select total || $$ in all$$ from orders'"),
        "Done.",
        settings=settings,
    )
    assert "42 in all" in world.result(2), world.result(1)
    assert ended.verified
    assert len(asked) == 1
    assert "swordfish" not in all_sent(world)
