"""The git commands that can only read, and the files that each would print. It runs git."""

import re
from collections.abc import Sequence
from pathlib import Path

from tandem.frozen import Frozen
from tandem.workspace.search.safe_git import git, status

from .read_only import Options

_SECONDS = 5
_SUMMARIES = "name-only name-status numstat shortstat stat"
_FORMATS = "abbrev-commit date= decorate format= no-color oneline pretty="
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
_COMMIT = re.compile(r"(HEAD|[0-9a-f]{4,64})([~^]\d*)*")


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
