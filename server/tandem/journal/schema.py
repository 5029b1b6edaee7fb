"""The journal's format. Its version is the number of migrations that it has been through.

A released migration is never edited: a change of format is one more entry in the list.
"""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Sequence

Migration = Sequence[str | Callable[[sqlite3.Connection], None]]

_VERSION_1 = (
    """CREATE TABLE chats (
        id TEXT PRIMARY KEY,
        project BLOB NOT NULL,
        title TEXT NOT NULL,
        updated REAL NOT NULL,
        memory TEXT NOT NULL,            -- the project's notes, as they were when the chat began
        todos TEXT NOT NULL DEFAULT '[]',
        verified TEXT                    -- a stamp of the view on which `verify` last passed
    )""",
    "CREATE INDEX chats_by_project ON chats (project, updated)",
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        prompt TEXT NOT NULL,
        heard TEXT,                      -- the prompt as the model got it, if it did
        ended TEXT                       -- the run_ended event; NULL while running or after a crash
    )""",
    "CREATE INDEX runs_by_chat ON runs (chat, id)",
    """CREATE TABLE entries (            -- only ever appended to
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        run INTEGER NOT NULL,
        parent TEXT,                     -- the call whose child run this belongs to
        kind TEXT NOT NULL,              -- message, history (all messages, anew) or trace
        body TEXT NOT NULL,
        text TEXT NOT NULL               -- what Recall searches; a message's text is kept only here
    )""",
    "CREATE INDEX entries_by_chat ON entries (chat, kind, id)",
    "CREATE VIRTUAL TABLE recall USING fts5 (text, content = entries, content_rowid = id)",
    "CREATE TABLE recall_progress (indexed INTEGER NOT NULL)",
    "INSERT INTO recall_progress VALUES (0)",
    """CREATE TABLE stage (
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        path BLOB NOT NULL,
        base BLOB, base_mode INTEGER,    -- NULL: no such file. Modes are st_mode
        new BLOB, new_mode INTEGER,
        PRIMARY KEY (chat, path)
    )""",
    """CREATE TABLE applied (            -- written before the files are, so it may overstate
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        run INTEGER NOT NULL,
        attempt TEXT NOT NULL,
        path BLOB NOT NULL,
        base BLOB, base_mode INTEGER,
        new BLOB, new_mode INTEGER
    )""",
    "CREATE INDEX applied_by_chat ON applied (chat, run)",
    """CREATE TABLE questions (
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        id TEXT NOT NULL,
        text TEXT NOT NULL,
        answer TEXT,
        PRIMARY KEY (chat, id)
    )""",
    """CREATE TABLE mail (               -- what the chat's next run is to be told
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        text TEXT NOT NULL
    )""",
    "CREATE INDEX mail_by_chat ON mail (chat)",
)


def _define_functions_for_version_2(connection: sqlite3.Connection) -> None:
    def sha256(data: bytes | None) -> bytes | None:
        return None if data is None else hashlib.sha256(data).digest()

    def relative(path: bytes, project: bytes) -> bytes:
        separator = os.fsencode(os.sep)
        return path.removeprefix(project.removesuffix(separator) + separator)

    def queued_text(mail: str) -> str | None:
        prefix = "[The user adds:]\n"
        return mail.removeprefix(prefix) if mail.startswith(prefix) else None

    connection.create_function("queued_text", 1, queued_text, deterministic=True)
    connection.create_function("sha256", 1, sha256, deterministic=True)
    connection.create_function("relative", 2, relative, deterministic=True)


# Paths are relative to the project, unless they lie outside it. `base` and `new` are hashes.
# An entry can also be of the kind `after`: an event that came after its run had ended.
_VERSION_2 = (
    _define_functions_for_version_2,
    "CREATE TABLE blobs (hash BLOB PRIMARY KEY, data BLOB NOT NULL)",
    """CREATE TABLE blob_uses (
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        hash BLOB NOT NULL,
        PRIMARY KEY (chat, hash)
    ) WITHOUT ROWID""",
    "CREATE INDEX blob_uses_by_hash ON blob_uses (hash)",
    """CREATE TRIGGER free_unused_blob AFTER DELETE ON blob_uses
       WHEN NOT EXISTS (SELECT 1 FROM blob_uses WHERE hash = old.hash)
       BEGIN DELETE FROM blobs WHERE hash = old.hash; END""",
    """CREATE TABLE stage_versions (     -- only ever appended to
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        entry INTEGER NOT NULL,          -- the first entry id at which this version is in effect
        path BLOB NOT NULL,
        base BLOB, base_mode INTEGER,    -- both NULL: the file left the stage
        new BLOB, new_mode INTEGER,
        moved_from BLOB
    )""",
    "CREATE INDEX stage_versions_by_chat ON stage_versions (chat, entry)",
    """CREATE TABLE staged (             -- the version of each file that is staged now
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        file BLOB NOT NULL,
        version INTEGER NOT NULL,
        PRIMARY KEY (chat, file)
    ) WITHOUT ROWID""",
    """CREATE TABLE decisions (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        run INTEGER NOT NULL,            -- the chat's latest run at the time
        entry INTEGER NOT NULL,          -- the first entry id after the decision
        kind TEXT NOT NULL,              -- apply, discard or undo
        restored INTEGER NOT NULL DEFAULT 0,
        new_folders TEXT NOT NULL DEFAULT '[]'
    )""",
    "CREATE INDEX decisions_by_chat ON decisions (chat)",
    """CREATE TABLE decided_files (      -- after a crash, may list files that were not written
        decision INTEGER NOT NULL REFERENCES decisions ON DELETE CASCADE,
        path BLOB NOT NULL,
        base BLOB, base_mode INTEGER,
        new BLOB, new_mode INTEGER,
        moved_from BLOB,
        status TEXT NOT NULL DEFAULT 'applied'
    )""",
    "CREATE INDEX decided_files_by_decision ON decided_files (decision, path)",
    """CREATE TABLE projects (
        path BLOB PRIMARY KEY,
        identity TEXT NOT NULL           -- identifies the folder even after a rename
    )""",
    "CREATE INDEX projects_by_identity ON projects (identity)",
    # Format 1 kept only the latest stage, so a migrated chat has no versions before this entry.
    "ALTER TABLE chats ADD COLUMN versions_from INTEGER NOT NULL DEFAULT 0",
    # What the run of `verify` on the tests alone showed. It holds for as long as `verified` does.
    "ALTER TABLE chats ADD COLUMN proof TEXT",
    # For an attempt that was not the best: the chat whose prompt it worked on.
    "ALTER TABLE chats ADD COLUMN attempt_of TEXT",
    # The mode, model and limits to use if the run is resumed.
    "ALTER TABLE runs ADD COLUMN settings TEXT",
    # The run whose end closes the question; NULL if it can be answered later too.
    "ALTER TABLE questions ADD COLUMN ends_with INTEGER",
    "ALTER TABLE questions ADD COLUMN options TEXT NOT NULL DEFAULT '[]'",
    """UPDATE chats SET verified = NULL,
           versions_from = (SELECT coalesce(max(id), 0) FROM entries WHERE chat = chats.id)""",
    *(
        statement
        for table in ("stage", "applied")
        for column in ("base", "new")
        for rows in [f"FROM {table} WHERE {column} IS NOT NULL"]
        for statement in (
            f"INSERT OR IGNORE INTO blobs SELECT sha256({column}), {column} {rows}",
            f"INSERT OR IGNORE INTO blob_uses SELECT chat, sha256({column}) {rows}",
        )
    ),
    """INSERT INTO stage_versions (chat, entry, path, base, base_mode, new, new_mode)
       SELECT chat, versions_from, relative(path, project),
              sha256(base), base_mode, sha256(new), new_mode
       FROM stage JOIN chats ON chats.id = chat""",
    "INSERT INTO staged SELECT chat, path, id FROM stage_versions",
    """INSERT INTO decisions (id, chat, run, entry, kind)
       SELECT min(applied.id), chat, run, versions_from, 'apply'
       FROM applied JOIN chats ON chats.id = chat GROUP BY chat, run, attempt""",
    # An apply that crashed may have listed a file twice. The later row is the plan that counted.
    """INSERT INTO decided_files (decision, path, base, base_mode, new, new_mode)
       SELECT first, relative(path, project), sha256(base), base_mode, sha256(new), new_mode
       FROM applied JOIN chats ON chats.id = chat
       JOIN (SELECT min(id) AS first, chat, run, attempt FROM applied GROUP BY chat, run, attempt)
       USING (chat, run, attempt)
       WHERE applied.id IN (SELECT max(id) FROM applied GROUP BY chat, run, attempt, path)""",
    # Format 1 did not record when to-dos, questions and queued messages came, so they go last.
    """INSERT INTO entries (chat, run, kind, body, text)
       SELECT chat, (SELECT max(id) FROM runs WHERE chat = events.chat), 'after', body, '' FROM (
           SELECT id AS chat, 0 AS place, json_object('type', 'todos', 'items', json(todos)) AS body
           FROM chats WHERE todos != '[]'
           UNION ALL SELECT chat, 2 * rowid,
               json_object('type', 'question', 'question', id, 'text', text, 'wait', json('false'))
           FROM questions
           UNION ALL SELECT chat, 2 * rowid + 1,
               json_object('type', 'answered', 'question', id, 'text', answer)
           FROM questions WHERE answer IS NOT NULL
       ) AS events ORDER BY place""",
    """INSERT INTO entries (chat, run, kind, body, text)
       SELECT chat, (SELECT max(id) FROM runs WHERE chat = mail.chat), 'after',
              json_object('type', 'queued', 'text', queued_text(text)), ''
       FROM mail WHERE queued_text(text) IS NOT NULL AND chat IN (SELECT chat FROM runs)
       ORDER BY id""",
    "DROP TABLE stage",
    "DROP TABLE applied",
)

# Mail has the user's own words, and the files that it quotes, as JSON lists. Before, only its
# first words told the user's from Tandem's.
_VERSION_3 = (
    "ALTER TABLE chats ADD COLUMN test_run TEXT",
    "ALTER TABLE mail ADD COLUMN said TEXT NOT NULL DEFAULT '[]'",
    "ALTER TABLE mail ADD COLUMN sources TEXT NOT NULL DEFAULT '[]'",
    """UPDATE mail SET said = json_array(substr(text, instr(text, char(10)) + 1))
       WHERE instr(text, '[The user adds:]' || char(10)) = 1""",
    "UPDATE mail SET said = json_array(text) WHERE instr(text, '[The answer to your question') = 1",
    """CREATE TABLE findings (
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        id INTEGER NOT NULL,
        entry INTEGER NOT NULL,          -- the first entry id after it was made
        origin TEXT NOT NULL,            -- review or verify
        path BLOB NOT NULL,
        line INTEGER NOT NULL,
        severity TEXT NOT NULL,
        message TEXT NOT NULL,
        digests BLOB NOT NULL,           -- four bytes for each line that the file had
        closed INTEGER,                  -- the first entry id after it was dismissed or replaced
        fix_run INTEGER,                 -- the latest run that was asked to fix it
        PRIMARY KEY (chat, id)
    )""",
)

MIGRATIONS: tuple[Migration, ...] = (_VERSION_1, _VERSION_2, _VERSION_3)
