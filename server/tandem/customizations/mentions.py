"""`@path` in Markdown."""

import re
from collections.abc import Iterator

_CODE_OR_MENTION = re.compile(
    r"""
      ^[ \t]* (?P<fence>`{3,}+|~{3,}+) [^`\n]*+ \n (?s:.*?) (?: ^[ \t]*(?P=fence) | \Z )
    | (?<!`) (?P<ticks>`{1,2}+) (?!`) [^\n]*? (?P=ticks)
    | <!-- (?s:.*?) (?: --> | \Z )
    | (?<![^\s(\[*]) @ (?P<path> (?: \\[ ] | [^\s`\0] )+ )
    """,
    re.VERBOSE | re.MULTILINE,
)


def mentions(text: str) -> Iterator[str]:
    """What may be a path, outside code and comments. Most of `@alice` and `@types/node` is none."""
    for found in _CODE_OR_MENTION.finditer(text):
        written = re.split(r"#|\]\(", found["path"] or "")[0]
        if name := written.replace("\\ ", " ").rstrip(".,;:!?)]*'\""):
            yield name
