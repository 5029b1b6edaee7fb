"""The fields at the top of a Markdown file.

They are meant to be YAML, but much of what people write is not: `description: Use when: …`,
`argument-hint: [a] [b]`. So each field is read alone, and a plain value is taken as written.
"""

import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import cast

from tandem.frozen import Frozen
from tandem.wording import single_spaced

from .files import Unusable

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"""["']?([\w.$][\w.$-]*)["']?[ \t]*:(?!//)(.*)""")
_COMMENT = re.compile(r"(?:^|\s)#.*")
# Commas and spaces separate, except within `Bash(git add *)` and `*.{ts,tsx}`.
_ITEM = re.compile(r"(?:\([^()]*\)|\{[^{}]*\}|[^\s,])+")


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
