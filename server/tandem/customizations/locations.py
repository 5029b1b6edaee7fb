"""Where the files are. In each list, an earlier place hides a later one."""

import os
from pathlib import Path

from tandem.frozen import Frozen


class Locations(Frozen):
    root: Path
    config: Path
    """The folder of Tandem's `config.toml`."""

    @property
    def claude(self) -> Path:
        return _user_folder("CLAUDE_CONFIG_DIR", ".claude")

    @property
    def codex(self) -> Path:
        return _user_folder("CODEX_HOME", ".codex")

    @property
    def user_instructions(self) -> list[Path]:
        codex = [self.codex / "AGENTS.override.md", self.codex / "AGENTS.md"]
        return [self.config / "AGENTS.md", *codex, self.claude / "CLAUDE.md"]

    def in_project(self, name: str) -> list[Path]:
        """The project's folders called `skills`, `commands` or `agents`."""
        return [self.root / folder / name for folder in (".agents", ".claude", ".codex")]

    def of_user(self, name: str) -> list[Path]:
        folders = (self.config, Path.home() / ".agents", self.claude, self.codex)
        return [folder / name for folder in folders]

    @property
    def user_settings(self) -> Path:
        return self.claude / "settings.json"

    @property
    def project_settings(self) -> list[Path]:
        files = [self.root / ".claude" / name for name in ("settings.json", "settings.local.json")]
        # The project may be the home folder.
        return [file for file in files if file != self.user_settings]


def _user_folder(variable: str, name: str) -> Path:
    chosen = os.path.expanduser(os.environ.get(variable, ""))
    return Path(chosen) if os.path.isabs(chosen) else Path.home() / name
