import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kit.editor import until
from tandem.config.paths import UserPaths
from tandem.core.events import StepStarted
from tandem.core.messages import Assistant, Call, Native, System, ToolOutput, User
from tandem.core.ports import RecordingFailed
from tandem.journal import database
from tandem.journal.database import Database
from tandem.journal.decisions import Decisions
from tandem.journal.journal import Journal
from tandem.journal.messages import history
from tandem.journal.recorder import RunRecorder
from tandem.journal.schema import MIGRATIONS
from tandem.journal.search import search
from tandem.journal.transcript import record_event
from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Change, Stage

ROOT = Path("/project")
MESSAGES = [
    System("Be good."),
    User("Look, otters.", said=("otters",)),
    Assistant("", (Call("c1", "Read", "{}"),), Native("m", [{"signature": "s"}])),
    ToolOutput("c1", "Read", "é\0😀", True, 1, ("/project/a",)),
]
CHANGES = [
    Change(ROOT / "a\udcff", None, FileState(b"\xff", 0o755)),
    Change(ROOT / "b", FileState(b""), FileState(b"target", link=True)),
]


@pytest.fixture
async def journal(tmp_path):
    journal = Journal(tmp_path)
    yield journal
    await journal.close()


async def record(journal):
    chat, stage = journal.new(ROOT), Stage()
    await chat.create("Look.", "- A note.\n")
    recorder = RunRecorder(chat, await chat.begin_run("Look."), stage)
    await recorder.restart(MESSAGES[:2])
    await recorder.append(MESSAGES[2])
    await recorder.child("c1").restart([User("The child's own.")])
    for change in CHANGES:
        stage.put(change)
    await recorder.append(MESSAGES[3])
    return chat


async def test_messages_and_the_stage_come_back_exactly(journal):
    chat = await record(journal)
    assert await history(chat) == MESSAGES
    assert (await chat.stage()).changes() == CHANGES
    assert journal.database.path.stat().st_mode & 0o077 == 0


async def test_what_nobody_waits_for_is_written_in_order_and_without_a_later_write(journal):
    chat = journal.new(ROOT)
    await chat.create("Look.", "")
    recorder = RunRecorder(chat, await chat.begin_run("Look."), Stage())
    record_event(chat, StepStarted(1))
    recorder.trace_with_next(StepStarted(2))
    await recorder.trace(StepStarted(3))
    record_event(chat, StepStarted(4))

    def steps():
        with closing(sqlite3.connect(journal.database.path)) as other:
            rows = other.execute("SELECT json_extract(body, '$.step') FROM entries ORDER BY id")
            return [step for (step,) in rows]

    await until(lambda: steps() == [1, 2, 3, 4])
    record_event(chat, StepStarted(5))
    await journal.close()
    assert steps() == [1, 2, 3, 4, 5]


async def test_a_decision_is_synced_to_the_disk_and_a_step_is_not(journal):
    chat, levels = await record(journal), []

    def note_level(connection):
        levels.append(connection.execute("PRAGMA synchronous").fetchone()[0])

    await Decisions(chat).record("apply", CHANGES, note_level)
    await journal.database.write(note_level)
    full, normal = 2, 1
    assert levels == [full, normal]


async def test_a_journal_of_format_1_still_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as old:
        old.executescript(Path(__file__).with_name("format-1.sql").read_text())
    journal = Journal(tmp_path)
    [summary] = await journal.summaries(ROOT, None)
    chat = await journal.find(summary.chat)
    assert await history(chat) == MESSAGES and (await chat.stage()).changes() == CHANGES
    assert await chat.memory() == "- A note.\n"
    assert await search(chat, ["otters"], 5)
    await journal.close()


async def test_a_migration_is_all_or_nothing_and_a_newer_file_is_left_alone(journal):
    await record(journal)
    path, add = journal.database.path, "ALTER TABLE chats ADD COLUMN extra"
    with pytest.raises(RecordingFailed):
        await Database(path, migrations=[*MIGRATIONS, (add, "NOT SQL")]).read("SELECT 1")
    newer = Database(path, migrations=[*MIGRATIONS, (add,)])
    assert [tuple(row) for row in await newer.read("SELECT title, extra FROM chats")] == [
        ("Look.", None)
    ]
    await newer.close()
    await journal.close()

    before = path.read_bytes()
    with pytest.raises(RecordingFailed, match="newer Tandem"):
        await Database(path).write(("DELETE FROM chats", ()))
    assert path.read_bytes() == before


async def test_many_can_open_and_write_one_new_journal_at_once(tmp_path):
    journals = [Journal(tmp_path) for _ in range(8)]
    await asyncio.gather(*map(record, journals))
    assert len(await journals[0].summaries(ROOT, None)) == 8
    await asyncio.gather(*(each.close() for each in journals))


@pytest.mark.parametrize(
    ("pragma", "cause"), [("max_page_count = 1", "disk is full"), ("query_only = ON", "read-only")]
)
async def test_a_failed_write_names_its_cause(journal, pragma, cause):
    await journal.database.read(f"PRAGMA {pragma}")
    with pytest.raises(RecordingFailed, match=cause):
        await journal.new(ROOT).create("Hello.", "x" * 100_000)


async def test_a_locked_journal_says_so(journal, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    await record(journal)
    with closing(sqlite3.connect(journal.database.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(RecordingFailed, match="locked by another"):
            await record(journal)


async def test_a_corrupt_journal_says_so_and_is_kept(journal):
    journal.database.path.write_text("not a database" * 100)
    with pytest.raises(RecordingFailed, match="corrupt"):
        await record(journal)
    assert journal.database.path.read_text() == "not a database" * 100


async def test_a_deleted_chat_leaves_the_index_and_other_projects_are_never_searched(journal):
    gone, kept = await record(journal), await record(journal)
    assert [found.chat for found in await search(gone, ["otters"], 5)] == [gone.id]
    await journal.delete(gone)
    assert [found.chat for found in await search(gone, ["otters"], 5)] == [kept.id]
    assert not await search(journal.new(Path("/other")), ["otters"], 5)
    assert not await journal.database.read("SELECT 1 FROM staged WHERE chat = ?", gone.id)


async def test_a_run_without_an_end_is_running_only_while_its_chat_is_locked(journal, tmp_path):
    chat = journal.new(ROOT)
    await chat.create("Look.", "")
    await chat.begin_run("Look.")
    with chat.locked(UserPaths(tmp_path, tmp_path).for_chat(chat.id)):
        assert [each.running for each in await journal.summaries(ROOT, 1)] == [True]
    assert [each.running for each in await journal.summaries(ROOT, 1)] == [False]
