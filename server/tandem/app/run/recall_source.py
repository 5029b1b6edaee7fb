"""What Recall may see of the journal."""

from pathlib import Path

from tandem.core.messages import Assistant, ToolOutput
from tandem.journal.chat import Chat
from tandem.journal.search import search
from tandem_tools.recall import Passage

from ..prompt.instructions import MayRead

_CANDIDATES = 40


async def recall(
    chat: Chat, may_read: MayRead, words: list[str], *, is_attempt: bool
) -> list[Passage]:
    """Current rules apply to old messages too, so a file that is now denied is not recalled."""
    passages: list[Passage] = []
    for found in await search(chat, words, _CANDIDATES, other_attempts=not is_attempt):
        where = "this chat" if found.chat == chat.id else f"chat {found.chat}"
        message = found.message
        if not isinstance(message, ToolOutput):
            speaker = "you" if isinstance(message, Assistant) else "the user"
            passages.append(Passage(f"{where}, {speaker}", message.text))
        elif all(may_read(Path(source)) for source in message.sources):
            passages.append(Passage(f"{where}, {message.tool}", message.text, message.tool))
    return passages
