"""Finds the commands that need no yes without a sandbox, since they only read the project.

It lists the programs and git commands that can only read, and works out which files each would
print. What is not listed may do more.
"""

import glob
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from tree_sitter import Node

from tandem.frozen import Frozen
from tandem.workspace.search.safe_git import git, status
from tandem.workspace.stage import Stage

from ..shell.heredocs import parse_script
from ..shell.part_types import Command, Line, Word
from .paths import PathJudge

_MOST_FILES = 20_000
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

Shows = Literal["names", "status", "text"]
"""`status` is sizes, times and modes, as well as names."""

_SECONDS = 5
_SUMMARIES = "name-only name-status numstat shortstat stat"
_FORMATS = "abbrev-commit date= decorate format= no-color oneline pretty="
_COMMIT = re.compile(r"(HEAD|[0-9a-f]{4,64})([~^]\d*)*")


class Reading(Frozen):
    """What a program prints of one operand."""

    operand: str
    shows: Shows
    recursive: bool = False


class ReadOnlyJudge:
    """Its methods block."""

    def __init__(self, root: Path, paths: PathJudge, stage: Stage) -> None:
        self._root, self._paths, self._stage = root, paths, stage

    def is_read_only(self, text: str, line: Line) -> bool:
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
        if not word.is_simple_glob or glob.has_magic(above):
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


class Options(Frozen):
    flags: str = ""
    valued: str = ""
    long: str = ""
    """Separated by spaces. One that ends in `=` takes a value, in the same word."""
    counts: bool = False
    """Whether `-20` is an option."""

    def parse(self, words: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]] | None:
        """The options with their values, and the operands. None if an option is not listed."""
        options: list[tuple[str, str]] = []
        operands: list[str] = []
        rest = iter(words)
        for word in rest:
            if word == "--":
                operands += rest
            elif word == "-" or not word.startswith("-"):
                operands.append(word)
            elif word.startswith("--"):
                name, equals, value = word[2:].partition("=")
                if name + equals not in self.long.split():
                    return None
                options.append((name, value))
            elif not (self.counts and word[1:].isdecimal()):
                tail = word[1:].lstrip(self.flags)
                options += [(flag, "") for flag in word[1 : len(word) - len(tail)]]
                if tail and tail[0] not in self.valued:
                    return None
                if tail:
                    value = tail[1:] or next(rest, "")
                    # After an operand, BSD's programs would take the value for a file.
                    if operands and not tail[1:] and not value.isdecimal():
                        return None
                    options.append((tail[0], value))
        return options, operands


_READ_NO_FILE = {"basename", "dirname", "echo", "false", "pwd", "tr", "true", "uname", "which"}
_PRINT_FILES = {
    "cat": Options("AbeEnstTv"),
    "cmp": Options("ls"),
    "cut": Options("s", "bcdf"),
    "diff": Options("bBiquw", "U"),
    "head": Options("qv", "cn", "bytes= lines=", counts=True),
    "md5sum": Options(),
    "nl": Options("", "bw"),
    "sha256sum": Options(),
    "sort": Options("bdfghnrsuV", "kt"),
    "tail": Options("qv", "cn", "bytes= lines=", counts=True),
    "uniq": Options("cdiu"),
    "wc": Options("clLmw"),
}
_GREP = Options(
    "acEFhHiIlLnoPqrsvwx",
    "ABCem",
    "color= count exclude= exclude-dir= fixed-strings ignore-case include= line-number recursive",
    counts=True,
)
_RG = Options(
    "cFHiIlnNoPqsSUvwx",
    "ABCegmtT",
    "color= count files files-with-matches fixed-strings glob= hidden ignore-case line-number "
    "no-heading type=",
)
_LS = Options("1aAdFhlprRSt", long="all color=")
_SED_ADDRESS = r"(\d+|\$|/[^/\\\[\n]*/)"
_SED_PRINTS = re.compile(rf"({_SED_ADDRESS}(,({_SED_ADDRESS}|\+\d+))?[pq](; ?|$))+")
_FIND_FLAGS = {"!", "(", ")", "-a", "-and", "-not", "-o", "-or", "-print", "-print0", "-prune"}
_FIND_TESTS = {"-iname", "-ipath", "-maxdepth", "-mindepth", "-name", "-path", "-type"}


def readings(program: str, words: Sequence[str]) -> list[Reading] | None:
    """None unless the program surely does nothing else with these arguments."""
    if program in _READ_NO_FILE:
        return []
    if program in _PRINT_FILES:
        parsed = _PRINT_FILES[program].parse(words)
        if parsed is None or (program == "uniq" and len(parsed[1]) > 1):  # it writes the second
            return None
        return _texts(parsed[1])
    special = {"find": _find, "grep": _grep, "ls": _ls, "rg": _rg, "sed": _sed}.get(program)
    return special(words) if special else None


def _texts(operands: Sequence[str], *, recursive: bool = False) -> list[Reading]:
    return [Reading(operand, "text", recursive) for operand in operands if operand != "-"]


def _ls(words: Sequence[str]) -> list[Reading] | None:
    if (parsed := _LS.parse(words)) is None:
        return None
    flags = {name for name, _ in parsed[0]}
    shows: Shows = "status" if flags & set("FlSt") else "names"
    return [Reading(operand, shows, "R" in flags) for operand in parsed[1] or ["."]]


def _sed(words: Sequence[str]) -> list[Reading] | None:
    parsed = Options("En").parse(words)
    if parsed is None or not parsed[1] or not _SED_PRINTS.fullmatch(parsed[1][0]):
        return None
    return _texts(parsed[1][1:])


def _grep(words: Sequence[str]) -> list[Reading] | None:
    if (parsed := _GREP.parse(words)) is None:
        return None
    flags = {name for name, _ in parsed[0]}
    files = parsed[1] if "e" in flags else parsed[1][1:]
    recursive = bool(flags & {"r", "recursive"})
    if recursive and not files:
        files = ["."]
    return _texts(files, recursive=recursive)


def _rg(words: Sequence[str]) -> list[Reading] | None:
    if (parsed := _RG.parse(words)) is None:
        return None
    flags = {name for name, _ in parsed[0]}
    if "files" in flags:
        return [Reading(operand, "names", recursive=True) for operand in parsed[1] or ["."]]
    return _texts((parsed[1] if "e" in flags else parsed[1][1:]) or ["."], recursive=True)


def _find(words: Sequence[str]) -> list[Reading] | None:
    count = next((n for n, word in enumerate(words) if word[:1] in "-!("), len(words))
    rest = iter(words[count:])
    for word in rest:
        if word in _FIND_TESTS:
            next(rest, None)
        elif word not in _FIND_FLAGS:
            return None
    return [Reading(operand, "names", recursive=True) for operand in words[:count] or ["."]]


class GitReading(Frozen):
    looks_at_files: bool = False
    """Whether it compares the work tree, and so would have to see what is staged."""
    names: Sequence[Path] = ()
    texts: Sequence[Path] = ()


def git_reading(words: Sequence[str], folder: Path, root: Path) -> GitReading | None:
    """None unless git, started in `folder`, surely only reads the repository at `root`."""
    does, *words = (words[1:] if words[:1] == ["--no-pager"] else words) or [""]
    parsed = _OPTIONS[does].parse(words) if does in _OPTIONS else None
    top = parsed and git(folder, "rev-parse", "--show-toplevel", seconds=_SECONDS)
    if not (parsed and top) or Path(top.removesuffix("\n")) != root:
        return None
    operands = parsed[1]
    match does:
        case "branch":
            return None if operands else GitReading()
        case "show":
            return _show(operands, root)
        case "diff" if not all(each == "HEAD" or _is_in(folder / each, root) for each in operands):
            return None
        case "diff" | "status":
            if (changes := status(root, _SECONDS)) is None:
                return None
            texts = [root / name for code, name in changes if code != "??" and does == "diff"]
            return GitReading(True, [root / name for _, name in changes], texts)
        case _:
            return GitReading(looks_at_files=does == "ls-files")


def _is_in(path: Path, root: Path) -> bool:
    """Any other operand may be a revision, or make git compare files outside the repository."""
    return path.exists() and path.resolve().is_relative_to(root)


def _show(operands: Sequence[str], root: Path) -> GitReading | None:
    commit, *more = operands or ["HEAD"]
    if more or not _COMMIT.fullmatch(commit):
        return None
    options = ("-r", "-m", "-z", "--root", "--no-commit-id", "--name-only")
    names = git(root, "diff-tree", *options, f"{commit}^{{commit}}", "--", seconds=_SECONDS)
    return None if names is None else GitReading(texts=[root / n for n in names.split("\0")[:-1]])


_OPTIONS = {
    "branch": Options("arv", long="all list remotes show-current"),
    "diff": Options("w", "U", f"{_SUMMARIES} cached check no-color staged"),
    "log": Options(
        "",
        "n",
        f"{_SUMMARIES} {_FORMATS} all author= graph grep= max-count= no-merges reverse since=",
        counts=True,
    ),
    "ls-files": Options("cmo", long="cached exclude-standard modified others"),
    "rev-parse": Options(long="abbrev-ref short show-toplevel verify"),
    "show": Options("sw", "U", f"{_SUMMARIES} {_FORMATS}"),
    "status": Options("bs", long="branch porcelain porcelain= short"),
}
