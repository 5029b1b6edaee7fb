"""What the two formats have in common when a reply is put together from its stream."""

from dataclasses import dataclass
from typing import Literal, Protocol

from tandem.core.messages import Reply

from ..litellm_worker.protocol import Failure, Progress
from .json_values import Json

Finish = Literal["stop", "length", "content_filter"]

BROKEN_OFF = Failure("The reply broke off before its end.")


@dataclass(frozen=True)
class Metered:
    """What the provider says that a request took. Zero where it does not say."""

    input: int = 0
    """All of it, cached or not."""
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0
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
