"""Writes that meet typing, newer edits and conflicts. Each line is a word."""

import random
from pathlib import Path

import pytest

from fuzz.cases import Case, edited, lines
from fuzz.oracle import as_bytes, git_merge
from tandem.app.review.restage import sides_of
from tandem.workspace.amend import amend
from tandem.workspace.disk.files import FileState
from tandem.workspace.file_layers import FileLayers
from tandem.workspace.stage import Change
from tandem_tools.contract import ToolError

PATH = Path("/a")
BASE = "a b c d e f g h"


def file(words):
    if words is None:
        return None
    return FileState(as_bytes(words.split() if isinstance(words, str) else words))


def words(state):
    return state and " ".join(state.data.decode().split())


def layers(base, staged, user):
    user = file(user)
    plain = FileLayers(PATH, user, None, None, None, user, user, False)
    return plain.with_entry(Change(PATH, file(base), file(staged)))


def outcome(now, seen, new, aimed=False):
    """What the user would get by keeping their lines, and by taking the staged ones."""
    amended = amend(now, file(seen), file(new), aimed=aimed)
    [sides] = sides_of([now.with_entry(amended.entry)])
    return words(sides.mine), words(sides.theirs), amended.left_out


@pytest.mark.parametrize(
    ("staged", "user", "write", "theirs"),
    [
        ("a M c d e f g h", "a U c d e f g h", "a U c d e f N h", "a M c d e f N h"),
        ("a M c d e f g h", "a U c d e V g h", "a U c d e N g h", "a M c d e N g h"),
        ("a M c d e P g h", "a U c d e V g h", "a N c d e V g h", "a N c d e P g h"),
        ("a M c d e f g h", "a U c d e f g h", "a U M c d e f g h", None),
        ("a b c d e f g h M", "a b c d e f g h U", "a b c d e f g h U M", None),
        ("a M c d e f g h", "a c d e f g h", "a N c d e f g h", None),
        ("a e f g h", "a b U c d e f g h", "a U e f g h", None),
        (None, "a U c d e f g h", "a N c d e f g h", None),
        ("a M c d e f g h", None, "N", None),
    ],
)
def test_a_conflict_lasts_until_its_own_hunk_is_redone(staged, user, write, theirs):
    now = layers(BASE, staged, user)
    assert outcome(now, user, write, aimed=True) == (write, theirs or write, False)


@pytest.mark.parametrize(
    ("staged", "write"),
    [
        ("a M c d e f g h", "a U N d e f g h"),
        ("a M M M e f g h", "a U c N e f g h"),
        ("a M c d e f g h", None),
        (None, "a U c d e f N h"),
    ],
)
def test_a_write_that_would_displace_a_hidden_hunk_is_left_out(staged, write):
    user = "a U c d e f g h"
    assert outcome(layers(BASE, staged, user), user, write, aimed=True) == (user, staged, True)


@pytest.mark.parametrize("user", ["a U c d e f g h", "a c d e f g h"])
def test_a_small_edit_does_not_redo_a_large_hunk(user):
    staged, write = "a M P Q R f g h", "a N d e f g h"
    assert outcome(layers(BASE, staged, user), user, write, aimed=True) == (user, staged, True)


@pytest.mark.parametrize(("write", "is_redone"), [("a N c", False), ("a U M c", True)])
def test_a_command_redoes_a_hunk_only_by_making_the_same_change(write, is_redone):
    expected = (write, write, False) if is_redone else ("a U c", "a M c", True)
    assert outcome(layers("a b c", "a M c", "a U c"), "a U c", write) == expected


@pytest.mark.parametrize(
    ("staged", "left_out"), [("A B C D E F", False), ("A M B C D E F", True), ("A B C D M F", True)]
)
def test_formatting_again_redoes_only_formatting(staged, left_out):
    user = "a b c d u f"
    assert outcome(layers("a b c d e f", staged, user), user, user.upper())[2] == left_out


def test_a_late_write_yields_to_a_newer_edit_and_conflicts_with_typing():
    user = "a b c d e f U h"
    now = layers(user, "M b c d e f U h", user)
    assert outcome(now, BASE, "J b c K e f L h") == ("M b c K e f U h", "M b c K e f L h", True)


@pytest.mark.parametrize("write", [None, "a\0"])
def test_a_late_write_does_not_replace_a_file_that_was_edited_since(write):
    staged = "M b c d e f g h"
    assert outcome(layers(BASE, staged, BASE), BASE, write) == (staged, staged, True)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
async def test_a_lasting_conflict_keeps_the_files_bytes(project, encoding):
    text = "é\r\nb\r\nc\r\nd\r\ne"
    path = project.save("a", text.encode(encoding))
    await project.edit("a", "e", "thé")
    project.save("a", text.replace("e", "mine").encode(encoding))
    await project.edit("a", "b", "B\nB")
    [sides] = sides_of([project.view.layers_reader(path)()])
    assert sides.theirs.data == "é\r\nB\r\nB\r\nc\r\nd\r\nthé".encode(encoding)


@pytest.mark.parametrize("moved_before", [False, True])
async def test_a_move_does_not_drop_a_conflicting_hunk(project, moved_before):
    source, destination = project.save("a", "one\ntwo\n"), project.root / "b"
    await project.edit("a", "one", "staged")
    if moved_before:
        await project.view.move(source, destination)
    project.save("a", "typed\ntwo\n")
    before = project.stage.changes()
    with pytest.raises(ToolError, match="Conflict"):
        await project.view.move(source, destination)
    assert project.stage.changes() == before


def marked(chance, text, mark):
    """With new lines whose names start with `mark`. Only base lines are replaced."""
    text = list(text)
    for number in range(chance.randint(1, 3)):
        at = chance.randint(0, len(text))
        end = at + (at < len(text) and text[at].startswith("b") and chance.random() < 0.6)
        text[at:end] = [f"{mark}{number}"]
    return text


def having(mark, state):
    return {word for word in words(state).split() if word.startswith(mark)}


@pytest.mark.parametrize("seed", range(10))
def test_random_writes_lose_no_line_of_anyones(seed):
    chance = random.Random(seed)
    for _ in range(100):
        base = [f"b{number}" for number in range(chance.randint(4, 16))]
        staged, user = marked(chance, base, "m"), marked(chance, base, "u")
        now, views, expected = layers(base, staged, user), [base], having("m", file(staged))
        for turn in range(3):
            views.append(words(now.state).split())
            seen = chance.choice(views)
            write = marked(chance, seen, f"w{turn}_")
            amended = amend(now, file(seen), file(write))
            now = now.with_entry(amended.entry)
            if not amended.left_out:
                expected |= having(f"w{turn}_", file(write))
            [sides] = sides_of([now])
            assert having("u", sides.mine) == having("u", file(user))
            assert expected <= set(words(sides.theirs).split())
            assert len(set(words(sides.mine).split())) == len(words(sides.mine).split())


def test_away_from_a_conflict_a_write_merges_as_in_git(tmp_path):
    chance, compared = random.Random(0), 0
    for _ in range(200):
        base = [f"b{number}" for number in range(20)]
        staged, user = (marked(chance, base, mark) for mark in "mu")
        for side, line in ((staged, "staged"), (user, "typed")):
            side[-1:] = [line]
        now = layers(base, staged, user)
        view = words(now.state).split()
        write = marked(chance, view, "w")
        theirs = words(sides_of([now])[0].theirs).split()
        if by_git := git_merge(Case(view, write, theirs), tmp_path):
            mine, theirs, left_out = outcome(now, view, write)
            compared += not left_out
            assert left_out or (mine, theirs) == (" ".join(write), " ".join(by_git))
    assert compared > 100


def test_among_alike_lines_a_write_shows_exactly_or_is_said_to_be_left_out():
    chance = random.Random(0)
    for _ in range(2000):
        base = lines(chance, 3, 14)
        now = layers(base, edited(chance, base, 2), edited(chance, base, 2))
        write = file(edited(chance, now.state.data.decode().splitlines(), 1))
        amended = amend(now, now.state, write)
        assert amended.left_out or now.with_entry(amended.entry).state == write
