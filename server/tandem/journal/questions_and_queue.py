"""What passes between the user and a chat outside its prompts: questions and queued messages."""

import json
from collections.abc import Sequence
from dataclasses import astuple

from tandem.core.messages import User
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

    async def post(self, text: str, said: Sequence[str] = (), sources: Sequence[str] = ()) -> None:
        """Leave a message for the chat's next run. The arguments are those of a `User`."""
        insert = "INSERT INTO mail (chat, text, said, sources) VALUES (?, ?, ?, ?)"
        values = self._chat, text, json.dumps(said), json.dumps(sources)
        await self._database.write((insert, values))

    async def withdraw(self, said: str) -> bool:
        """Remove the latest message with these words of the user's. False if there is none."""
        query = """SELECT id FROM mail WHERE chat = ? AND json_extract(said, '$[0]') = ?
            ORDER BY id DESC LIMIT 1"""
        rows = await self._database.read(query, self._chat, said)
        if rows:
            await self._database.write(("DELETE FROM mail WHERE id = ?", (rows[0]["id"],)))
        return bool(rows)

    async def waiting(self) -> tuple[list[User], list[Statement]]:
        """The messages left so far, and the statements that remove them once delivered."""
        query = "SELECT id, text, said, sources FROM mail WHERE chat = ? ORDER BY id"
        rows = await self._database.read(query, self._chat)
        delivered: list[Statement] = [
            ("DELETE FROM mail WHERE id = ?", (row["id"],)) for row in rows
        ]
        with self._decoding():
            messages = [
                User(text, tuple(json.loads(said)), sources=tuple(json.loads(sources)))
                for _, text, said, sources in rows
            ]
        return messages, delivered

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
