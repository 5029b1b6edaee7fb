"""A journal that the first release wrote opens whole, whatever interrupts its migration."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from kit.model import Call
from kit.world import numbered
from tandem.core.ports import RecordingFailed
from tandem.journal.database import Database
from tandem.journal.decisions import Decisions
from tandem.journal.journal import Journal
from tandem.journal.questions_and_queue import Mailbox
from tandem.journal.schema import MIGRATIONS

HERE, NEUTRAL = Path(__file__).parent, "/neutral"
IDS = json.loads((HERE / "released.json").read_text())["ids"]
AFTER_RUN_1 = numbered(30).replace("line_2 =", "second =").replace("line_28 =", "late =")
AFTER_RUN_2 = AFTER_RUN_1.replace("line_10 =", "tenth =").replace("line_20 =", "twentieth =")

KILL_AFTER_STEP = """
import asyncio, os, pathlib, signal, sys
from tandem.journal.database import Database
from tandem.journal.questions_and_queue import Mailbox
from tandem.journal.schema import MIGRATIONS
version, step = map(int, sys.argv[2:])
steps = [
    "PRAGMA cache_size = 1",  # so that uncommitted pages reach the disk
    *MIGRATIONS[version][:step],
    lambda connection: os.kill(os.getpid(), signal.SIGKILL),
]
migrations = [*MIGRATIONS[:version], steps]
asyncio.run(Database(pathlib.Path(sys.argv[1]), migrations=migrations).read("SELECT 1"))
"""
WITH_FILE_SIZE_LIMIT = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def path(world):
    """The released journal, and the project as it was left."""
    folder = str(world.root.parent)
    sql = (HERE / "released.sql").read_text().replace(NEUTRAL, folder)
    sql = re.sub(f"X'{NEUTRAL.encode().hex()}", f"X'{os.fsencode(folder).hex()}", sql)
    world.state.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(world.state / "journal.sqlite3")) as connection:
        connection.executescript(f"PRAGMA synchronous = OFF; {sql}")
    world.save("a.py", AFTER_RUN_2)
    world.save("b.py", "b = 2\n")
    world.save("d.py", "d = 4\n")
    world.save("crlf.txt", b"caf\xe9 = 1\r\nend\r\n")
    world.save("logo.bin", b"\0\xff\x01PNG\0")
    world.save("gone.txt", "Not needed.\n")
    (world.root / "link").symlink_to("b.py")
    return world.state / "journal.sqlite3"


@pytest.fixture
def printed(world):
    """What the release printed for this journal."""
    return json.loads((HERE / "released.json").read_text().replace(NEUTRAL, str(world.root.parent)))


def contents(path):
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        schema = connection.execute("SELECT type, name, sql FROM sqlite_master").fetchall()
        tables = [name for kind, name, _ in schema if kind == "table"]
        rows = [connection.execute(f"SELECT * FROM {name}").fetchall() for name in tables]
        return connection.execute("PRAGMA user_version").fetchone()[0], schema, rows


async def assert_migrates(world, printed):
    journal = Journal(world.state)
    chats = [summary.chat for summary in await journal.summaries(world.root, None)]
    assert chats == [each["chat"] for each in printed["chats"]]
    stage = await (await journal.find(IDS["parked"])).stage()
    assert len(stage.changes()) == 8
    assert stage.get(world.root / "crlf.txt").new.data == b"caf\xe9 = 2\r\nend\r\n"
    await journal.close()
    assert contents(journal.database.path)[0] == len(MIGRATIONS)


def test_the_chats_and_the_diff_are_as_the_release_printed_them(world, path, printed):
    for now, then in zip(world.cli("chats", "--json").lines, printed["chats"], strict=True):
        assert now.items() >= then.items()
    now = world.cli("diff", IDS["parked"]).out.decode("latin-1")
    # The release showed each move as a deletion and a new file.
    now, then = (set(diff.split("diff --git ")) for diff in (now, printed["diff"]))
    moved = ("a/link ", "a/moved-link ", "a/logo.bin ", "a/art/logo.bin ")
    assert now & then == {part for part in then if not part.startswith(moved)}
    assert sorted(re.findall("rename (?:from|to) (.*)", "".join(now - then))) == [
        "art/logo.bin",
        "link",
        "logo.bin",
        "moved-link",
    ]


async def test_transcripts_gain_what_format_1_kept_elsewhere(world, agent, path, printed):
    added = {}
    for name, then in printed["transcripts"].items():
        now = await (await agent.engine.open_chat(world.root, IDS[name])).transcript()
        assert now[: len(then)] == then
        added[name] = now[len(then) :]
    assert added["applied"] == added["plain"] == []
    todos, *rest = added["parked"]
    assert "Count the otters" in todos["items"][1].values()
    assert [(event["type"], event["text"]) for event in rest] == [
        ("question", "Which river?"),
        ("answered", "The Tarka."),
        ("question", "How many otters?"),
        ("queued", "Keep the tests green."),
    ]


async def test_old_applies_are_undone_run_by_run_and_restored(world, agent, path):
    session = await agent.engine.open_chat(world.root, IDS["applied"])

    def files():
        return [world.text(name) for name in ("a.py", "b.py", "d.py")]

    assert (await session.undo()).ok and files() == [AFTER_RUN_1, "b = 2\n", None]
    assert (await session.undo()).ok and files() == [numbered(30), "b = 1\n", None]
    assert (await session.restore()).ok and (await session.apply()).ok
    assert files() == [numbered(30), "b = 2\n", None]  # the last part that was undone


async def test_an_old_apply_that_the_file_lacks_is_restored(world, agent, path):
    (world.root / "d.py").unlink()
    session = await agent.engine.open_chat(world.root, IDS["applied"])
    assert (await session.restore()).files == ["d.py"]
    assert (await session.apply()).ok and world.text("d.py") == "d = 4\n"


async def test_the_parked_run_goes_on_and_its_stage_applies(world, agent, path):
    session = await agent.engine.open_chat(world.root, IDS["parked"])
    assert [question.text for question in await session.open_questions()] == ["How many otters?"]
    await session.answer("Seven of them.")
    world.model.play(Call("Recall", query="walrus"))
    assert await session.resume() and (await session.wait()).reason == "done"
    for words in ("Mind the otters.", "The Tarka.", "Keep the tests green.", "Seven of them."):
        assert words in world.model.requests[0].text
    assert "The walrus is fixed." in world.result(0)

    assert (await session.discard()).ok and (await session.restore()).ok
    assert (await session.apply()).ok
    assert (world.root / "crlf.txt").read_bytes() == b"caf\xe9 = 2\r\nend\r\n"
    assert (world.root / "art/logo.bin").read_bytes() == b"\0\xff\x01PNG\0"
    assert os.readlink(world.root / "moved-link") == "b.py"
    assert world.text("../outside.txt") == "Outside.\n"
    assert not any(os.path.lexists(world.root / name) for name in ("gone.txt", "link", "logo.bin"))


async def test_old_mail_says_which_words_are_the_users(world, path):
    journal = Journal(world.state)
    queued, _ = await Mailbox(await journal.find(IDS["parked"])).waiting()
    notices, _ = await Mailbox(await journal.find(IDS["applied"])).waiting()
    await journal.close()
    assert [each.said for each in queued] == [(queued[0].text,), ("Keep the tests green.",)]
    assert [each.said for each in notices] == [(), ()]


async def test_a_file_that_a_crashed_apply_listed_twice_keeps_its_later_plan(world, path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(
            "INSERT INTO applied SELECT NULL, chat, run, attempt, path, base, base_mode, "
            "CAST('later' AS BLOB), new_mode FROM applied ORDER BY id LIMIT 1"
        )
    journal = Journal(world.state)
    decisions = Decisions(await journal.find(IDS["applied"]))
    changes = await decisions.changes((await decisions.all())[-1])
    assert [change.new.data for change in changes] == [b"later"]
    await journal.close()


async def test_deleting_a_migrated_chat_shrinks_the_file_and_keeps_shared_contents(world, path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE applied SET base = ?", (b"only-here " * 100_000,))
    before = path.stat().st_size
    journal = Journal(world.state)
    await journal.delete(await journal.find(IDS["applied"]))
    stage = await (await journal.find(IDS["parked"])).stage()
    assert stage.get(world.root / "d2.py").new.data == b"d = 4\n"  # the deleted chat's d.py
    await journal.close()
    assert path.stat().st_size < 500_000 < before
    assert [path.read_bytes().count(word) for word in (b"only-here", b"walrus")] == [0, 0]


@pytest.mark.parametrize("version", [1, 2])
async def test_a_kill_in_the_migration_leaves_the_old_format(world, path, printed, version):
    old = Database(path, migrations=MIGRATIONS[:version])
    await old.read("SELECT 1")
    await old.close()
    before, steps = contents(path), len(MIGRATIONS[version])
    for step in (steps // 3, 2 * steps // 3, steps):
        killed = subprocess.run(
            [sys.executable, "-c", KILL_AFTER_STEP, path, str(version), str(step)]
        )
        assert killed.returncode == -signal.SIGKILL
        assert Path(f"{path}-wal").stat().st_size > 0 or version == 2  # its few pages fit the cache
        assert contents(path) == before and before[0] == version
    await assert_migrates(world, printed)


async def test_a_full_disk_at_each_page_of_the_migration_leaves_format_1(world, path, printed):
    before = contents(path)
    with closing(sqlite3.connect(path)) as connection:
        [[pages]] = connection.execute("PRAGMA page_count")
    for spare in range(12):  # each new table and index needs a page
        steps = [f"PRAGMA max_page_count = {pages + spare}", *MIGRATIONS[1]]
        database = Database(path, migrations=[MIGRATIONS[0], steps])
        with pytest.raises(RecordingFailed, match="the disk is full"):
            await database.read("SELECT 1")
        await database.close()
        assert contents(path) == before
    await assert_migrates(world, printed)


async def test_the_command_says_so_when_the_migration_cannot_be_written(world, path, printed):
    before, tandem = contents(path), Path(sys.executable).with_name("tandem")
    command = [sys.executable, "-c", WITH_FILE_SIZE_LIMIT, tandem, "chats"]
    env = world.env | {"PYTHONDONTWRITEBYTECODE": "1"}
    failed = subprocess.run(command, cwd=world.root, env=env, capture_output=True, text=True)
    assert failed.returncode and "Traceback" not in failed.stderr
    assert "the disk is full" in failed.stderr and str(path) in failed.stderr
    assert contents(path) == before
    await assert_migrates(world, printed)
