"""`tandem setup`: prints an editor's config."""

import json
import os
import sys
from importlib.resources import files
from shutil import which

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
