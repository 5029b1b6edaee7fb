"""The tasks: one TOML file for each language, in `tasks/`."""

import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    files: dict[str, str]
    solution: list[list[str]]
    """Edits that pass the test, each as path, old text and new text. No model sees them."""
    test: str
    test_file: str
    command: str
    held_out: bool = False
    """Never read a model's work on such a task to change Tandem."""

    def lay_out(self, folder):
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        who = ["-c", "user.name=eval", "-c", "user.email=eval@example.invalid"]
        commit = [*who, "commit", "--no-gpg-sign", "--no-verify", "-m", "Start"]
        for words in (["init"], ["add", "."], commit):
            subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)


def all_tasks():
    tasks = []
    for path in sorted(Path(__file__).with_name("tasks").glob("*.toml")):
        language = tomllib.loads(path.read_text())
        shared = {key: language[key] for key in ("test_file", "command")}
        for name, fields in language["tasks"].items():
            test = f"{language.get('test_header', '')}\n{fields.pop('test')}"
            tasks.append(Task(f"{path.stem}/{name}", test=test, **shared, **fields))
    return tasks
