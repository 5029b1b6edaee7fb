"""Skills and commands. Both are prompts with a name; a skill also has a folder of files."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from tandem.frozen import Frozen
from tandem.wording import single_spaced

from .files import Locations, Reader, Unusable, names_in
from .markdown import Document, NamedFiles, ignored_fields

_FIELDS = (
    *("description", "when_to_use", "argument-hint", "arguments", "name"),
    *("disable-model-invocation", "user-invocable"),
    *("license", "compatibility", "metadata", "version", "author", "tags"),  # only describe
)

_COMMAND = re.compile(
    r"^[ \t]*```![ \t]*\n(?P<block>(?s:.*?))\n[ \t]*```|(?<!\S)!`(?P<line>[^`\n]+)`", re.MULTILINE
)
_PLACEHOLDER = re.compile(
    r"""
      \$\{ (?P<variable>CLAUDE_\w+) \}
    | (?P<slashes>\\*) \$ (?: (?:ARGUMENTS\[)? (?P<index>\d{1,3}) (?!\w) (?P<close>\]?)
                            | (?P<name>[A-Za-z_]\w*) )
    """,
    re.VERBOSE,
)
_SHELL_SIGN = re.compile(r"""\\.|\$\(|[()'"]""", re.DOTALL)

_INSTALLED = ("node_modules", ".venv", "venv")
"""These are large and hold others' code, so they are not searched for secrets."""


class Part(Frozen):
    kind: Literal["text", "command"]
    """A command's output takes its place."""
    text: str


class Template(Frozen):
    body: str
    names: Sequence[str] = ()
    """For the arguments, in order: `$issue`."""
    codex: bool = False
    """Codex counts from `$1`, where Claude Code counts from `$0`, and takes `NAME=value`."""

    def filled(self, typed: str, variables: Mapping[str, str]) -> list[Part]:
        """Arguments stay text: they add no command, and are quoted within one.

        If the body does not use them all, they follow it.
        """
        arguments = _Arguments(self, typed.strip(), variables)
        parts = [
            Part(part.kind, arguments.fill(part.text, for_shell=part.kind == "command"))
            for part in self._parts()
        ]
        if arguments.unused:
            parts.append(Part("text", f"\n\nARGUMENTS: {typed.strip()}"))
        return parts

    def _parts(self) -> Iterator[Part]:
        done = 0
        for found in _COMMAND.finditer(self.body):
            yield Part("text", self.body[done : found.start()])
            yield Part("command", found["line"] or found["block"])
            done = found.end()
        yield Part("text", self.body[done:])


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


class _Arguments:
    def __init__(self, template: Template, typed: str, variables: Mapping[str, str]) -> None:
        self._template, self._typed, self._variables = template, typed, variables
        self._words = _split(typed)
        self.unused = set(range(len(self._words)))

    def fill(self, text: str, *, for_shell: bool) -> str:
        def replacement(found: re.Match[str]) -> str:
            slashes = found["slashes"] or ""
            if len(slashes) == 1 and (found["index"] or self._is_name(found["name"])):
                return found[0][1:]
            value = self._value(found)
            if value is None:
                return found[0]
            if for_shell:
                one_word = [value] if value else []
                words = self._words if found["name"] == "ARGUMENTS" else one_word
                value = _quoted(text[: found.start()], value, words)
            return slashes + value + ("" if "[" in found[0] else found["close"] or "")

        return _PLACEHOLDER.sub(replacement, text)

    def _is_name(self, name: str) -> bool:
        return name == "ARGUMENTS" or name in self._template.names

    def _value(self, found: re.Match[str]) -> str | None:
        """None if it is no placeholder, or a number with no argument."""
        template, name = self._template, found["name"]
        if found["variable"]:
            return self._variables.get(found["variable"])
        if found["index"]:
            return self._take(int(found["index"]) - template.codex)
        if name == "ARGUMENTS":
            self.unused.clear()
            return self._typed
        if name in template.names:
            return self._take(template.names.index(name)) or ""
        for index, word in enumerate(self._words if template.codex else ()):
            if word.startswith(f"{name}="):
                self.unused.discard(index)
                return word.partition("=")[2]
        return None

    def _take(self, index: int) -> str | None:
        self.unused.discard(index)
        return self._words[index] if 0 <= index < len(self._words) else None


def _split(typed: str) -> list[str]:
    lexer = shlex.shlex(typed, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:  # an apostrophe, as in "don't"
        return typed.split()


def _quoted(before: str, value: str, words: Sequence[str]) -> str:
    """`value` as the shell must be given it after `before`, which may have left a quote open."""
    match _open_quote(before):
        case "'":
            return value.replace("'", "'\\''")
        case '"':
            return re.sub(r'[\\"$`]', r"\\\g<0>", value)
        case _:
            return shlex.join(words)


def _open_quote(line: str) -> str:
    """The innermost quote or bracket that is open at the end of `line`."""
    opened = [""]
    for sign in _SHELL_SIGN.findall(line):
        inside = opened[-1]
        if (inside, sign) in (("'", "'"), ("'", "\\'"), ('"', '"'), ("(", ")")):
            opened.pop()
        elif inside != "'" and (sign == "$(" or (inside != '"' and sign in ("(", "'", '"'))):
            opened.append(sign[-1])
    return opened[-1]


def showable(folder: Path, may_read: Callable[[Path], bool]) -> list[Path]:
    """The folder itself; or, if it holds something that may not be read, all its other parts."""
    real = Path(os.path.realpath(folder))
    if not may_read(real):
        return []
    if folder.name in _INSTALLED:
        return [folder]
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return []
    parts: list[Path] = []
    whole = True
    for entry in entries:
        path = folder / entry.name
        if entry.is_symlink():  # in a whole folder it is only a link, and shows nothing more
            parts += [path] if entry.is_file() and may_read(path.resolve()) else []
            continue
        if entry.is_dir():
            shown = showable(path, may_read) if entry.name != ".git" else []
        else:
            shown = [path] if may_read(real / entry.name) else []
        parts += shown
        whole &= shown == [path]
    return [folder] if whole else parts
