"""Walks a command line's syntax tree, and lists every command and redirect in it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tree_sitter import Node

from . import values_as_code
from .folders import either, entered_by, locate
from .heredocs import Heredoc, parse_script
from .part_types import UNKNOWN, Command, Folders, Line, Redirect, Word
from .regroup import REDIRECTS, is_descriptor, split_redirect, tokens_of
from .substitutions import scripts_in
from .syntax import is_scanned, text_of
from .words import words_of
from .wrappers import Input, Script, is_transparent, started_by

LONGEST_LINE = 128 * 1024
MOST_SCRIPTS = 200
MOST_WRAPPERS = 16

_UNPARSED = "its syntax is not understood"
_SIMPLE = {"command", "declaration_command", "unset_command", "test_command"}
_ASSIGNMENTS = {"variable_assignment", "variable_assignments"}
_LOOPS = {"for_statement", "c_style_for_statement", "while_statement"}
_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
_KEYWORDS = re.compile(
    r"[{}]|\[\[|\]\]|if|then|elif|else|fi|for|select|while|until|do|done|case|esac|function"
)
_MOVES = ("cd", "pushd", "popd")
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|perl|ruby|php|lua|psql|mysql|sqlite3|ssh")


def read_line(text: str, root: Path) -> Line:
    """What `bash -c text` would run and open, if started in `root`."""
    if len(text) > LONGEST_LINE:
        return Line(doubts=[f"it is over {LONGEST_LINE:,} characters long"])
    line = Line()
    reader = _Reader(line, root)
    try:
        reader.read(text)
    except RecursionError:
        line.doubts.append("it is nested too deeply")
    evaluates = reader.evaluates or values_as_code.uses_integer_variable(text)
    if (evaluates and reader.quotes_code) or values_as_code.runs_a_variable(text):
        line.doubts.append("it may evaluate quoted text as a command")
    if re.search(r"\b(CDPATH|cdable_vars)\b|(?<![$\w{])HOME\b", text):
        line.redirects = [
            one if one.source.startswith("/") else replace(one, paths=None)
            for one in line.redirects
        ]
    return line


class _Reader:
    def __init__(self, line: Line, root: Path) -> None:
        self.evaluates = False
        self.quotes_code = False
        self._line = line
        self._root = root
        self._folders: Folders = frozenset([root])
        self._moves = 0
        self._scripts = 0
        self._heredocs: dict[int, Heredoc] = {}
        self._outer: Command | None = None

    def read(self, script: str, outer: Command | None = None) -> None:
        self._scripts += 1
        if self._scripts > MOST_SCRIPTS:
            raise RecursionError
        if UNKNOWN in script:
            self._line.doubts.append("it runs text that is only known once it runs")
            script = script.replace(UNKNOWN, "${_}")
        parsed = parse_script(script)
        if not parsed.faithful:
            self._line.doubts.append(_UNPARSED)
        before = self._heredocs, self._outer
        self._heredocs, self._outer = parsed.heredocs, outer
        self._visit(parsed.root)
        self._heredocs, self._outer = before

    def _visit(self, node: Node, redirects: Sequence[Node] = ()) -> Folders:
        """Returns the possible working directories after `node` succeeds.

        The parser attaches the redirects of a list's last command to the whole list, so they are
        passed down to that command, as in bash.
        """
        if node.type == "redirected_statement":
            body = node.child_by_field_name("body")
            own = [child for child in node.children if child.type in REDIRECTS]
            if body:
                return self._visit(body, [*own, *redirects])
            return self._simple(node, redirects)
        if node.type in ("list", "pipeline", "negated_command") and not node.has_error:
            return self._sequence(node, redirects)
        if node.type in _SIMPLE or node.type in _ASSIGNMENTS:
            return self._simple(node, redirects)
        for redirect in redirects:
            self._redirect(redirect)
            if split_redirect(redirect)[2]:
                self._line.doubts.append(_UNPARSED)
        self._compound(node)
        return self._folders

    def _sequence(self, node: Node, redirects: Sequence[Node]) -> Folders:
        *first, last = [child for child in node.named_children if child.type != "comment"]
        reached = [self._visit(child) for child in first]
        anywhere = self._folders
        chained = any(child.type == "&&" for child in node.children)
        if chained and reached:
            self._folders = reached[-1]
        success = self._visit(last, redirects)
        self._folders = either(anywhere, self._folders)
        return success if chained else self._folders

    def _compound(self, node: Node) -> None:
        folders, moves = self._folders, self._moves
        if is_scanned(node):
            self._scan(text_of(node))
            return
        if node.type in REDIRECTS:
            self._redirect(node)
            return
        if values_as_code.is_evaluated(node):
            self._evaluated(text_of(node).partition("\n")[0])
        if node.type == "function_definition":
            self._folders = None
            self._moves += text_of(node.named_children[0]) in _MOVES
        children = node.named_children
        if node.type == "c_style_for_statement":
            *children, body = children
            self._scan(f"(({' '.join(map(text_of, children))}))")
            children = [body]
        for child in children:
            self._visit(child)
        if node.type in _LOOPS and self._moves > moves and folders is not None:
            self._folders = None  # a later round starts where the last one ended
            self._compound(node)
        elif node.type in _SUBSHELLS or self._moves == moves:
            self._folders = folders

    def _simple(self, node: Node, trailing: Sequence[Node]) -> Folders:
        nodes = [node] if node.type == "variable_assignment" else list(tokens_of(node))
        redirects = [*(child for child in nodes if child.type in REDIRECTS), *trailing]
        nodes = [child for child in nodes if child.type not in REDIRECTS]
        if node.type == "test_command" and not values_as_code.is_plain_test(nodes):
            self._line.doubts.append(_UNPARSED)
        for redirect in redirects:
            nodes = [child for child in nodes if not is_descriptor(child, redirect)]
            nodes += split_redirect(redirect)[2]
        feeds = [text for one in redirects if (text := self._redirect(one)) is not None]
        for child in nodes:
            self._compound(child)
        words = words_of([child for child in nodes if child.type not in ("subshell", "comment")])
        if any(word.source.startswith("#") for word in words):
            self._line.doubts.append(_UNPARSED)
        self.quotes_code |= any(values_as_code.looks_like_code(word.text) for word in words)
        count = next((i for i, w in enumerate(words) if not _is_assignment(w)), len(words))
        command = Command(
            tuple(words[count:]),
            tuple(words[:count]),
            outer=self._outer,
            scripted=bool(feeds),
            folders=self._folders,
        )
        return self._command(command, feeds) if words else self._folders

    def _command(self, command: Command, feeds: Sequence[str]) -> Folders:
        if not command.words:
            harmless = all(values_as_code.is_local(word.text) for word in command.assignments)
            self._line.commands.append(replace(command, incidental=harmless))
            return self._folders
        name = command.words[0].source
        if _KEYWORDS.fullmatch(name) and (name != "[[" or command.outer is not self._outer):
            self._line.doubts.append(_UNPARSED)
        if values_as_code.evaluates_arguments(command):
            self._evaluated(command.source)
        if command.program in _MOVES:
            return self._move(command)
        if not command.words[0].known:
            self._folders = None
        reads_code = _INTERPRETER.fullmatch(command.program) and all(
            word.text.startswith("-") for word in command.words[1:]
        )
        self._line.commands.append(
            replace(
                command,
                incidental=command.incidental or is_transparent(command),
                scripted=command.scripted or bool(reads_code),
            )
        )
        for started in started_by(command):
            self._start(started, command, feeds)
        return self._folders

    def _start(self, started: Command | Script | Input, by: Command, feeds: Sequence[str]) -> None:
        if by.depth >= MOST_WRAPPERS:
            raise RecursionError
        if isinstance(started, Command):
            self._command(started, feeds)
            return
        folders, moves = self._folders, self._moves
        self._folders = None if isinstance(started, Script) and started.later else by.folders
        if isinstance(started, Input):
            self._line.doubts.append("a shell in it runs whatever it is fed")
        for script in feeds if isinstance(started, Input) else [started.text]:
            self.read(script, by)
        self._folders = folders if self._moves == moves else either(folders, self._folders)

    def _move(self, command: Command) -> Folders:
        entered = entered_by(command)
        plain = command.words[0].text == "cd" and not command.assignments
        inside = entered and all(one.resolve().is_relative_to(self._root) for one in entered)
        self._line.commands.append(replace(command, incidental=plain and bool(inside)))
        self._moves += 1
        self._folders = either(self._folders, entered)
        return entered if plain else self._folders

    def _evaluated(self, source: str) -> None:
        """Bash runs the substitutions in a value that it evaluates, so they need permission."""
        self.evaluates = True
        self._line.commands.append(Command((Word("((", source, computed=True),)))

    def _scan(self, text: str, *, heredoc: bool = False) -> None:
        if values_as_code.evaluates_values(text, heredoc=heredoc):
            self._evaluated(text.strip().partition("\n")[0])
        self.quotes_code |= values_as_code.escapes_code(text)
        folders = self._folders
        for script in scripts_in(text):
            self.read(script, self._outer)
            self._folders = folders

    def _redirect(self, node: Node) -> str | None:
        """Returns the text that it feeds to the command, if the line holds that."""
        operator, nodes, _ = split_redirect(node)
        operator_at = next((child.start_byte for child in node.children if not child.is_named), -1)
        if heredoc := self._heredocs.get(operator_at):
            self.quotes_code |= not heredoc.expands and values_as_code.looks_like_code(heredoc.text)
            if heredoc.expands:
                self._scan(heredoc.text, heredoc=True)
            return heredoc.text
        if not nodes or node.type == "heredoc_redirect":
            return None
        for child in nodes:
            self._compound(child)
        target = words_of(nodes)[0]
        self.quotes_code |= values_as_code.looks_like_code(target.text)
        duplicates = operator.endswith("&") and re.fullmatch(r"[0-9]+-?|-", target.text)
        piped = [child.type for child in nodes] == ["process_substitution"]
        if operator == ">&" and not duplicates and re.search(r"[$`\0]", target.text):
            self._line.doubts.append("bash expands the target of `>&` twice")
        if operator != "<<<" and not duplicates and not piped:
            paths = locate(target, self._folders)
            self._line.redirects.append(Redirect(">" in operator, target.source, paths))
        return target.text if operator == "<<<" else None


def _is_assignment(word: Word) -> bool:
    return bool(re.match(r"[A-Za-z_]\w*(\[.*\])?\+?=", word.source, re.ASCII | re.DOTALL))
