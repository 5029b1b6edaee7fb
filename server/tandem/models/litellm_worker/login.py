"""litellm's device log-ins. They talk to the user, so they run in the command's own process."""

from importlib import import_module

from tandem.errors import Refused

from .environment import prepare_for_litellm


def log_in(provider: str) -> None:
    """Call this outside any event loop, or litellm refuses. It stores the token itself."""
    prepare_for_litellm()
    authenticator = import_module(f"litellm.llms.{provider}.authenticator").Authenticator
    try:
        authenticator().get_access_token()
    except Exception as error:
        raise Refused(f"The log-in to {provider} failed: {error}") from error
