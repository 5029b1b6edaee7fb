"""A request that brought no reply."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Failure:
    message: str
    """In the provider's own words, where it had any."""
    status: int | None = None
    """As in HTTP. None if the connection, the stream or the worker broke."""
    code: str = ""
    retry_after: float | None = None
    should_retry: bool | None = None
    """Where this is known, it overrides what the status suggests."""


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


UNREACHABLE = "unreachable"
"""The code of a failure to connect."""
