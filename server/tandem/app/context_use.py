"""What fills the model's window: the answer to `context`."""

from collections import Counter
from collections.abc import Sequence

from tandem.core.events import ModelCalled
from tandem.core.history.history import size_of
from tandem.core.history.summary import SUMMARY
from tandem.core.messages import Assistant, Message, System, ToolOutput, User
from tandem.frozen import Frozen


class ContextUse(Frozen):
    tokens: int
    window: int | None
    compacts_at: int | None
    parts: dict[str, int]
    """The tokens of each, largest first. They are the total, shared out by length."""

    @property
    def text(self) -> str:
        heading = f"About {self.tokens:,} tokens are in use. The model's window is not known."
        if self.window and self.compacts_at:
            heading = (
                f"About {self.tokens:,} of {self.window:,} tokens are in use "
                f"({self.tokens / self.window:.0%}). The chat is compacted at {self.compacts_at:,}."
            )
        return "\n".join([heading, *(f"{n:>9,}  {name}" for name, n in self.parts.items())])


def context_use(messages: Sequence[Message], tokens: int, last: ModelCalled) -> ContextUse:
    sizes = Counter({"the tools' descriptions": last.tools_size})
    for message in messages:
        sizes[_part(message)] += size_of(message)
    total = max(sizes.total(), 1)
    parts = {name: round(tokens * size / total) for name, size in sizes.most_common() if size}
    return ContextUse(tokens, last.window, last.compacts_at, parts)


def _part(message: Message) -> str:
    match message:
        case System():
            return "the system prompt, instructions and memory"
        case Assistant():
            return "the model's replies and calls"
        case ToolOutput():
            return f"results of {message.tool}"
        case User(checkpoint=True):
            return "the summary" if message.keeps == SUMMARY else "what compaction has kept"
        case User():
            return "your messages and attachments" if message.said else "Tandem's notes"
