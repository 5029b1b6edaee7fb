"""What a project and its user have written down for agents: instructions and skills."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tandem.wording import single_spaced
from tandem.workspace.disk.files import read_state
from tandem.workspace.text.file_text import FileText
from tandem_tools.contract import clip

INSTRUCTION_BYTES = 32_000
MOST_SKILLS = 100

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)

MayRead = Callable[[Path], bool]


@dataclass(frozen=True)
class SkillFile:
    description: str
    body: str


def instructions(root: Path, may_read: MayRead) -> tuple[str, str] | None:
    """The name and text of the project's instructions."""
    for name in ("AGENTS.md", "CLAUDE.md"):
        if (text := _read(root / name, may_read)) is not None:
            return name, clip(text.strip(), INSTRUCTION_BYTES)
    return None


def skills(root: Path, config: Path, may_read: MayRead) -> dict[str, SkillFile]:
    """By name. A project's skill hides the user's of the same name."""
    found = {
        **dict(_skills_in(config / "skills", lambda _: True)),
        **dict(_skills_in(root / ".agents" / "skills", may_read)),
    }
    return dict(sorted(found.items())[:MOST_SKILLS])


def _skills_in(folder: Path, may_read: MayRead) -> Iterator[tuple[str, SkillFile]]:
    for file in folder.glob("*/SKILL.md"):
        if (text := _read(file, may_read)) is not None:
            head = _FRONT_MATTER.match(text)
            body = text[head.end() :].strip() if head else text.strip()
            description = _description(head[1]) if head else body.partition("\n")[0]
            summary = single_spaced(description)[:400]
            yield file.parent.name, SkillFile(summary, f"{body}\n\n[From {file.parent}]")


def _description(front_matter: str) -> str:
    import yaml

    try:
        fields: Any = yaml.load(front_matter, yaml.BaseLoader)
        description = fields["description"]
    except (yaml.YAMLError, KeyError, TypeError):
        # People write `description: Use when: …`, which is no YAML.
        line = re.search(r"^description:(.*)", front_matter, re.MULTILINE)
        description = line and line[1]
    return description if isinstance(description, str) else ""


def _read(path: Path, may_read: MayRead) -> str | None:
    """A cloned project could link these names to a secret, so the link's target is checked."""
    target = Path(os.path.realpath(path))
    try:
        state = read_state(target) if may_read(target) else None
    except OSError:
        return None
    return state and FileText.decode(state.data, target).plain
