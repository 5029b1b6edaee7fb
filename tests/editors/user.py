"""A home folder, a project, and a PATH with only the programs that a test asks for."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from kit.needs import missing


class User:
    def __init__(self, base, model_url):
        self.home, self.project, self._bin = base / "home", base / "project", base / "bin"
        for folder in (self.home, self.project / ".git", self._bin):
            folder.mkdir(parents=True)
        self.environment = {
            "HOME": str(self.home),
            "PATH": f"{self._bin}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "OPENAI_API_KEY": "scripted",
        }
        self.install("tandem")
        self.configure(
            ".config/tandem/config.toml",
            f'model = "openai/gpt-4o"\napi_base = "{model_url}/v1"\n',
        )

    def install(self, name):
        """One of the programs that were installed with Tandem's development tools."""
        program = Path(sys.executable).with_name(name)
        (self._bin / name).symlink_to(program if program.exists() else missing(name))

    def configure(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(text)

    def printed_config(self, editor):
        command = [self._bin / "tandem", "setup", editor]
        return subprocess.check_output(command, env=self.environment, encoding="utf-8")

    def write(self, name, text):
        (self.project / name).write_bytes(text.encode())

    def read(self, name):
        """None if there is no such file."""
        with suppress(FileNotFoundError):  # Helix moves a file away while it saves
            return (self.project / name).read_bytes().decode()
        return None
