"""`tandem setup` prints an editor's config, and `tandem login` logs in to a provider."""

import json
import os
import sys
from importlib.resources import files
from shutil import which

from tandem.errors import Refused
from tandem.models.litellm_worker.environment import log_in
from tandem.models.providers import LOGINS, key_variables

from .terminal.input import at_terminal
from .terminal.output import say

_CONFIGS = {
    "neovim": "neovim.lua",
    "helix": "helix.toml",
    "emacs": "emacs.el",
    "zed": "zed.json",
    "jetbrains": "jetbrains.json",
}


def setup(editor: str) -> int:
    config = files("tandem.cli") / "configs" / _CONFIGS[editor]
    text = config.read_text(encoding="utf-8")
    # An editor that is started from the desktop often lacks the shell's PATH.
    found = which(sys.argv[0]) or which("tandem")
    program = json.dumps(os.path.abspath(found) if found else "tandem")
    sys.stdout.write(text.replace('"command": "tandem"', f'"command": {program}'))
    return 0


def login(name: str) -> int:
    provider = name.lower().replace("-", "_")
    provider = "github_copilot" if provider == "copilot" else provider
    if provider not in LOGINS:
        variable = next(iter(key_variables(provider)), "NAME_API_KEY")
        say(
            f"tandem: only {' and '.join(LOGINS)} have a log-in. "
            f"Other providers take a key, in a variable such as {variable} or from key_command."
        )
        return 2
    if not at_terminal():
        say("tandem: a log-in needs a terminal, since it shows a code for you to enter.")
        return 2
    try:
        log_in(LOGINS[provider])
    except Refused as error:
        say(f"tandem: {error}")
        return 1
    say(f"You are logged in. `tandem models` lists the models of {provider}.")
    return 0
