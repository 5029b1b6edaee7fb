import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.cases import FAMILIES, Case
from fuzz.oracle import fault
from fuzz.run import fuzz
from tandem.workspace.disk.files import FileState
from tandem.workspace.merge.diff import differences, matching_blocks
from tandem.workspace.merge.three_way import Merged, merge

alike = st.lists(st.sampled_from(["", "}", "a", "b", "c"]), max_size=14)
MOVES = ["keep", "keep", "change", "delete", "append"]


def file(lines):
    return FileState("".join(f"{line}\n" for line in lines).encode())


def changed(line, move, who):
    own = f"{who} {line}"
    return {"keep": [line], "change": [own], "delete": [], "append": [line, own]}[move]


def check_diff(a, b):
    i = j = 0
    for at_i, at_j, size in matching_blocks(a, b):
        assert at_i >= i and at_j >= j and size > 0
        i, j = at_i + size, at_j + size
        assert a[at_i:i] == b[at_j:j] and i <= len(a)
    rebuilt = list(a)
    for start, end, new_start, new_end in reversed(differences(a, b)):
        rebuilt[start:end] = b[new_start:new_end]
    assert rebuilt == b


@settings(max_examples=500)
@given(alike, alike)
def test_any_diff_is_valid(a, b):
    check_diff(a, b)


@pytest.mark.parametrize("edits", [10, 3000])
def test_a_long_diff_of_alike_lines_stays_small(edits):
    chance = random.Random(1)
    a = chance.choices(["", "}", "else", "return"], k=30_000)
    b = list(a)
    for _ in range(edits):
        at = chance.randrange(len(b))
        b[at : at + chance.randrange(2)] = ["new"] * chance.randrange(2)
    check_diff(a, b)
    assert sum(size for _, _, size in matching_blocks(a, b)) >= len(a) - edits


def test_one_moved_line_does_not_mislead_the_diff():
    body = ["x", "y"] * 500
    assert len(differences(["moved", *body], [*body, "moved"])) == 2
    assert (1, 0, 1000) in matching_blocks(["moved", *body], [*body, "moved"])


@settings(max_examples=500)
@given(st.lists(st.tuples(st.sampled_from(MOVES), st.booleans()), max_size=12))
def test_disjoint_changes_always_merge(plan):
    base, staged, user, both = [], [], [], []
    for number, (move, by_user) in enumerate(plan):
        line = f"line {number}"
        # What is added between two lines belongs to neither, so give it a line of its own below.
        tail = [f"after {number}"] if move == "append" else []
        base += [line, *tail]
        staged += changed(line, "keep" if by_user else move, "model") + tail
        user += changed(line, move if by_user else "keep", "user") + tail
        both += changed(line, move, "user" if by_user else "model") + tail
    assert merge(file(base), file(staged), file(user)) == Merged(file(both))


@settings(max_examples=1000)
@given(alike, alike, st.data())
def test_no_merge_drops_a_line_the_user_typed(base, staged, data):
    user, typed = [], []
    for number, line in enumerate(base):
        lines = changed(line, data.draw(st.sampled_from(MOVES)), f"typed {number}")
        user += lines
        typed += [each for each in lines if each.startswith("typed")]
    merged = merge(file(base), file(staged), file(user)).state.data.decode().split("\n")
    assert [line for line in merged if line.startswith("typed")] == typed


@settings(max_examples=500)
@given(alike, alike)
def test_a_change_that_has_landed_is_not_made_twice(base, staged):
    base, staged = (["first", "fence", *lines] for lines in (base, staged))
    user = file(["typed", *staged[1:]])
    assert merge(file(base), file(staged), user) == Merged(user)


@pytest.mark.parametrize(
    ("base", "staged", "user", "merged", "conflict"),
    [
        ("#todo a", "#todo A", "a", "A", False),
        ("a b", "A b", "a B", "A B", False),
        ("a b c", "a X c", "a X C", "a X C", False),
        ("a b c", "X Y c", "a Y Z", "a Y Z", True),
        ("a b", "a new b", "a new B", "a new B", False),
        ("x x x x x x", "x M x x x x", "x x x x U x", "x M x x U x", False),
        ("a b c d", "A b c M", "a b c U", "A b c U", True),
        ("a b c", "a c", "a B c", "a B c", True),
        ("a b c", "a B c", "a c", "a c", True),
        ("a b", "a M b", "a U b", "a U b", True),
        # The user's move looks like the model's deletion, and an insertion above it.
        ("a c c", "a", "c c a", "c c a", True),
        ("c b a b b b c", "c b a b c", "b b b a b c", "b b b a b c", True),
        ("a b b a b", "a a b a", "a X b b b a", "a X b b b a", True),
        # Both added an `a` among repeated lines, and it may be the same one.
        ("c a a c b a c", "c a a a b a c", "a a a c b a c", "a a a c b a c", True),
        ("d b c e a b", "d b c c a e e", "d b c a e a b a", "d b c a e a b a", True),
        # One side's insertion holds the other's.
        ("f", "f g return", "f return", "f return", True),
        ("f", "f return", "f g return", "f g return", True),
        ("f", "f return g", "f return", "f return", True),
        # The edit has landed, and the user then rewrote or moved lines.
        ("a b", "a b new", "a new mine", "a new mine", True),
        ("a b c d e", "a new b c d e", "a b c d new e", "a b c d new e", True),
        ("c _ a", "new _ a", "c _ c new", "c _ c new", True),
        ("c _ _ } _ b", "c _ _ c _ _", "c _ _ _ } _ b", "c _ _ _ } _ b", True),
        ("b } b a _ a b", "b } b a a _ _ b", "b a a a a b", "b a a a a b", True),
        ("a } a", "a new a } a", "a } a new b", "a } a new b", True),
        ("a _ _ b", "a _ b", "A _ b", "A _ b", True),
        ("a b c d e", "a new b c d E", "a new b c d e", "a new b c d E", False),
        # Both add a common line, far apart.
        ("a } b c d", "a } } b c d", "a } b c d }", "a } } b c d }", False),
        ("a b c d", "a f return b c d", "a b c g return d", "a f return b c g return d", False),
    ],
)
def test_lines(base, staged, user, merged, conflict):
    result = merge(*(file(text.split()) for text in (base, staged, user)))
    assert result == Merged(file(merged.split()), conflict)


@pytest.mark.parametrize(
    ("base", "staged", "user", "merged"),
    [
        (b"a\nb\n", b"a\nB\nC\n", b"a\r\nb\r\n", b"a\r\nB\r\nC\r\n"),
        (b"a\nb", b"a\nB", b"a\nb\n", b"a\nB\n"),
        (b"a\nb", b"a\nb\nc", b"A\nb", b"A\nb\nc"),
        (b"a\r\nb\nc\r\n", b"A\r\nb\nc\r\n", b"a\r\nb\nC\r\n", b"A\r\nb\nC\r\n"),
        (b"\xe9\nb\n", b"e\nb\n", b"\xe9\n\xf1\n", b"e\n\xf1\n"),
        (b"\xe9\nb\n", b"\xe9\n\xf1\n", "é\nb\n".encode(), "é\nñ\n".encode()),
        tuple(text.encode("utf-16") for text in ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n")),
    ],
)
def test_line_ends_and_encodings_merge_too(base, staged, user, merged):
    assert merge(*map(FileState, (base, staged, user))) == Merged(FileState(merged))


@pytest.mark.parametrize(
    ("base", "staged", "user"),
    [
        (None, file("a"), file("b")),
        (file("a"), None, file("b")),
        (file("a"), file("b"), None),
        (file("a"), file("b"), FileState(b"a\n", link=True)),
        (file("\0ab"), file("\0Ab"), file("\0aB")),
    ],
)
def test_whole_files_conflict(base, staged, user):
    assert merge(base, staged, user) == Merged(user, conflict=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_random_merges_are_right_by_git_or_by_the_property(family):
    outcomes, wrong = fuzz(family, 1, 250)
    assert not wrong
    assert outcomes["clean"] and outcomes["conflict"]


@pytest.mark.parametrize(
    ("base", "staged", "user", "merged", "words"),
    [
        ("f", "fgr", "fr", "fgr", "not whole"),
        ("ab", "Ab", "aB", "Ab", "not whole"),
        ("abc", "aXbc", "abC", "abXC", "not whole"),
        ("ab", "abX", "aXm", "aXmX", "twice"),
    ],
)
def test_the_property_rejects_wrong_merges(base, staged, user, merged, words):
    assert words in fault(Case(list(base), list(staged), list(user)), list(merged), None)


def test_a_long_file_of_alike_lines_merges():
    base = ["0"] * 20_000
    staged, user, both = list(base), list(base), list(base)
    for at in range(20, len(base), 100):
        staged[at] = both[at] = f"model {at}"
        user[at + 50] = both[at + 50] = f"user {at}"
    assert merge(file(base), file(staged), file(user)) == Merged(file(both))


def test_a_mode_change_merges_with_a_text_change():
    merged = merge(FileState(b"a"), FileState(b"b"), FileState(b"a", 0o755))
    assert merged == Merged(FileState(b"b", 0o755))
