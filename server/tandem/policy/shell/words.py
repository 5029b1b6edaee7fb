"""Removes a word's quoting as bash does, and marks what bash would expand."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from .part_types import UNKNOWN, Word
from .syntax import text_of

_OTHER_HOME = re.compile(r"~[^/]")
_C_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_C_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_GROUPS = {"command_name", "concatenation", "variable_assignment", "translated_string"}
_BARE = {"word", "number", "variable_name", "test_operator", "extglob_pattern", "regex"}

_Piece = tuple[str, bool]
"""Some text, and whether it was quoted."""


def words_of(nodes: Sequence[Node]) -> list[Word]:
    """Nodes that touch make one word, however the parser grouped them."""
    groups: list[list[Node]] = []
    for node in nodes:
        if groups and groups[-1][-1].end_byte == node.start_byte:
            groups[-1].append(node)
        else:
            groups.append([node])
    return [_word(group) for group in groups]


def _word(nodes: Sequence[Node]) -> Word:
    source = "".join(map(text_of, nodes))
    pieces = [piece for node in nodes for piece in _pieces(node)]
    text = "".join(part for part, _ in pieces)
    bare = "".join("_" * len(part) if quoted else part for part, quoted in pieces)
    if _OTHER_HOME.match(bare) or ("$" in bare and source != "$"):
        return Word(UNKNOWN, source, computed=True)
    braces = _span(bare, "{}")
    if "," in bare[braces] or ".." in bare[braces]:
        return Word(text[: braces.start] + UNKNOWN, source, computed=True)
    computed = UNKNOWN in text
    brackets = _span(bare, "[]")
    wild = [at for at, character in enumerate(bare) if character in "*?"]
    wild += [brackets.start, brackets.stop - 1] if bare[brackets] else []
    if wild:
        text = text[: min(wild)] + UNKNOWN + text[max(wild) + 1 :]
    return Word(text, source, computed)


def _span(text: str, pair: str) -> slice:
    """From the first opening bracket to the last closing one."""
    return slice(text.find(pair[0]), text.rfind(pair[1]) + 1) if pair[0] in text else slice(0, 0)


def _pieces(node: Node) -> Iterator[_Piece]:
    text = text_of(node)
    if node.type in _GROUPS:
        for child in node.children:
            yield from _pieces(child)
    elif node.type == "raw_string":
        yield text[1:-1], True
    elif node.type == "ansi_c_string":
        yield _C_ESCAPE.sub(_c_character, text[2:-1]).partition(UNKNOWN)[0], True
        if UNKNOWN in _C_ESCAPE.sub(_c_character, text):
            yield UNKNOWN, True
    elif node.type == "string":
        yield _double_quoted(node), True
    elif node.child_count == 0 and (node.type in _BARE or not node.is_named):
        for escaped, plain in re.findall(r"\\(.)|(.[^\\]*)", text, re.DOTALL):
            yield (escaped.strip("\n"), True) if escaped else (plain, False)
    else:
        yield UNKNOWN, True


def _c_character(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567" or len(code) > 1:
        number = int(code[1:], 16) if code[0] == "x" else int(code, 8)
        return chr(number) if number < 128 else UNKNOWN
    return _C_LETTERS.get(code, UNKNOWN)


def _double_quoted(node: Node) -> str:
    data, start, text = node.text or b"", 1, ""
    for child in node.named_children:
        if child.type != "string_content":
            # The parser counts the blanks before an expansion as part of it.
            blanks = len(child.text or b"") - len((child.text or b"").lstrip())
            text += (
                data[start : child.start_byte - node.start_byte + blanks].decode(errors="replace")
                + UNKNOWN
            )
            start = child.end_byte - node.start_byte
    text += data[start:-1].decode(errors="replace")
    return re.sub(r'\\(?:\n|([$`"\\]))|(\$[\w{\[(@*#?$!-].*)', _in_quotes, text, flags=re.DOTALL)


def _in_quotes(match: re.Match[str]) -> str:
    return UNKNOWN if match[2] else match[1] or ""
