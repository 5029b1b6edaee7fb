"""`git add -A` takes a secret that git does not ignore, and a push then publishes it."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from tandem.wording import listed
from tandem.workspace.search.gitignore import IGNORE_FILE, Ignores
from tandem.workspace.search.safe_git import git, repository_of, status
from tandem.workspace.snapshots import files_on_disk
from tandem.workspace.stage import Stage

from ..shell.git_use import GitCall, git_calls
from ..shell.part_types import Word
from ..shell.reader import read_line
from .syntax import Verdict

_SECONDS = 10
_ONLY_TRACKED = {"-u", "--update", "-p", "--patch", "--renormalize"}
_EXCLUSION = re.compile(r":(?:[!^]|\(exclude\))(.+)")


def private_files_added(
    line: str, root: Path, may_see: Callable[[Path], bool], stage: Stage
) -> list[Verdict]:
    """A question, if the line may give git a file that the model may not read. This blocks."""
    files = {
        path
        for call in git_calls(read_line(line, root).commands)
        for folder in call.folders or [root]
        for path in _taken(call, Path(os.path.realpath(folder)), stage)
    }
    names = [os.path.relpath(path, root) for path in sorted(files) if not may_see(path)]
    why = f"it would add what is private to git: {listed(names, 5)}"
    return [Verdict("ask", "secret", why)] if names else []


def _taken(call: GitCall, folder: Path, stage: Stage) -> Iterator[Path]:
    """Git cannot say, since the stage is not on disk yet, and the line may make the repository."""
    words, options = [*call.operands, *call.paths], call.options
    adds = call.name in ("add", "stage") and not options & {"-n", "--dry-run"}
    if not (adds or (call.name == "commit" and (words or options & {"-a", "--all"}))):
        return
    top, is_named = repository_of(folder) or folder, _pathspec(words, folder)
    changed = (top / name for code, name in status(top, _SECONDS) or () if code[1] in "MT")
    yield from filter(is_named, changed)
    takes_new, is_forced = adds and not options & _ONLY_TRACKED, bool(options & {"-f", "--force"})
    ignores = Ignores(top, stage, off=is_forced)
    files = [each.path for each in stage.inside(top) if each.new and (each.base or takes_new)]
    if takes_new:
        has_other_rules = is_forced or any(each.path.name == IGNORE_FILE for each in stage)
        files += _untracked(ignores, [] if has_other_rules else ["--exclude-standard"])
    for path in filter(is_named, files):
        if not ignores.ignores(path.relative_to(top).as_posix()):
            yield path


def _untracked(ignores: Ignores, options: list[str]) -> list[Path]:
    if (found := git(ignores.top, "ls-files", "-z", "--others", *options)) is None:
        return [ignores.top / name for name, _ in files_on_disk(ignores)]
    return [ignores.top / name for name in found.split("\0")[:-1]]


def _pathspec(words: list[Word], folder: Path) -> Callable[[Path], bool]:
    """A word that cannot be worked out may name any file."""
    named, excluded = list[str](), list[str]()
    for word in words:
        text = word.text if word.known else word.source
        if word.known and (exclusion := _EXCLUSION.fullmatch(text)):
            excluded.append(os.path.normpath(folder / exclusion[1]))
        elif text.startswith(":") or not (word.known or word.is_simple_glob):
            named.append("*")
        else:
            named.append(os.path.normpath(folder / text))

    def matches(path: Path, patterns: list[str]) -> bool:
        name = str(path)
        return any(
            path.is_relative_to(each) or fnmatchcase(name, each) or fnmatchcase(name, f"{each}/*")
            for each in patterns
        )

    return lambda path: matches(path, named or ["*"]) and not matches(path, excluded)
