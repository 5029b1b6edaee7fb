"""What the formats have in common when a reply is put together from its stream."""

from typing import Protocol

from tandem.core.messages import Reply
from tandem.frozen import Frozen

from ..failure import Failure
from .json_values import Json

BROKEN_OFF = Failure("The reply broke off before its end.")


class Progress(Frozen):
    """The reply is coming along. What came may be a part of a call, and so have no text."""

    text: str = ""
    reasoning: str = ""
    withdraws_text: bool = False
    """The text so far has turned out to be reasoning."""


class Metered(Frozen):
    """What the provider says that a request took. Zero where it does not say."""

    input: int = 0
    """All of it, cached or not."""
    output: int = 0
    """All of it, reasoning included."""
    cache_read: int = 0
    cache_written: int = 0
    reasoning: int = 0
    cost: float | None = None


class Assembly(Protocol):
    @property
    def metered(self) -> Metered: ...

    @property
    def ended(self) -> bool:
        """The provider has said that nothing follows."""
        ...

    def add(self, event: Json) -> Progress | None:
        """None if the event brought nothing, as a keep-alive does."""
        ...

    def reply(self, model: str) -> Reply:
        """The reply, without its usage. Raises `Failed` if it is not whole."""
        ...
