"""Places where bash treats a value as code.

`x='a[$(reboot)]'; echo $((x))` runs `reboot`: arithmetic, subscripts and the builtins that take a
variable's name all expand what they are given once more.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from tree_sitter import Node

from .part_types import UNKNOWN, Command
from .syntax import text_of

_CONSTANT_ARITHMETIC = re.compile(r"\$?\(\([\d\s+*/%()<>=!&|^~?:,-]{0,200}\)\)")
_PLAIN_EXPANSION = re.compile(
    r"\$\{#?(?:\w+(?:\[(?:[@*]|-?\d+)\])?|[@*#?$!-])(?:\}|:?[-+?]|[#%/^,]|(?:: ?-?\d+){1,2}\})"
)
_COMPARES_NUMBERS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_NAMES_VARIABLES = {"declare", "export", "local", "readonly", "typeset"}
_SETS_VARIABLES = {"getopts", "let", "mapfile", "read", "readarray", "unset", "wait"}


def is_local(assignment: str) -> bool:
    """Whether the variable is, by convention, one that neither bash nor programs act on."""
    name = re.match(r"[a-z_][a-z0-9_]*(?=\+?=|$)", assignment)
    return bool(name) and not re.search(r"_proxy$|^npm_|^histchars$", name[0])


def looks_like_code(value: str) -> bool:
    return "$(" in value or "`" in value or value.endswith("$") or f"${UNKNOWN}" in value


def escapes_code(text: str) -> bool:
    return bool(re.search(r"\\[$`]", text))


def runs_a_variable(line: str) -> bool:
    """Prompt expansion, and the variables whose values a shell runs."""
    return bool(re.search(r"@P\}|\b(PS4|BASH_ENV|BASH_ALIASES|BASH_CMDS|BASH_FUNC_\w*)\b", line))


def uses_integer_variable(line: str) -> bool:
    """Bash evaluates whatever is assigned to these."""
    return bool(re.search(r"(?<![$\w{])(OPTIND|S?RANDOM|HISTCMD|SECONDS)\b", line))


def evaluates_values(text: str, *, heredoc: bool) -> bool:
    """For the text of an expansion, of arithmetic or of a here-document."""
    text = _PLAIN_EXPANSION.sub("", _CONSTANT_ARITHMETIC.sub("", text))
    return bool(re.search(r"\$\(\(|\$\[|\$\{", text)) or (not heredoc and text.startswith("(("))


def is_evaluated(node: Node) -> bool:
    if node.type == "for_statement":
        variable = node.child_by_field_name("variable")
        return not (variable and is_local(text_of(variable)))
    if node.type == "subscript":
        return not re.fullmatch(r"\w+\[\d+\]", text_of(node))
    return node.type == "array" and "[" in text_of(node)


def evaluates_arguments(command: Command) -> bool:
    arguments = [word.text for word in command.words[1:]]
    match command.words[0].text:
        case "[[":
            return any(text == "-v" or text in _COMPARES_NUMBERS for text in arguments)
        case "[" | "test":
            bare = any(not w.known and not w.source.startswith('"') for w in command.words)
            return bare or any(
                re.fullmatch(r"-v|-?\0.*", flag) and re.search(r"[\[\0]", name)
                for flag, name in pairwise(arguments)
            )
        case "printf":
            return bool(arguments) and bool(re.match(r"-v|-?\0", arguments[0]))
        case name if name in _NAMES_VARIABLES:
            return not all(re.match(r"\w+(=(?!\()|$)|-[rxg]+$", text) for text in arguments)
        case name if name in _SETS_VARIABLES:
            return name == "let" or any(re.search(r"[\[\0]", text) for text in arguments)
        case _:
            return False


def is_plain_test(tokens: Sequence[Node]) -> bool:
    """To bash `[` is an ordinary command, so `[ a > b ]` writes a file and `[ a || b ]` runs b."""
    if tokens[0].type == "[[":
        return True
    one_line = tokens[0].start_point.row == tokens[-1].end_point.row
    return one_line and not any(
        token.type.endswith("statement")
        or (not token.is_named and re.search(r"[<>|&;()]", token.type))
        for token in tokens
    )
