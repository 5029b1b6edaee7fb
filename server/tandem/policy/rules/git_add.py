"""`git add -A` takes a secret that git does not ignore, and a push then publishes it."""

import os
from collections.abc import Iterator
from pathlib import Path

from tandem.wording import listed
from tandem.workspace.search.gitignore import Ignores
from tandem.workspace.search.safe_git import git
from tandem.workspace.snapshots import files_on_disk
from tandem.workspace.stage import Stage

from ..shell.git_use import GitCall
from ..shell.reader import read_line
from .paths import PathJudge
from .syntax import Verdict

_NO_NEW_FILES = {"-u", "--update", "-n", "--dry-run", "-p", "--patch", "--renormalize"}


def private_files_added(line: str, root: Path, paths: PathJudge, stage: Stage) -> list[Verdict]:
    """A question, if the line may add a file that the model may not read. This blocks."""
    calls = (GitCall(each) for each in read_line(line, root).commands if each.program == "git")
    adds = [c for c in calls if c.name in ("add", "stage") and not c.options & _NO_NEW_FILES]
    files = sorted({path for call in adds for path in _untracked(call, root, stage)})
    verdicts = ((path, paths.judge("read", path)) for path in files)
    names = [
        os.path.relpath(path, root)
        for path, verdict in verdicts
        if verdict.decision != "allow" and not verdict.by_default
    ]
    why = f"it would add what is private to git: {listed(names, 5)}"
    return [Verdict("ask", "secret", why)] if names else []


def _untracked(call: GitCall, root: Path, stage: Stage) -> Iterator[Path]:
    words = [*call.operands, *call.paths]
    pathspecs = [word.text for word in words] if all(word.known for word in words) else []
    is_forced = bool(call.options & {"-f", "--force"})
    options = ["-z", "--others", *([] if is_forced else ["--exclude-standard"])]
    ignores = Ignores(root, stage, off=is_forced)  # the staged rules will be on disk for it
    for folder in call.folders or [root]:
        found = git(folder, "ls-files", *options, "--", *(pathspecs or [":/"]))
        if found is None:  # the line itself may make the folder, or the repository
            yield from (root / name for name, _ in files_on_disk(ignores))
        for name in (found or "").split("\0")[:-1]:
            path = Path(os.path.normpath(folder / name))
            if not (root in path.parents and ignores.excludes(path.relative_to(root).as_posix())):
                yield path
