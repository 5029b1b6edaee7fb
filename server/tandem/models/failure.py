"""A request that brought no reply."""

from tandem.frozen import Frozen


class Failure(Frozen):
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


# Tandem's own codes.
UNREACHABLE = "unreachable"
NOT_A_REPLY = "not_a_reply"
STALLED = "stalled"


def unreachable(host: str, why: str) -> Failure:
    if "certificate" in why.lower():
        advice = "Add its authority to the system's store, or name it in SSL_CERT_FILE."
        message = f"The certificate of {host} is not trusted: {why}. {advice}"
        return Failure(message, should_retry=False)
    return Failure(f"{host} cannot be reached: {why}", code=UNREACHABLE)
