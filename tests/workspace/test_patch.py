import os
import random
import subprocess

import pytest

from kit import needs
from tandem.workspace.disk.files import FileState, read_state, write_state
from tandem.workspace.merge.git_patch import line_counts, patch
from tandem.workspace.merge.hunks import hunks, only, without
from tandem.workspace.stage import Change

LONG = b"".join(b"line %d\n" % number for number in range(40))
KINDS = {
    "hunks": (LONG, LONG.replace(b"line 3\n", b"").replace(b"9\n", b"9\nnew\n")),
    "crlf": (b"a\r\nb\r\n", b"a\r\nB\r\n"),
    "cr": (b"a\rb\r", b"a\rB\r"),
    "mixed": (b"a\r\nb\nc\r", b"A\r\nb\nc\r"),
    "bom": (b"\xef\xbb\xbfa\n", b"\xef\xbb\xbfb\n"),
    "latin": (b"caf\xe9\n\x85\x0c\n", b"caf\xe8\n\x85\x0c\n"),
    "utf16": ("a\n".encode("utf-16"), "b\n".encode("utf-16")),
    "unterminated": (b"a\nb", b"A\nb"),
    "terminated": (b"a", b"a\n"),
    "dashes": (b"-- a\n++ b\n", b"\\ c\n"),
    "emptied": (b"a\n", b""),
    "filled": (b"", b"a\n"),
    "created": (None, b"a\n"),
    "created-empty": (None, b""),
    "created-binary": (None, b"\0" + random.Random(1).randbytes(3000)),
    "deleted": (b"a\n", None),
    "deleted-empty": (b"", None),
    "deleted-binary": (b"\0\1", None),
    "mode": (b"a\n", FileState(b"a\n", 0o755)),
    "mode-and-text": (FileState(b"a\n", 0o755), b"b\n"),
    "new-link": (None, FileState(b"crlf", link=True)),
    "relinked": (FileState(b"a", link=True), FileState(b"b", link=True)),
    "unlinked": (FileState(b"a", link=True), None),
    "link-to-file": (FileState(b"a", link=True), b"a\n"),
    "file-to-link": (b"a\n", FileState(b"a", link=True)),
}
NAMES = ["{}", "a dir/{} b", 'é"\\\t\n{}', "{} "]


def state(given):
    return FileState(given) if isinstance(given, bytes) else given


def git(folder, *arguments, feed=None):
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = [needs.program("git"), *arguments]
    done = subprocess.run(
        command, cwd=folder, input=feed, env=environment, capture_output=True, umask=0o022
    )
    assert done.returncode == 0, done.stderr


def check_with_git(changes, root):
    for change in changes:
        write_state(change.path, change.base)
    git(root, "apply", feed=patch(changes, root))
    assert {c.path: read_state(c.path) for c in changes} == {c.path: c.new for c in changes}


@pytest.mark.parametrize("repository", [None, ".", ".."])
def test_git_applies_every_kind_of_change(project, repository):
    if repository:
        git(project.root / repository, "init")
    changes = [
        Change(project.root / name.format(kind), state(base), state(new))
        for kind, (base, new) in KINDS.items()
        for name in NAMES
    ]
    check_with_git(changes, project.root)


def test_git_applies_random_changes(project):
    chance = random.Random(2)

    def text():
        return FileState(b"".join(chance.choices([b"a\n", b"b\n", b"\n", b"c\r\n", b"d"], k=30)))

    check_with_git(
        [Change(project.root / str(n), text(), text()) for n in range(100)], project.root
    )


def test_git_applies_small_changes_in_long_files_of_alike_lines(project):
    chance, changes = random.Random(3), []
    for number in range(300):
        kinds = [b"a\n", b"b\r\n", b"\n", b"c"][: chance.randint(1, 4)]
        old = chance.choices(kinds, k=200)
        new = old.copy()
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(new) + 1)
            new[at : at + chance.randrange(3)] = chance.choices([*kinds, b"new\n"], k=number % 3)
        changes.append(
            Change(project.root / str(number), *(state(b"".join(x)) for x in (old, new)))
        )
    check_with_git(changes, project.root)


def test_a_change_far_down_has_its_own_line_numbers(project):
    old = b"".join(b"line %d\n" % number for number in range(1, 500))
    change = Change(project.root / "a", state(old), state(old.replace(b"line 300\n", b"x\ny\n")))
    assert b"@@ -297,7 +297,8 @@\n line 297\n" in patch([change], project.root)
    assert line_counts(change) == (2, 1)


def test_line_counts(project):
    counts = {
        kind: line_counts(Change(project.root, *map(state, KINDS[kind])))
        for kind in ["hunks", "utf16", "created", "deleted-binary"]
    }
    assert counts == {"hunks": (4, 1), "utf16": (1, 1), "created": (1, 0), "deleted-binary": (0, 0)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "latin-1"])
def test_hunks_are_taken_and_dropped_one_by_one(project, encoding):
    def saved(text):
        return FileState(text.replace(" ", "\r\n").encode(encoding))

    change = Change(project.root, saved("a b c d"), saved("new a b é d"))
    first, second = hunks(change)
    assert (second.line, second.old, second.new) == (3, "c\n", "é\n")
    assert only(change, second.id).new == saved("a b é d")
    rest = without(change, first.id)
    assert [hunk.id for hunk in hunks(rest)] == [second.id]
    assert without(rest, first.id) == rest and only(rest, first.id).new == change.base


def test_a_stale_hunk_id_does_not_take_an_alike_hunk(project):
    change = Change(project.root, FileState(b"1\n2\na\nx\nb\nx\n"), FileState(b"a\ny\nb\ny\n"))
    deletion, upper, _ = hunks(change)
    rest = Change(change.path, only(change, deletion.id).new, change.new)
    assert only(rest, upper.id).new == rest.base


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_taking_every_hunk_gives_the_whole_change(project, kind):
    change = Change(project.root, *map(state, kind))
    while found := hunks(change):
        change = Change(change.path, only(change, found[0].id).new, change.new)
    assert change.base == state(kind[1])
