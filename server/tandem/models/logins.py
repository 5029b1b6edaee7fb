"""The providers that take a device log-in in place of a key, and where litellm keeps each token."""

import os
from collections.abc import Mapping
from pathlib import Path

from tandem.frozen import Frozen


class Login(Frozen):
    provider: str
    folder_variable: str
    file_variable: str
    usual_file: str

    def token_file(self, environ: Mapping[str, str]) -> Path:
        usual_folder = os.path.expanduser(f"~/.config/litellm/{self.provider}")
        folder = environ.get(self.folder_variable, usual_folder)
        return Path(folder, environ.get(self.file_variable, self.usual_file))


LOGINS = {
    login.provider: login
    for login in (
        Login(
            "github_copilot",
            "GITHUB_COPILOT_TOKEN_DIR",
            "GITHUB_COPILOT_ACCESS_TOKEN_FILE",
            "access-token",
        ),
        Login("chatgpt", "CHATGPT_TOKEN_DIR", "CHATGPT_AUTH_FILE", "auth.json"),
    )
}
