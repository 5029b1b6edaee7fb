"""A run's messages. They only grow, except at compaction, and each is recorded as it is added."""

from collections.abc import Sequence

from ..messages import Assistant, Call, Message, ToolOutput, User
from ..ports import Recorder

OUTCOME_UNKNOWN = (
    "Outcome unknown: Tandem stopped before this call's result was recorded. It may or may not "
    "have taken effect, and it was not run again. Check before you repeat it."
)


def size_of(message: Message) -> int:
    """Roughly the characters that a message adds to a request."""
    calls = message.calls if isinstance(message, Assistant) else ()
    return 60 + len(message.text) + sum(80 + len(call.arguments) for call in calls)


class History:
    def __init__(self, recorder: Recorder, recorded: Sequence[Message] = ()) -> None:
        self._recorder = recorder
        self.messages: list[Message] = []
        self.call_ids: set[str] = set()
        self.size = 0
        self._extend(recorded)
        self.prompt = User("")
        """The message that began this run."""

    async def begin(self, prompt: User, opening: Sequence[Message] | None = None) -> None:
        """Start afresh from `opening`; or, with none, go on from what was recorded."""
        self.prompt = prompt
        if opening is not None:
            await self.restart([*opening, prompt])
            return
        for call in self._open_calls():  # left by a crash, so their outcome is unknown
            await self.append(ToolOutput(call.id, call.tool, OUTCOME_UNKNOWN, ok=False))
        await self.append(prompt)

    async def append(self, message: Message) -> None:
        self._extend([message])
        await self._recorder.append(message)

    async def restart(self, messages: Sequence[Message]) -> None:
        self.messages, self.size = [], 0
        self._extend(messages)
        await self._recorder.restart(messages)

    def _open_calls(self) -> Sequence[Call]:
        for answered, message in enumerate(reversed(self.messages)):
            if not isinstance(message, ToolOutput):
                return message.calls[answered:] if isinstance(message, Assistant) else ()
        return ()

    def _extend(self, messages: Sequence[Message]) -> None:
        for message in messages:
            self.messages.append(message)
            self.size += size_of(message)
            if isinstance(message, Assistant):
                self.call_ids.update(call.id for call in message.calls)
