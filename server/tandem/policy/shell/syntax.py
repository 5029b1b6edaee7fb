"""Parses with tree-sitter, and notices where bash would read the same text differently.

The grammar was made for highlighting, so it is lenient: it skips odd white space, joins lines that
bash keeps apart, and overlooks substitutions in some places. A tree is trusted only if it
accounts for every byte.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())

_BLANKS = re.compile(rb"(?:[ \t]+\\\n|\\\n(?=[ \t])|[ \t])*")
_BLANKS_AND_LINES = re.compile(rb"(?:[ \t\n]\\\n|\\\n(?=[ \t])|[ \t\n])*")
_ON_ONE_LINE = {
    "command",
    "declaration_command",
    "file_redirect",
    "herestring_redirect",
    "negated_command",
    "redirected_statement",
    "unset_command",
    "variable_assignments",
}
_UNBROKEN = {"command_name", "concatenation", "simple_expansion", "variable_assignment"}
_LEAVES = {
    "ansi_c_string": re.compile(r"\$'(?:\\.|[^\\'])*'", re.DOTALL),
    "raw_string": re.compile(r"'[^']*'"),
    "comment": re.compile(r"#.*"),
    "regex": re.compile(r"(?:\\.|\$(?![({\[])|[^\\\s'\"`$;&<>])*"),
    "file_descriptor": re.compile(r"[0-9]+"),
    "special_variable_name": re.compile(r"."),
}
_PLAIN_LEAF = re.compile(r"(?:\\.|\$(?![({\[])|[^\\ \t\n'\"`$;&|<>()])*")
_QUOTED_TEXT = re.compile(rb'(?:\\.|\$(?![({\[]|\\\n)|[^\\"`$])*', re.DOTALL)
_UNREADABLE = re.compile(r"[\0\ud800-\udfff]")
_DELIMITER = re.compile(r"""([\w.-]+)|\\([\w.-]+)|'([\w. -]+)'|"([\w. -]+)\"""")


def parse(script: str) -> Node:
    return Parser(_BASH).parse(script.encode(errors="replace")).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def is_scanned(node: Node) -> bool:
    """Whether the parser's view of this node's inside is ignored, and its text searched instead."""
    return node.type in ("expansion", "arithmetic_expansion") or (
        node.type in ("command_substitution", "compound_statement")
        and text_of(node).lstrip().startswith(("`", "$`", "((", "$(("))
    )


def is_faithful(root: Node, script: str) -> bool:
    """Whether bash would split `script` just as the tree does."""
    data = script.encode(errors="replace")
    margins = data[: root.start_byte], data[root.end_byte :]
    if root.has_error or _UNREADABLE.search(script) or any(m.strip(b" \t\n") for m in margins):
        return False
    return all(_is_sound(node, data) for node in _nodes(root))


def _nodes(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        if not is_scanned(node):
            waiting += [
                child
                for child in node.children
                if not child.type.startswith(("heredoc_body", "heredoc_start", "heredoc_end"))
                and child.type != "string_content"
            ]


def _is_sound(node: Node, data: bytes) -> bool:
    if is_scanned(node):
        return _ends_where_bash_would(node)
    if node.type == "heredoc_redirect":
        return heredoc_text(node, data) is not None
    if node.type == "string":
        return _is_sound_string(node, data)
    if node.type == "comment" and not re.search(
        rb"(?:^|(?<!\\)[ \t\n;&|(])\Z", data[max(node.start_byte - 2, 0) : node.start_byte]
    ):
        return False
    if node.child_count == 0:
        if node.type == "program":
            return not data.strip(b" \t\n")
        if not node.is_named:
            return node.type != "``"
        return bool(_LEAVES.get(node.type, _PLAIN_LEAF).fullmatch(text_of(node)))
    edges = [node.start_byte, *(at for c in node.children for at in c.byte_range), node.end_byte]
    gaps = [data[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    if node.type in _UNBROKEN:
        return not any(gaps)
    allowed = _BLANKS if node.type in _ON_ONE_LINE else _BLANKS_AND_LINES
    return all(map(allowed.fullmatch, gaps))


def _is_sound_string(node: Node, data: bytes) -> bool:
    inner = [child for child in node.named_children if child.type != "string_content"]
    edges = [node.start_byte + 1, *(at for c in inner for at in c.byte_range), node.end_byte - 1]
    return data[node.start_byte] == data[node.end_byte - 1] == ord('"') and all(
        _QUOTED_TEXT.fullmatch(data[start:end])
        for start, end in zip(edges[::2], edges[1::2], strict=True)
    )


def _ends_where_bash_would(node: Node) -> bool:
    text = text_of(node).lstrip()
    if text.startswith(("`", "$`")):
        # The parser takes `a` `b` for one substitution, which is harmless with only blanks between.
        return bool(re.fullmatch(r"\$?(?:`(?:\\.|[^\\`])*`[ \t]*)+", text, re.DOTALL))
    if node.type == "expansion":
        quoted = r"""'[^'"`$\\{}]*'|"(?:\$\w|[^'"`$\\{}])*\""""
        rest = re.sub(rf"\\.|{quoted}", "", text[2:-1])
        return not re.search(r"""['"\\\n]|[<>]\(""", rest) and _is_balanced(rest, "{}")
    if text.startswith("$["):
        return _is_balanced(text[2:-1], "[]")
    return text.endswith("))") and _is_balanced(text.lstrip("$")[2:-2], "()")


def _is_balanced(text: str, pair: str) -> bool:
    depth = 0
    for character in text:
        depth += (character == pair[0]) - (character == pair[1])
        if depth < 0:
            return False
    return depth == 0


def heredoc_text(redirect: Node, data: bytes) -> tuple[str, bool] | None:
    """A here-document's body and whether it is expanded; None if bash would end it elsewhere."""
    header = [c for c in redirect.children if c.type not in ("heredoc_body", "heredoc_end")]
    start = next((child for child in header if child.type == "heredoc_start"), None)
    delimiter = start and _DELIMITER.fullmatch(text_of(start))
    if not start or not delimiter:
        return None
    gaps = [data[a.end_byte : b.start_byte] for a, b in pairwise(header)]
    opening = data[start.start_byte : header[-1].end_byte].replace(b" \\\n", b"")
    line_end, _, rest = data[header[-1].end_byte : redirect.end_byte].partition(b"\n")
    if b"\n" in opening or line_end.strip(b" \t") or not all(map(_BLANKS.fullmatch, gaps)):
        return None
    expands, end = bool(delimiter[1]), next(filter(None, delimiter.groups()))
    body = rest.decode(errors="replace")
    if expands:
        body = re.sub(r"(\\\\)|\\\n", r"\1", body)
    lines = body.split("\n")
    if any(child.type == "<<-" for child in header):
        lines = [line.lstrip("\t") for line in lines]
    after = data[redirect.end_byte : redirect.end_byte + 1]
    if lines[-1] != end or any(_may_end(line, end) for line in lines[:-1]) or after.strip(b"\n"):
        return None
    return "\n".join(lines[:-1]), expands


def _may_end(line: str, delimiter: str) -> bool:
    """Inside `$(…)`, bash also ends a here-document at its delimiter and a bracket."""
    return line == delimiter or (line.startswith(delimiter) and ")" in line)
