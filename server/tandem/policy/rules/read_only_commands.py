"""Finds the commands that need no yes without a sandbox, since they only read the project."""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tree_sitter import Node

from tandem.workspace.stage import Stage

from ..shell.heredocs import parse_script
from ..shell.part_types import Command, Line, Word
from ..shell.read_only import Reading, readings
from ..shell.read_only_git import git_reading
from .paths import PathJudge

_MOST_FILES = 20_000
_SIMPLE_GLOB = re.compile(r"[\w./*?-]+")
# A loop, a function or an expansion could change what a program's name means.
_PLAIN_SYNTAX = frozenset(
    {"program", "list", "pipeline", "compound_statement", "comment", "command", "command_name"}
    | {"word", "number", "string", "string_content", "raw_string", "concatenation"}
    | {"redirected_statement", "file_redirect", "file_descriptor"}
)
# An assignment here is one command's own: a line with one that stands alone is not plain.
_WITHOUT_SIDE_EFFECTS = frozenset(
    {"command_substitution", "simple_expansion", "variable_assignment", "variable_name"}
)
_NO_FILES = {Path("/dev/null"), Path("/dev/stdout"), Path("/dev/stderr")}


class ReadOnlyJudge:
    """Its methods block."""

    def __init__(self, root: Path, paths: PathJudge, stage: Stage) -> None:
        self._root, self._paths, self._stage = root, paths, stage

    def only_looks(self, text: str, line: Line) -> bool:
        """Whether the whole line only prints what may be read, and what is not staged."""
        if not _is_plain(text, line, _PLAIN_SYNTAX):
            return False
        inputs = (path for one in line.redirects for path in one.paths or () if not one.writes)
        if not all(self._may_print(path, Reading("", "text")) for path in set(inputs) - _NO_FILES):
            return False
        # These are a `cd` inside the project, and git's line again without its first options.
        others = [c for c in line.commands if not (c.incidental and c.program in ("cd", "git"))]
        return all(map(self._only_reads, others))

    def _only_reads(self, command: Command) -> bool:
        if not (command.words and command.folders and _is_usual_program(command, self._root)):
            return False
        return all(self._only_reads_from(folder, command) for folder in command.folders)

    def _only_reads_from(self, folder: Path, command: Command) -> bool:
        words: list[str] = []
        for word in command.words[1:]:
            if (expanded := self._expand(word, folder)) is None:
                return False
            words += expanded
        if command.program != "git":
            found = readings(command.program, words)
            return found is not None and all(self._may_print(folder / r.operand, r) for r in found)
        git = git_reading(words, folder, self._root)
        return (
            git is not None
            and not (git.looks_at_files and self._stage)
            and all(self._may_show(path, text=False) for path in git.names)
            and all(self._may_show(path, text=True) for path in git.texts)
        )

    def _expand(self, word: Word, folder: Path) -> list[str] | None:
        if word.known:
            return None if word.source.startswith("~") else [word.text]
        above, name = os.path.split(word.source)
        if not _SIMPLE_GLOB.fullmatch(word.source) or glob.has_magic(above):
            return None
        if not self._may_print(folder / above, Reading("", "names")):
            return None
        # The shell sorts them by locale, and an old one lets `.*` match `..`.
        found = glob.glob(word.source, root_dir=folder)
        doubtful = name.startswith(".") or any(match.startswith("-") for match in found)
        return None if doubtful else sorted(found) or [word.source]

    def _may_print(self, spelled: Path, reading: Reading) -> bool:
        path, text = Path(os.path.realpath(spelled)), reading.shows == "text"
        if not self._may_show(spelled, text=text):
            return False
        for change in self._stage:
            comes_or_goes = not (change.base and change.new)
            is_reached = change.path.is_relative_to(path) or path.is_relative_to(change.path)
            if is_reached and (comes_or_goes or reading.shows != "names"):
                return False
        inside = list(islice(_files_in(path, recursive=reading.recursive), _MOST_FILES + 1))
        return len(inside) <= _MOST_FILES and all(self._may_show(p, text=text) for p in inside)

    def _may_show(self, spelled: Path, *, text: bool) -> bool:
        """A secret's name may show, as it does in the sandbox."""
        spelled, path = Path(os.path.normpath(spelled)), Path(os.path.realpath(spelled))
        verdict = self._paths.judge("read", path, spelled)
        is_name = not text and verdict.rule == "secret" and path.is_relative_to(self._root)
        # A listing shows where a link leads, but nothing of what is there.
        is_link = not text and verdict.by_default and spelled.is_symlink() and not path.is_dir()
        return verdict.decision == "allow" or is_name or is_link


def is_filter(command: Command, root: Path) -> bool:
    """Whether it reads no file at all, as in `tail -5`."""
    return (
        bool(command.words)
        and all(word.known for word in command.words)
        and readings(command.program, [word.text for word in command.words[1:]]) == []
        and _is_usual_program(command, root)
    )


def names_keep_their_meaning(text: str, line: Line) -> bool:
    """Whether nothing in the line could make a filter's name stand for another program."""
    return _is_plain(text, line, _PLAIN_SYNTAX | _WITHOUT_SIDE_EFFECTS)


def _is_usual_program(command: Command, root: Path) -> bool:
    if command.outer or command.assignments or command.words[0].text != command.program:
        return False
    if not all(map(os.path.isabs, os.get_exec_path())):
        return False
    found = shutil.which(command.program)
    return bool(found) and not Path(found).is_relative_to(root)


def _is_plain(text: str, line: Line, syntax: frozenset[str]) -> bool:
    def is_plain(node: Node) -> bool:
        return node.type in syntax and all(map(is_plain, node.named_children))

    if line.doubts or not line.commands:
        return False
    if any(one.paths is None or (one.writes and one.paths - _NO_FILES) for one in line.redirects):
        return False
    return all(command.words for command in line.commands) and is_plain(parse_script(text).root)


def _files_in(folder: Path, *, recursive: bool) -> Iterator[Path]:
    for inner, folders, files in os.walk(folder):
        yield from (Path(inner, name) for name in (*folders, *files))
        if not recursive:
            return
