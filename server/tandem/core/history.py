"""A run's messages. They only grow, except at compaction, and each is recorded as it is added."""

from collections.abc import Sequence

from .messages import Assistant, Call, Message, ToolOutput
from .ports import Recorder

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

    async def append(self, message: Message) -> None:
        self._extend([message])
        await self._recorder.append(message)

    async def restart(self, messages: Sequence[Message]) -> None:
        self.messages, self.size = [], 0
        self._extend(messages)
        await self._recorder.restart(messages)

    async def close_open_calls(self) -> None:
        """After a crash, give each call that has no result the only honest one."""
        for call in self._open_calls():
            await self.append(ToolOutput(call.id, call.tool, OUTCOME_UNKNOWN, ok=False))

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
