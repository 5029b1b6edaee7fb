"""Skills and commands. Both are prompts with a name; a skill also has a folder of files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from tandem.frozen import Frozen
from tandem.wording import single_spaced

from .files import Reader, Unusable, names_in
from .front_matter import Document
from .locations import Locations
from .named_files import NamedFiles, ignored_fields
from .template import Part, Template

_FIELDS = (
    *("description", "when_to_use", "argument-hint", "arguments", "name"),
    *("disable-model-invocation", "user-invocable"),
    *("license", "compatibility", "metadata", "version", "author", "tags"),  # only describe
)


class Prompt(Frozen):
    name: str
    alias: str
    """The `name` in its front matter, which may differ from its file's or folder's."""
    path: Path
    description: str
    argument_hint: str
    template: Template
    for_user: bool
    for_model: bool
    remarks: tuple[str, ...]

    def filled(self, arguments: str, root: Path, chat: str) -> list[Part]:
        variables = {
            "CLAUDE_SKILL_DIR": str(self.path.parent),
            "CLAUDE_PROJECT_DIR": str(root),
            "CLAUDE_SESSION_ID": chat,
        }
        parts = self.template.filled(arguments, variables)
        if self.path.name == "SKILL.md":
            parts.append(Part("text", f"\n\n[This skill's files are in {self.path.parent}]"))
        return parts

    def as_text(self, arguments: str, root: Path, chat: str) -> str:
        """For where no call can be made first: its commands are left for the model to run."""
        return "".join(
            part.text if part.kind == "text" else f"[run `{part.text}` for this]"
            for part in self.filled(arguments, root, chat)
        )


def read_skills(places: Locations, project: Reader, user: Reader) -> NamedFiles[Prompt]:
    skills = NamedFiles[Prompt]("skill", places.root)
    for folders, reader in (places.in_project("skills"), project), (places.of_user("skills"), user):
        for folder in folders:
            skills.add(folder, _skill_files(folder), reader, _skill)
    return skills


def read_commands(places: Locations, project: Reader, user: Reader) -> NamedFiles[Prompt]:
    commands = NamedFiles[Prompt]("command", places.root)
    owners = (places.in_project("commands"), project), (places.of_user("commands"), user)
    for folders, reader in owners:
        for folder in folders:
            commands.add(folder, reader.markdown_files(folder), reader, partial(_command, folder))
    folder = places.codex / "prompts"
    commands.add(folder, user.markdown_files(folder), user, _codex_prompt)
    return commands


def user_skill_folders(places: Locations) -> list[Path]:
    """The model may read these, and commands see them, although they are outside the project."""
    found: list[Path] = []
    for folder in places.of_user("skills"):
        with suppress(Unusable):  # `read_skills` reports it
            found += [file.parent for file in _skill_files(folder) if os.path.isfile(file)]
    return found


def _skill_files(folder: Path) -> Iterator[Path]:
    """A skill whose folder is a broken link is listed too, so that it is reported."""
    for name in names_in(folder):
        file = folder / name / "SKILL.md"
        if os.path.lexists(file) or not os.path.exists(file.parent):
            yield file


def _skill(file: Path, document: Document) -> Prompt:
    return _prompt(file.parent.name, file, document)


def _command(folder: Path, file: Path, document: Document) -> Prompt:
    return _prompt(":".join(file.relative_to(folder).with_suffix("").parts), file, document)


def _codex_prompt(file: Path, document: Document) -> Prompt:
    return _prompt(f"prompts:{file.stem}", file, document, codex=True)


def _prompt(name: str, file: Path, document: Document, *, codex: bool = False) -> Prompt:
    body = document.body
    description = f"{document.text('description')} {document.text('when_to_use')}".strip()
    remarks = ignored_fields(document, _FIELDS)
    numbers = set(re.findall(r"(?<!\\)\$(\d)(?![\w.,]\d|\w)", body))
    if "1" in numbers and "0" not in numbers and not codex and document.text("argument-hint"):
        remarks += ("it uses $1 but not $0. As in Claude Code, the first argument is $0",)
    return Prompt(
        name,
        document.word("name"),
        file,
        description or single_spaced(body.partition("\n")[0].lstrip("# "))[:400],
        document.text("argument-hint"),
        Template(body, _argument_names(document), codex),
        for_user=document.flag("user-invocable", default=True),
        for_model=not document.flag("disable-model-invocation", default=False),
        remarks=remarks,
    )


def _argument_names(document: Document) -> list[str]:
    """Some files give each argument a table, with a `name`."""
    named = re.findall(r"^\s*-\s+name:\s*['\"]?(\w+)", document.fields.get("arguments", ""), re.M)
    return named or document.items("arguments") or []
