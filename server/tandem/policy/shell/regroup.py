"""Regroups the parser's nodes where its grouping differs from bash's."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from .syntax import text_of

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
    touches = node.end_byte == redirect.start_byte and text_of(redirect).startswith(("<", ">"))
    return touches and bool(re.fullmatch(r"[0-9]+|\{[a-z_]\w*\}", text_of(node)))


def tokens_of(command: Node) -> Iterator[Node]:
    """A command's children, with the expressions of `[ … ]` flattened."""
    for child in command.children:
        if child.type.endswith("_expression") and child.type != "brace_expression":
            yield from tokens_of(child)
        else:
            yield child
