"""The Markdown files of skills, commands and agents: their names, front matter and `@path`s.

Front matter is meant to be YAML, but much of what people write is not: `description: Use when: …`,
`argument-hint: [a] [b]`. So each field is read alone, and a plain value is taken as written.
"""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Generic, Protocol, TypeVar, cast

from tandem.frozen import Frozen
from tandem.wording import single_spaced

from .files import Finding, Reader, Unusable, short_name

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"""["']?([\w.$][\w.$-]*)["']?[ \t]*:(?!//)(.*)""")
_COMMENT = re.compile(r"(?:^|\s)#.*")
# Commas and spaces separate, except within `Bash(git add *)` and `*.{ts,tsx}`.
_ITEM = re.compile(r"(?:\([^()]*\)|\{[^{}]*\}|[^\s,])+")

_CODE_OR_MENTION = re.compile(
    r"""
      ^[ \t]* (?P<fence>`{3,}+|~{3,}+) [^`\n]*+ \n (?s:.*?) (?: ^[ \t]*(?P=fence) | \Z )
    | (?<!`) (?P<ticks>`{1,2}+) (?!`) [^\n]*? (?P=ticks)
    | <!-- (?s:.*?) (?: --> | \Z )
    | (?<![^\s(\[*]) @ (?P<path> (?: \\[ ] | [^\s`\0] )+ )
    """,
    re.VERBOSE | re.MULTILINE,
)


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def path(self) -> Path: ...

    @property
    def remarks(self) -> tuple[str, ...]:
        """What of the file is not in force."""
        ...


T = TypeVar("T", bound=Named)


class NotOne(Unusable):
    """The file is something else, such as a README among the agents."""


class Document(Frozen):
    body: str
    fields: Mapping[str, str]
    """Each as it is written after its colon."""
    lines: Mapping[str, int]

    def text(self, key: str) -> str:
        written = self.fields.get(key, "").strip()
        if written.startswith(("'", '"', "|", ">")):
            value = _yaml(self.fields[key])
            written = value if isinstance(value, str) else written
        return single_spaced(written)

    def word(self, key: str) -> str:
        return _COMMENT.sub("", self.text(key)).strip()

    def flag(self, key: str, *, default: bool) -> bool:
        word = self.word(key).lower()
        if word not in ("", "true", "yes", "on", "1", "false", "no", "off", "0"):
            raise Unusable(f"line {self.lines[key]}: {key} should be true or false")
        return word in ("true", "yes", "on", "1") if word else default

    def items(self, key: str) -> list[str] | None:
        """A YAML list, or words between commas or spaces. None if the field is absent or blank."""
        written = _COMMENT.sub("", self.fields.get(key, "")).strip()
        if not written:
            return None
        value = _yaml(self.fields[key]) if written.startswith(tuple("[-'\"|>")) else written
        if isinstance(value, str):
            return [item.strip("'\"") for item in _ITEM.findall(value)]
        if isinstance(value, list) and all(isinstance(v, str) for v in cast(list[object], value)):
            return cast(list[str], value)
        if re.fullmatch(r"(-[ \t].*\s*)+", written):  # such as `- **/*.ts`, which YAML refuses
            return [line.strip()[1:].strip().strip("'\"") for line in written.splitlines() if line]
        raise Unusable(f"line {self.lines[key]}: {key} should be a list of names")

    def others(self, known: Iterable[str]) -> list[str]:
        return sorted(set(self.fields) - set(known))


class NamedFiles(Generic[T]):
    """The first file to take a name keeps it."""

    def __init__(self, kind: str, root: Path) -> None:
        self._kind, self._root = kind, root
        self.by_name: dict[str, T] = {}
        self.findings: list[Finding] = []

    def add(
        self,
        folder: Path,
        files: Iterable[Path],
        reader: Reader,
        make: Callable[[Path, Document], T],
    ) -> None:
        try:
            for file in files:
                try:
                    self._keep(make(file, parse(reader.text(file))))
                except Unusable as error:
                    status = "unused" if isinstance(error, NotOne) else "problem"
                    self.findings.append(Finding(status, file, f"not loaded: {error}"))
        except Unusable as error:
            self.findings.append(Finding("problem", folder, f"not loaded in full: {error}"))

    def _keep(self, item: T) -> None:
        first = self.by_name.setdefault(item.name, item)
        if first is item:
            self.findings.append(Finding("used", item.path, f"{self._kind} {item.name}"))
            self.findings += [Finding("unused", item.path, remark) for remark in item.remarks]
        elif first.path.resolve() != item.path.resolve():
            why = f"hidden by {short_name(first.path, self._root)}, which has the same name"
            self.findings.append(Finding("unused", item.path, why))


def ignored_fields(document: Document, known: Iterable[str]) -> tuple[str, ...]:
    others = document.others(known)
    return (f"front matter that Tandem does not act on: {', '.join(others)}",) if others else ()


def parse(text: str) -> Document:
    """Raises `Unusable`, naming the line."""
    opening = _OPENING.match(text)
    if not opening:
        return Document(text.strip(), {}, {})
    first_line = opening[0].count("\n")
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise Unusable(f"line {first_line}: the front matter has no closing `---`")
    fields: dict[str, str] = {}
    lines: dict[str, int] = {}
    key, in_example = "", False
    head = textwrap.dedent(text[opening.end() : closing.start()])
    for number, line in enumerate(head.split("\n"), first_line + 1):
        if (field := _KEY.match(line)) and not in_example:
            key = field[1]
            fields[key], lines[key] = field[2], number
        elif key and not line.startswith("#"):
            fields[key] += f"\n{line}"
        elif line.strip() and not line.startswith("#"):
            raise Unusable(f"line {number}: a line of front matter should be `key: value`")
        # Agents' descriptions often hold examples with unindented lines such as `user: …`.
        if "example>" in line:
            in_example = line.rfind("<example>") > line.rfind("</example>") and (
                "</example>" in head.split("\n", number - first_line)[-1]
            )
    return Document(text[closing.end() :].strip(), fields, lines)


def _yaml(written: str) -> object:
    """Strings, lists and tables only. None if it is not YAML."""
    import yaml

    try:
        return yaml.load(f"value: {written}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError):
        return None


def mentions(text: str) -> Iterator[str]:
    """What may be a path, outside code and comments. Most of `@alice` and `@types/node` is none."""
    for found in _CODE_OR_MENTION.finditer(text):
        written = re.split(r"#|\]\(", found["path"] or "")[0]
        if name := written.replace("\\ ", " ").rstrip(".,;:!?)]*'\""):
            yield name
