"""Every version of the stage is kept, each content once, until the chat is deleted."""

import random
import re
from pathlib import Path

import pytest

from kit.model import Call
from kit.world import edit, read, write
from tandem.core.messages import Assistant
from tandem.journal.file_contents import load_changes
from tandem.journal.journal import Journal
from tandem.journal.recorder import RunRecorder
from tandem.journal.search import catch_up, search
from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Change, Stage

ROOT = Path("/project")


@pytest.fixture
async def journal(tmp_path):
    journal = Journal(tmp_path)
    yield journal
    await journal.close()


async def new_run(journal):
    chat = journal.new(ROOT)
    await chat.create("Edit.", "")
    return RunRecorder(chat, await chat.begin_run("Edit."), Stage())


async def step(run, name, data, text=""):
    run.stage.put(Change(ROOT / name, None, FileState(data)))
    await run.append(Assistant(text))


async def stage_at(chat, entry):
    source = "FROM stage_versions WHERE chat = ? AND entry <= ? ORDER BY id"
    changes = await load_changes(chat.database, ROOT, source, chat.id, entry)
    latest = {change.path: change for change in changes}
    return Stage(change for change in latest.values() if change.new).changes()


def stored_bytes(journal):
    return b"".join(path.read_bytes() for path in journal.database.path.parent.glob("journal.*"))


async def test_the_stage_at_every_entry_can_be_read_back(journal):
    rng, expected = random.Random(1), []
    runs = [await new_run(journal), await new_run(journal)]
    for _ in range(80):
        run = rng.choice(runs)
        for name in rng.sample("abcd", rng.randrange(3)):
            if rng.random() < 0.3:
                run.stage.drop([ROOT / name])
            else:
                run.stage.put(Change(ROOT / name, None, FileState(rng.randbytes(rng.randrange(3)))))
        await run.append(Assistant(""))
        [[entry]] = await journal.database.read("SELECT max(id) FROM entries")
        expected.append((run.chat, entry, run.stage.changes()))
        assert (await run.chat.stage()).changes() == run.stage.changes()
    for chat, entry, changes in expected:
        assert await stage_at(chat, entry) == changes


async def test_versions_stay_in_order_when_the_chat_with_the_newest_entries_is_deleted(journal):
    kept, gone = await new_run(journal), await new_run(journal)
    for _ in range(3):
        await step(gone, "a", b"other")
    kept.stage.put(Change(ROOT / "a", None, FileState(b"first")))
    await kept.chat.save_stage(kept.stage)
    await journal.delete(gone.chat)
    await step(kept, "a", b"second")
    [[entry]] = await journal.database.read("SELECT id FROM entries")
    rows = await journal.database.read("SELECT entry FROM stage_versions ORDER BY id")
    assert [row["entry"] for row in rows] == [entry, entry]


async def test_equal_contents_are_stored_once(journal):
    for run in (await new_run(journal), await new_run(journal)):
        for name, data in [("a", b"same"), ("b", b"same"), ("a", b"other"), ("a", b"same")]:
            await step(run, name, data)
    rows = await journal.database.read("SELECT data FROM blobs ORDER BY data")
    assert [row["data"] for row in rows] == [b"other", b"same"]


async def test_deleting_a_chat_frees_what_only_it_used(journal):
    gone, kept = await new_run(journal), await new_run(journal)
    await step(gone, "own", b"only-in-one " * 100_000, "quokka")
    await step(gone, "own", b"in-both " * 1000)
    await step(kept, "shared", b"in-both " * 1000, "wombat")
    await catch_up(journal.database)
    await journal.database.shrink()
    before = stored_bytes(journal)
    assert b"only-in-one" in before and before.count(b"quokka") >= 2  # the entry and the index

    await journal.delete(gone.chat)
    after = stored_bytes(journal)
    assert len(after) < len(before) - 1_000_000
    assert (b"only-in-one" in after, b"quokka" in after) == (False, False)
    assert (await kept.chat.stage()).changes() == kept.stage.changes()
    assert await search(kept.chat, ["wombat"], 5)

    await journal.delete(kept.chat)
    assert not stored_bytes(journal).count(b"in-both")


async def test_no_statement_of_a_run_a_decision_or_a_delete_scans_a_table(world, agent):
    database, statements = agent.engine._journal.database, set()
    await database.write(lambda connection: connection.set_trace_callback(statements.add))
    world.save("a.txt", "old\n")
    ask = Call("Ask", question="Why?", wait=False)
    await agent.run([read("a.txt"), ask], [edit("a.txt", "old", "new"), write("b.txt", "b\n")])
    session = await agent.latest()
    await session.answer("Because.")
    await agent.run(Call("Recall", query="old"), chat=session.id)
    for decide in (session.discard, session.restore, session.apply, session.undo):
        assert (await decide()).ok
    await session.transcript()
    await agent.engine.delete_chat(session)
    await database.write(lambda connection: connection.set_trace_callback(None))

    # FTS5's own statements name the schema. A plan leaves out triggers, so theirs are added.
    ours = [sql for sql in statements if re.match("SELECT|INSERT|UPDATE|DELETE|REPLACE", sql)]
    ours = [sql for sql in ours if "'main'." not in sql]
    ours += ["SELECT 1 FROM blob_uses WHERE hash = x'00'", "DELETE FROM blobs WHERE hash = x'00'"]
    plans = [row[3] for sql in ours for row in await database.read(f"EXPLAIN QUERY PLAN {sql}")]
    assert any(plan.startswith("SEARCH decided_files") for plan in plans)
    assert not [plan for plan in plans if "AUTOMATIC" in plan]
    scanned = {plan.split()[1] for plan in plans if plan.startswith("SCAN")}
    # The full-text index is looked up by word, and the two tables have a fixed number of rows.
    assert scanned <= {"recall", "recall_progress", "sqlite_sequence", "CONSTANT"}
