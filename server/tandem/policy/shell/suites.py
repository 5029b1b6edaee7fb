"""Finds the program in a command line that runs tests, and how to learn its own exit status."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from tandem.frozen import Frozen

from .syntax import is_faithful, parse, text_of

_LONGEST_LINE = 4_000
_RUNNER = r"""(?: (?: env | time | nice | timeout | npx | bunx | uvx | xvfb-run
    | (?: uv | poetry | pdm | hatch | pipenv | pixi | conda | coverage ) [ ] run
    | (?: npm | pnpm | yarn | bundle | mise ) [ ] exec | pnpm | yarn )
    (?: [ ] (?: -\S+ (?: [ ] \S+ )?? | \w+=\S* | [\d.]+[smh]? ) ){0,8}? [ ] )"""
_SUITE = r"""(?: pytest | py\.test | tox | nox | jest | vitest | mocha | ava | rspec | phpunit
    | ctest | cargo [ ] nextest [ ] run | node (?: [ ] -\S+ ){0,8} [ ] --test
    | python[\d.]* (?: [ ] -[A-Za-z]\S* ){0,8} [ ]
        (?: -m [ ] (?: pytest | unittest | tox | nox ) | \S*manage\.py [ ] test
        | (?: \S*/ )? (?: test\w* | \w+_test ) \.py )
    | (?: npm | pnpm | yarn | bun ) (?: [ ] -\S+ (?: [ ] \S+ )?? ){0,4} (?: [ ] run )?
        [ ] test (?: :\S+ )?
    | (?: cargo (?: [ ] \+\S+ )? | go | dotnet | swift | deno | mix | rake | rails | composer
        | hatch | flutter | dart | playwright | bazel | just | zig [ ] build ) [ ] test
    | (?: make | mvnw? | gradlew? ) (?: [ ] \S+ ){0,8}?
        [ ] (?: \S*: )? (?: tests? | check | verify ) )"""
_RUNS_TESTS = re.compile(rf"{_RUNNER}{{0,4}} (?: \S*/ )? {_SUITE} (?= [ ] | \Z )", re.VERBOSE)
_RUNS_NONE = re.compile(
    r" (-h|--help|--version|--co|--collect-?[oO]nly|--fixtures|--markers|--?list\w*|--no-run"
    r"|--dry-run|-DskipTests\S*|-x test)(?= |\Z)|^make .*(?<= )-n\b"
)
_SETS_UP = re.compile(r"(cd|export|source|\.|unset) |\w+=")
_GROUPS = {"program", "list", "pipeline", "redirected_statement", "subshell", "compound_statement"}
_OWN_SHELL = {"subshell", "pipeline"}
_HARMLESS_REDIRECT = re.compile(r"\d*<|\d*>&[\d-]\Z|[\d&]*>>? */dev/null\Z")


class Suite(Frozen):
    command: str
    """It alone, after what the line does to its folder and its environment."""
    before: list[str]
    after: list[str]
    """The line's other commands. A redirect that may write a file is one too."""
    decides: bool
    """The line's exit status is 0 only if this program's was."""
    parts: tuple[str, str, str]
    """The line before the program, the program with its arguments, and the rest."""

    def reporting(self, marker: str) -> str:
        """The line, which now also prints `marker` past any pipe if the program succeeds."""
        head, own, tail = self.parts
        return f"exec 9>&1; {head}{{ {own} 9>&- && printf %s '{marker}' >&9; }}{tail}"


def find_suite(line: str) -> Suite | None:
    """The last such program, if it is in no loop, condition or substitution."""
    data = line.encode(errors="replace")
    if len(data) > _LONGEST_LINE or not is_faithful(root := parse(data), data):
        return None
    steps = [*_steps(root)]
    at = next((at for at in reversed(range(len(steps))) if _runs_tests(steps[at])), None)
    if at is None:
        return None
    own, earlier, later = steps[at], steps[:at], steps[at + 1 :]
    set_up = [each for each in earlier if _sets_up(each, own)]
    head, tail = data[: own.start_byte].decode(), data[own.end_byte :].decode()
    return Suite(
        " && ".join(map(text_of, [*set_up, own])),
        [text_of(each) for each in earlier if each not in set_up],
        [text_of(each) for each in later],
        decides=not later and not re.search(r"\|\||\b(exit|exec)\b|&[\s)}]*\Z", head + tail),
        parts=(head, text_of(own), tail),
    )


def _steps(node: Node) -> Iterator[Node]:
    if node.type in _GROUPS:
        for child in node.named_children:
            yield from _steps(child)
    elif node.type == "file_redirect":
        if not _HARMLESS_REDIRECT.match(text_of(node)):
            yield node
    elif node.type != "comment":
        yield node


def _runs_tests(node: Node) -> bool:
    if node.type != "command":
        return False
    words = " ".join(text_of(c) for c in node.named_children if c.type != "variable_assignment")
    return bool(_RUNS_TESTS.match(words)) and not _RUNS_NONE.search(words)


def _sets_up(node: Node, suite: Node) -> bool:
    is_another_program = node.type == "command" and node.children[0].type != "command_name"
    if is_another_program or not _SETS_UP.match(text_of(node)):
        return False
    shell = node.parent
    while shell and shell.type not in _OWN_SHELL:
        shell = shell.parent
    return shell is None or shell.start_byte <= suite.start_byte < shell.end_byte
