"""What Recall may see of the journal."""

from pathlib import Path

from tandem.core.messages import Assistant, System, ToolOutput
from tandem.journal.search import search
from tandem_tools.recall import Passage

from ..prompt.withheld import denial_check
from .context import RunContext

_CANDIDATES = 40


async def recall(context: RunContext, words: list[str]) -> list[Passage]:
    """Current rules apply to old messages too, so what may not be read now is not recalled."""
    chat, policy, any_denied = context.chat, context.policy, denial_check(context)
    state = context.project.user_paths.state.resolve()

    def may_quote(path: Path) -> bool:
        """A message is not left out just because its run read beyond the project."""
        return policy.may_search(path) or path.is_relative_to(state)

    passages: list[Passage] = []
    for found in await search(chat, words, _CANDIDATES, other_attempts=not context.is_attempt):
        where = "this chat" if found.chat == chat.id else f"chat {found.chat}"
        message = found.message
        names = () if isinstance(message, System) else message.sources
        sources = tuple(map(Path, names))
        tool = message.tool if isinstance(message, ToolOutput) else None
        if all(map(policy.may_read if tool else may_quote, sources)) and not any_denied(names):
            speaker = tool or ("you" if isinstance(message, Assistant) else "the user")
            passages.append(Passage(f"{where}, {speaker}", message.text, tool, sources))
    return passages
