"""The glob engine, with `git check-ignore` as the oracle."""

import os
import random
import subprocess

import pytest

from kit import needs
from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import Rule, RuleError, Rules
from tandem.workspace.search.gitignore import Ignores
from tandem.workspace.search.globs import GlobList, compile_glob
from tandem.workspace.stage import Stage

FOLDERS = ["", "a/", "b/", "a/a/", "a/b/", "a/b/a/", "b/1/"]
NAMES = ["ab", "ba", "aab", "a1", "A", "z", "-", "]", "[", "!", "a ", "#", "*", "\\", ".a", ":"]
FILES = [folder + name for folder in FOLDERS for name in NAMES]
CLASSES = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit bad".split()  # noqa: SIM905
MEMBERS = [*"abz1-]![:^/", "a-b", "z-a", r"\]", "\\\\", *(f"[:{name}:]" for name in CLASSES)]
PIECES = [*"aaabbb1***??A.#! ]", r"\*", r"\ ", "\\\\", r"\a", "[", "\\"]


def random_glob(chance):
    def piece():
        if chance.random() < 0.25:
            return f"[{''.join(chance.choices(MEMBERS, k=chance.randint(1, 3)))}]"
        return chance.choice(PIECES)

    def name():
        if chance.random() < 0.2:
            return chance.choice(["**", "**", "***"])
        return "".join(piece() for _ in range(chance.randint(1, 2)))

    while True:
        glob = "/".join(name() for _ in range(chance.choice([1, 1, 2, 2, 3])))
        glob = "/" * (chance.random() < 0.2) + glob + "/" * (chance.random() < 0.15)
        if "**\\/" not in glob:
            return glob


@pytest.fixture
def ignored_by_git(tmp_path):
    git = [needs.program("git"), "-C", tmp_path, "-c", f"core.excludesFile={os.devnull}"]
    git += ["-c", "core.ignoreCase=false"]
    subprocess.run([*git, "init", "-q"], check=True)

    def ask(ignore_files):
        """Each ignore file gets a folder, so that one call answers for all."""
        for number, lines in enumerate(ignore_files):
            (tmp_path / str(number)).mkdir()
            (tmp_path / f"{number}/.gitignore").write_text("\n".join(lines) + "\n")
        paths = "\0".join(f"{n}/{name}" for n in range(len(ignore_files)) for name in FILES)
        command = [*git, "check-ignore", "--no-index", "-z", "--stdin"]
        done = subprocess.run(command, input=paths, capture_output=True, text=True, check=True)
        return set(done.stdout.split("\0"))

    return ask


def test_ignore_files_agree_with_git(tmp_path, ignored_by_git):
    chance = random.Random(1)
    ignore_files = [
        ["!" * (chance.random() < 0.25) + random_glob(chance) for _ in range(chance.randint(1, 4))]
        for _ in range(500)
    ]
    expected = ignored_by_git(ignore_files)
    ignores = Ignores(tmp_path, Stage())
    for number, lines in enumerate(ignore_files):
        for path in (f"{number}/{name}" for name in FILES):
            assert ignores.ignores(path) == (path in expected), (lines, path)


def test_deny_rules_and_file_lists_agree_with_git(tmp_path, ignored_by_git):
    chance = random.Random(2)
    globs = [random_glob(chance) for _ in range(250)]
    # In a rule these are plain text, are trimmed, or have a meaning of their own.
    globs = [g for g in globs if not g.startswith(("#", "!", " ", "./", "../", "/./"))]
    globs = [g for g in globs if not g.endswith((" ", "**/"))]
    expected = ignored_by_git([[glob] for glob in globs])
    accepted = 0
    for number, glob in enumerate(globs):
        try:
            rule = Rule.parse(f"read({glob})")
        except RuleError:
            continue
        accepted += 1
        policy = Policy(tmp_path, "auto", Rules(deny=(rule,)), sandboxed=False)
        files = GlobList()
        files.add(glob)
        for name in FILES:
            ignored = f"{number}/{name}" in expected
            assert files.matches(name) == ignored, (glob, name)
            # A deny rule that starts with `/` is also read as an absolute path.
            if ignored or not glob.startswith("/"):
                assert policy.may_read(tmp_path / name) != ignored, (glob, name)
    assert accepted > 100


def test_the_last_glob_of_a_list_decides():
    files = GlobList()
    for glob in ("*.{ts,tsx}", "!vendor/", "vendor/own.ts"):
        files.add(glob)
    names = ["a.ts", "b/c.tsx", "a.js", "vendor/a.ts", "vendor/own.ts"]
    assert list(filter(files.matches, names)) == ["a.ts", "b/c.tsx", "vendor/own.ts"]


@pytest.mark.parametrize(
    "glob", ["[" + "\\a" * 100, "[" * 10_000, "a" * 30_000, "{a,b}" * 8 + "c" * 200], ids=len
)
def test_a_costly_glob_is_refused(glob):
    with pytest.raises(ValueError, match=r"not closed|more than"):
        compile_glob(glob)
