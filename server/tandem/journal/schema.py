"""The journal's format. Its version is the number of migrations that it has been through.

A released migration is never edited: a change of format is one more entry in the list.
"""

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

MIGRATIONS: tuple[tuple[str, ...], ...] = (_VERSION_1,)
