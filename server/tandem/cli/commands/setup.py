"""`tandem setup`: prints an editor's config."""

import sys
from importlib.resources import files

_CONFIGS = {"neovim": "neovim.lua", "helix": "helix.toml", "emacs": "emacs.el"}


def setup(editor: str) -> int:
    config = files("tandem.cli") / "configs" / _CONFIGS[editor]
    sys.stdout.write(config.read_text(encoding="utf-8"))
    return 0
