"""litellm's device log-ins. They talk to the user, so they run in the command's own process."""

import os
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from tandem.errors import Refused

from ..logins import Login
from .environment import prepare_for_litellm


def log_in(login: Login) -> None:
    """Call this outside any event loop, or litellm refuses."""
    prepare_for_litellm()
    token_file = login.token_file(os.environ)
    try:
        token_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # In an empty folder, since litellm would accept the stored token, even a revoked one.
        with TemporaryDirectory(dir=token_file.parent) as folder:
            os.environ[login.folder_variable] = folder
            os.environ[login.file_variable] = token_file.name
            module = import_module(f"litellm.llms.{login.provider}.authenticator")
            module.Authenticator().get_access_token()
            fresh = Path(folder, token_file.name)
            fresh.chmod(0o600)
            fresh.replace(token_file)
    except Exception as error:
        raise Refused(f"The log-in to {login.provider} failed: {error}") from error
