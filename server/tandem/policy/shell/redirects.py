"""Takes apart redirect nodes, into which the parser also puts things that merely follow them."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from .syntax import heredoc_text, text_of
from .words import words_of

REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}


def split_redirect(redirect: Node) -> tuple[str, list[Node], list[Node]]:
    """Its operator, the nodes of its target, and the command's arguments that follow it."""
    operator = next((child.type for child in redirect.children if not child.is_named), "")
    nodes = [child for child in redirect.named_children if child.type != "file_descriptor"]
    count = 0 if operator.endswith("-") else 1
    while 0 < count < len(nodes) and nodes[count - 1].end_byte == nodes[count].start_byte:
        count += 1
    return operator, nodes[:count], nodes[count:]


def is_descriptor(node: Node, redirect: Node) -> bool:
    """The parser takes the 0 of `0<file` for an argument."""
    touches = node.end_byte == redirect.start_byte and text_of(redirect)[0] in "<>"
    return touches and bool(re.fullmatch(r"[0-9]+|\{[a-z_]\w*\}", text_of(node)))


def fed_text(redirect: Node, data: bytes) -> str | None:
    if redirect.type == "heredoc_redirect":
        return (heredoc_text(redirect, data) or ("", False))[0]
    if redirect.type == "herestring_redirect":
        return "".join(word.text for word in words_of(split_redirect(redirect)[1]))
    return None


def continuations(redirects: Sequence[Node]) -> list[Node]:
    """The rest of a line like `cat <<END | sort`."""
    return [
        child
        for redirect in redirects
        if redirect.type == "heredoc_redirect"
        for index, child in enumerate(redirect.children)
        if child.type == "pipeline" or redirect.field_name_for_child(index) == "right"
    ]
