"""Copying a chat up to a point in it, as a new chat. Contents are shared, not copied."""

import json
import os
import sqlite3
import time
from bisect import bisect_left
from functools import partial
from typing import Any

from tandem.core.events import RunEnded
from tandem.errors import ConfigError
from tandem.frozen import Frozen
from tandem.wording import counted

from .chat import NEXT_ENTRY, Chat
from .database import Statement, Write
from .file_contents import CHANGE_COLUMNS
from .search import forget_chat

_END = 2**62
_IS_STEP = "kind = 'trace' AND parent IS NULL AND json_extract(body, '$.type') = 'step_started'"
# What follows these in a step, such as a steer or a failed `verify`, belongs to the next one.
_ENDS_A_STEP = """parent IS NULL AND (
    kind = 'message' AND json_extract(body, '$.role') != 'user'
    OR kind = 'trace' AND json_extract(body, '$.type') IN ('step_started', 'tool_ended'))"""

REBUILD_STAGE = """INSERT INTO staged SELECT :new, path, version FROM (
        SELECT path, max(id) AS version, base, new FROM stage_versions
        WHERE chat = :new GROUP BY path)
    WHERE base IS NOT NULL OR new IS NOT NULL"""

_OWN_ENTRIES = "chat = :copy AND run = :copy_run"
_ADOPTION = (
    f"""UPDATE stage_versions SET chat = :new
        WHERE chat = :copy AND entry > (SELECT min(id) FROM entries WHERE {_OWN_ENTRIES})""",
    "DELETE FROM staged WHERE chat = :new",
    REBUILD_STAGE,
    f"UPDATE entries SET chat = :new, run = :run WHERE {_OWN_ENTRIES}",
    "INSERT OR IGNORE INTO blob_uses SELECT :new, hash FROM blob_uses WHERE chat = :copy",
    "UPDATE runs SET heard = (SELECT heard FROM runs WHERE id = :copy_run) WHERE id = :run",
    """UPDATE chats SET (todos, verified, proof, test_run) =
           (SELECT todos, verified, proof, test_run FROM chats WHERE id = :copy) WHERE id = :new""",
    # Commands that name no chat mean the latest, which must be this one and not an attempt.
    """UPDATE chats SET updated = 0.001 +
           (SELECT max(updated) FROM chats WHERE project = :project) WHERE id = :new""",
    "UPDATE OR IGNORE findings SET chat = :new WHERE chat = :copy",
    """UPDATE findings SET closed = attempt.closed FROM findings AS attempt
       WHERE findings.chat = :new AND findings.closed IS NULL
           AND attempt.chat = :copy AND attempt.id = findings.id""",
    "UPDATE mail SET chat = :new WHERE chat = :copy",
    "UPDATE OR REPLACE questions SET chat = :new WHERE chat = :copy",
)


class Point(Frozen):
    """A moment in a chat."""

    run: int
    """The id of the last run that had begun; 0 if none had."""
    entry: int
    """Entries up to this id had been written."""
    stage_entry: int
    """The stage and the decisions are those in effect at this entry."""
    cuts_run: bool = False
    """The run had more steps to go."""


async def find_point(chat: Chat, run: int, step: int | None) -> Point:
    """Before the chat's run with that number, or after its `step`. Both count from 1."""
    read = chat.database.read
    runs = await read("SELECT id, ended FROM runs WHERE chat = ? ORDER BY id", chat.id)
    if not 1 <= run <= len(runs):
        raise ConfigError(f"There is no run {run}: chat {chat.id} has {counted(len(runs), 'run')}.")
    run_id, ended = runs[run - 1]
    [[first, known_from]] = await read(
        """SELECT coalesce((SELECT min(id) FROM entries WHERE chat = ?1 AND run >= ?2), ?3),
                  versions_from FROM chats WHERE id = ?1""",
        chat.id,
        run_id,
        _END,
    )
    if first <= known_from:
        raise ConfigError(
            f"Run {run} was recorded by an older Tandem, which kept only the latest edits. "
            "The chat can be rewound to any later run."
        )
    if step is None:
        return Point(runs[run - 2]["id"] if run > 1 else 0, first - 1, first)
    in_run = "FROM entries WHERE chat = ? AND run = ? AND id >= ?"
    starts = await read(f"SELECT id {in_run} AND {_IS_STEP} ORDER BY id", chat.id, run_id, first)
    if not 1 <= step <= len(starts):
        raise ConfigError(f"There is no step {step}: run {run} has {counted(len(starts), 'step')}.")
    start, following = starts[step - 1][0], starts[step][0] if step < len(starts) else _END
    query = f"SELECT max(id) {in_run} AND id < ? AND {_ENDS_A_STEP}"
    [[last]] = await read(query, chat.id, run_id, start, following)
    is_whole = step == len(starts) and ended and json.loads(ended)["reason"] == "done"
    return Point(run_id, last, last, cuts_run=not is_whole)


async def events_after(chat: Chat, point: Point, kind: str) -> list[dict[str, Any]]:
    rows = await chat.database.read(
        "SELECT body FROM entries WHERE chat = ? AND kind = 'trace' AND id > ? "
        "AND json_extract(body, '$.type') = ? ORDER BY id",
        chat.id,
        point.entry,
        kind,
    )
    return [json.loads(row["body"]) for row in rows]


async def fork(chat: Chat, new: Chat, point: Point, label: str) -> None:
    """`label` goes after the title. Later applies and undos are kept: the files have them."""
    await chat.database.write(partial(_Fork(chat.id, new.id, point).copy, label))


async def fork_attempt(chat: Chat, new: Chat, run: int, number: int) -> None:
    """Copy all that the chat holds, apart from the run with that id, which has just begun."""
    await fork(chat, new, Point(run - 1, _END, _END), f"attempt {number}")
    mail = """INSERT INTO mail (chat, text, said, sources)
        SELECT ?, text, said, sources FROM mail WHERE chat = ? ORDER BY id"""
    await chat.database.write(
        (mail, (new.id, chat.id)),
        ("UPDATE chats SET attempt_of = ? WHERE id = ?", (chat.id, new.id)),
    )


def deletion_of(chat: Chat) -> list[Statement]:
    return [forget_chat(chat.id), ("DELETE FROM chats WHERE id = ?", (chat.id,))]


class _Fork:
    def __init__(self, old: str, new: str, point: Point) -> None:
        self._point = point
        self._values: dict[str, Any] = {"old": old, "new": new, **vars(point)}

    def copy(self, label: str, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._run(
            """INSERT INTO chats (id, project, title, updated, memory, test_run)
               SELECT :new, project, title || :label, :now, memory, test_run
               FROM chats WHERE id = :old""",
            label=f" ({label})",
            now=time.time(),
        )
        self._copy_runs()
        self._copy_entries()
        self._copy_stage()
        self._copy_decisions()
        self._copy_findings()
        self._restore_todos_and_questions()
        self._share_contents()

    def _copy_runs(self) -> None:
        copies = {0: 0}
        for (run,) in self._run("SELECT id FROM runs WHERE chat = :old AND id <= :run ORDER BY id"):
            self._run(
                """INSERT INTO runs (chat, prompt, heard, ended, settings)
                   SELECT :new, prompt, heard, json_set(ended, '$.chat', :new), settings
                   FROM runs WHERE id = :id""",
                id=run,
            )
            [[copies[run]]] = self._run("SELECT last_insert_rowid()")
        last = max(copies.values())

        def copy_of_run(run: int) -> int:
            return copies.get(run, last)

        self._connection.create_function("copy_of_run", 1, copy_of_run)
        if self._point.cuts_run:
            ended = RunEnded(self._values["new"], "cancelled", "Rewound to here.").to_json()
            self._run(
                "UPDATE runs SET ended = :ended WHERE id = :id", ended=json.dumps(ended), id=last
            )

    def _copy_entries(self) -> None:
        kept = "FROM entries WHERE chat = :old AND id <= :entry AND run <= :run ORDER BY id"
        ids = [row[0] for row in self._run(f"SELECT id {kept}")]
        [[first]] = self._run(f"SELECT {NEXT_ENTRY}")
        self._run(
            "INSERT INTO entries (chat, run, parent, kind, body, text) "
            f"SELECT :new, copy_of_run(run), parent, kind, body, text {kept}"
        )

        def copy_of_entry(entry: int) -> int:
            """The copies have consecutive ids. One that was not copied stands for the next."""
            return first + bisect_left(ids, entry)

        self._connection.create_function("copy_of_entry", 1, copy_of_entry)
        self._run(
            """UPDATE chats SET versions_from = (
                   SELECT iif(versions_from, copy_of_entry(versions_from), 0)
                   FROM chats WHERE id = :old) WHERE id = :new"""
        )

    def _copy_stage(self) -> None:
        self._run(
            f"""INSERT INTO stage_versions (chat, entry, {CHANGE_COLUMNS})
               SELECT :new, copy_of_entry(entry), {CHANGE_COLUMNS}
               FROM stage_versions WHERE chat = :old AND entry <= :stage_entry ORDER BY id"""
        )
        self._run(REBUILD_STAGE)

    def _copy_decisions(self) -> None:
        query = """SELECT id FROM decisions WHERE chat = :old
                   AND (entry <= :stage_entry OR kind != 'discard') ORDER BY id"""
        for (decision,) in self._run(query):
            self._run(
                """INSERT INTO decisions (chat, run, entry, kind, restored, new_folders)
                   SELECT :new, copy_of_run(run), copy_of_entry(entry), kind,
                          restored OR entry > :stage_entry, new_folders
                   FROM decisions WHERE id = :id""",
                id=decision,
            )
            [[copy]] = self._run("SELECT last_insert_rowid()")
            self._run(
                f"""INSERT INTO decided_files
                   SELECT :copy, {CHANGE_COLUMNS}, status
                   FROM decided_files WHERE decision = :id""",
                copy=copy,
                id=decision,
            )

    def _copy_findings(self) -> None:
        self._run(
            """INSERT INTO findings SELECT :new, id, copy_of_entry(entry), origin, path, line,
                   severity, message, digests, iif(closed <= :entry, copy_of_entry(closed), NULL),
                   iif(fix_run <= :run, copy_of_run(fix_run), NULL)
               FROM findings WHERE chat = :old AND entry <= :entry"""
        )

    def _restore_todos_and_questions(self) -> None:
        """The tables have only the latest state, but the transcript has each change."""
        rows = self._run(
            """SELECT body FROM entries WHERE chat = :new AND kind IN ('trace', 'after')
               AND json_extract(body, '$.type') IN ('todos', 'question', 'answered') ORDER BY id"""
        )
        for event in (json.loads(body) for (body,) in rows):
            if event["type"] == "todos":
                todos = json.dumps(event["items"])
                self._run("UPDATE chats SET todos = :todos WHERE id = :new", todos=todos)
            elif event["type"] == "question":  # one that was waited for has ended with its run
                insert = "REPLACE INTO questions VALUES (:new, :id, :text, NULL, :ends, :options)"
                self._run(
                    insert,
                    id=event["question"],
                    text=event["text"],
                    ends=0 if event["wait"] else None,
                    options=json.dumps(event.get("options", [])),
                )
            else:
                update = "UPDATE questions SET answer = :text WHERE chat = :new AND id = :id"
                self._run(update, id=event["question"], text=event["text"])

    def _share_contents(self) -> None:
        """All but the file contents that only the old chat's later versions use."""

        def file_contents(chat: str) -> str:
            tables = ("stage_versions", "decided_files JOIN decisions ON id = decision")
            return " UNION ".join(
                f"SELECT {column} FROM {table} WHERE chat = {chat}"
                for table in tables
                for column in ("base", "new")
            )

        only_old = f"{file_contents(':old')} EXCEPT SELECT * FROM ({file_contents(':new')})"
        self._run(
            f"""INSERT INTO blob_uses SELECT :new, hash FROM (
                    SELECT hash FROM blob_uses WHERE chat = :old
                    EXCEPT SELECT * FROM ({only_old}))"""
        )
        # An image that the model was shown can also be such a file's content.
        self._run(
            """INSERT OR IGNORE INTO blob_uses SELECT :new, hash FROM blob_uses
               WHERE chat = :old AND lower(hex(hash)) IN (
                   SELECT atom FROM entries, json_tree(body)
                   WHERE chat = :new AND instr(body, '"images"') AND path LIKE '%.images[%')"""
        )

    def _run(self, sql: str, **values: Any) -> list[sqlite3.Row]:
        return self._connection.execute(sql, self._values | values).fetchall()


async def adopt_run(chat: Chat, run: int, copy: Chat, copy_run: int, *more: Write) -> None:
    """Moves the best attempt's run into the chat that the attempt was a copy of.

    The chat's `run` becomes what `copy_run` was, and `copy` is deleted. `more` goes first.
    """
    values: dict[str, object] = {"new": chat.id, "run": run, "copy": copy.id, "copy_run": copy_run}
    values |= {"project": os.fsencode(chat.root)}

    def move(connection: sqlite3.Connection) -> None:
        for statement in _ADOPTION:
            connection.execute(statement, values)

    await chat.database.write(*more, move, *deletion_of(copy))
