"""Cuts here-documents out of a script, since the parser misreads much of what surrounds them.

`<<END` becomes `< END` and the body goes, so what is left is a line with an ordinary redirect.
"""

import re

from tree_sitter import Node

from tandem.frozen import Frozen

from .syntax import is_faithful, is_scanned, parse

MOST_HEREDOCS = 50

_OPENING = re.compile(
    rb"""(?<!<)(?P<operator><<-?)[ \t]*
    (?:(?P<bare>[\w.-]+)|\\(?P<escaped>[\w.-]+)|'(?P<single>[^'\n]+)'|"(?P<double>[\w. -]+)")
    (?=[ \t\n;&|<>)])""",
    re.VERBOSE,
)
_JOINED_LINE = re.compile(rb"((?:\\.?|[^\\\n]+)*+)(?:\n|\Z)", re.DOTALL)
_LINE = re.compile(rb"([^\n]*)(?:\n|\Z)")
_ENCLOSURES = {
    "command_substitution",
    "process_substitution",
    "ansi_c_string",
    "array",
    "raw_string",
    "string",
    "test_command",
}


class Heredoc(Frozen):
    text: str
    expands: bool
    newline: int
    """The offset of the line end that its body followed."""


class Parsed(Frozen):
    root: Node
    heredocs: dict[int, Heredoc]
    """By the offset of their operator."""
    faithful: bool


def parse_script(script: str) -> Parsed:
    data, position = script.encode(errors="surrogatepass"), 0
    heredocs: dict[int, Heredoc] = {}
    for _ in range(MOST_HEREDOCS):
        opening = _OPENING.search(data, position)
        if not opening:
            break
        at, position = opening.start(), opening.end("operator")
        if cut := _cut(opening, data):
            shorter, heredoc = cut
            if _opens_body(parse(shorter), at, heredoc):
                data, heredocs[at] = shorter, heredoc
    root = parse(data)
    confirmed = all(_opens_body(root, at, heredoc) for at, heredoc in heredocs.items())
    return Parsed(root, heredocs, confirmed and is_faithful(root, data))


def _cut(opening: re.Match[bytes], data: bytes) -> tuple[bytes, Heredoc] | None:
    operator, expands = opening["operator"], bool(opening["bare"])
    delimiter = opening["bare"] or opening["escaped"] or opening["single"] or opening["double"]
    lines = _JOINED_LINE.finditer(data, opening.end())
    rest = next(lines)
    if b"#" in rest[1] and b"\n" in rest[1]:
        return None  # a backslash does not continue a comment
    body = bytearray()
    for match in lines if expands else _LINE.finditer(data, rest.end()):
        line = re.sub(rb"(\\\\)|\\\n", rb"\1", match[1])
        line = line.lstrip(b"\t") if operator == b"<<-" else line
        if line == delimiter:
            header = b"<".ljust(len(operator)) + data[opening.end("operator") : rest.end()]
            heredoc = Heredoc(body.decode(errors="replace"), expands, rest.end() - 1)
            return data[: opening.start()] + header + data[match.end() :], heredoc
        if line.startswith(delimiter) and b")" in line and b"(" in data[: opening.start()]:
            return None  # inside `$(…)`, bash ends the body here
        body += line + b"\n"
    return None


def _opens_body(root: Node, at: int, heredoc: Heredoc) -> bool:
    """Whether the operator is not quoted text, and the line really ends where it seems to."""
    operator = root.descendant_for_byte_range(at, at + 1)
    redirect = operator.parent if operator and operator.type == "<" else None
    if not redirect or redirect.type != "file_redirect":
        return False
    around = _enclosures(operator)
    line_end = root.descendant_for_byte_range(heredoc.newline, heredoc.newline + 1)
    return not any(map(is_scanned, around)) and around == _enclosures(line_end)


def _enclosures(node: Node | None) -> list[Node]:
    found: list[Node] = []
    while node:
        if node.type in _ENCLOSURES or is_scanned(node):
            found.append(node)
        node = node.parent
    return found
