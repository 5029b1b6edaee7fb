"""Parses with tree-sitter, and notices where bash would read the same text differently.

The grammar was made for highlighting, so it is lenient: it skips odd white space, joins lines that
bash keeps apart, and overlooks substitutions in some places. A tree is trusted only if it
accounts for every byte.
"""

import re
from collections.abc import Iterator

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


def parse(data: bytes) -> Node:
    return Parser(_BASH).parse(data).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def is_scanned(node: Node) -> bool:
    """Whether the parser's view of this node's inside is ignored, and its text searched instead."""
    return node.type in ("expansion", "arithmetic_expansion") or (
        node.type in ("command_substitution", "compound_statement")
        and text_of(node).lstrip().startswith(("`", "$`", "((", "$(("))
    )


def is_faithful(root: Node, data: bytes) -> bool:
    """Whether bash would split `data` just as the tree does."""
    margins = data[: root.start_byte] + data[root.end_byte :]
    if root.has_error or margins.strip(b" \t\n") or data.decode(errors="ignore").encode() != data:
        return False
    return all(_is_sound(node, data) for node in _nodes(root))


def _nodes(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        if node.type == "c_style_for_statement":
            waiting += node.children_by_field_name("body")
        elif not is_scanned(node):
            waiting += [child for child in node.children if child.type != "string_content"]


def _is_sound(node: Node, data: bytes) -> bool:
    if is_scanned(node):
        return _ends_where_bash_would(node)
    if node.type == "heredoc_redirect":
        return False  # those that are understood have been cut out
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
