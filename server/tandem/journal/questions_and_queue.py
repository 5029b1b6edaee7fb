"""What passes between the user and a chat outside its prompts: questions and queued messages."""

import json
from dataclasses import astuple

from tandem.frozen import Frozen

from .chat import Chat
from .database import Statement


class Question(Frozen):
    id: str
    text: str
    answer: str | None = None
    ends_with: int | None = None
    """The run whose end closes it; None if it can be answered later too."""
    options: tuple[str, ...] = ()


class Mailbox:
    def __init__(self, chat: Chat) -> None:
        self._database, self._chat, self._decoding = chat.database, chat.id, chat.decoding

    async def post(self, text: str) -> None:
        """Leave a message for the chat's next run."""
        insert = "INSERT INTO mail (chat, text) VALUES (?, ?)"
        await self._database.write((insert, (self._chat, text)))

    async def withdraw(self, text: str) -> bool:
        """Remove the latest message with this text. False if there is none."""
        query = "SELECT id FROM mail WHERE chat = ? AND text = ? ORDER BY id DESC LIMIT 1"
        rows = await self._database.read(query, self._chat, text)
        if rows:
            await self._database.write(("DELETE FROM mail WHERE id = ?", (rows[0]["id"],)))
        return bool(rows)

    async def waiting(self) -> tuple[list[str], list[Statement]]:
        """The messages left so far, and the statements that remove them once delivered."""
        query = "SELECT id, text FROM mail WHERE chat = ? ORDER BY id"
        rows = await self._database.read(query, self._chat)
        delivered: list[Statement] = [
            ("DELETE FROM mail WHERE id = ?", (row["id"],)) for row in rows
        ]
        return [row["text"] for row in rows], delivered

    async def questions(self) -> list[Question]:
        query = """SELECT id, text, answer, ends_with, options FROM questions
            WHERE chat = ? ORDER BY rowid"""
        with self._decoding():
            rows = await self._database.read(query, self._chat)
            return [Question(*row[:4], options=tuple(json.loads(row["options"]))) for row in rows]

    async def save(self, question: Question) -> None:
        upsert = """INSERT INTO questions (chat, id, text, answer, ends_with, options)
            VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (chat, id) DO UPDATE
            SET answer = excluded.answer, ends_with = excluded.ends_with, options = excluded.options
            """
        *fields, options = astuple(question)
        await self._database.write((upsert, (self._chat, *fields, json.dumps(options))))
