"""What the two transports, direct HTTP and litellm's worker, have in common."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import field
from typing import Protocol

from tandem.frozen import Frozen

from .formats.json_values import Json
from .routes import Route


class Post(Frozen):
    route: Route
    body: bytes
    """JSON, in the route's format."""
    headers: Mapping[str, str] = field(repr=False)
    """The user's and the format's. The transport adds the key."""
    command_key: str | None = field(default=None, repr=False)
    """From `key_command`. It takes the place of the key in the environment."""


class Stream(Frozen):
    events: AsyncIterator[Json]
    server: str = ""
    """The response's Server header, if the transport can tell."""


class Transport(Protocol):
    def open(self, post: Post, sending: Callable[[], None]) -> AbstractAsyncContextManager[Stream]:
        """Raises `Failed`, as the stream may. Leaving the context hangs up.

        `sending` is called once the transport has started up, so that this is not timed.
        """
        ...
