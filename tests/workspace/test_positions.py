import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.workspace.buffers import Buffers, name_in, path_of, uri_of
from tandem.workspace.text.positions import Mapper, Position, TextEdit, minimal_edits, splice

texts = st.text("ab é😀\u2028\x0c\r\n\n", max_size=25)
encodings = st.sampled_from(["utf-8", "utf-16", "utf-32"])
positions = st.builds(Position, st.integers(0, 8), st.integers(0, 12))


def offset_as_an_editor_counts(text, position, encoding):
    codec, size = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}[
        encoding
    ]
    pieces = re.split(r"(\r\n|\r|\n)", text)
    line = pieces[2 * position.line].encode(codec)
    assert position.character * size <= len(line)
    before = line[: position.character * size].decode(codec)
    return len("".join(pieces[: 2 * position.line]) + before)


@settings(max_examples=600)
@given(texts, texts, encodings)
def test_edits_reproduce_the_new_text(old, new, encoding):
    text, limit = old, len(old)
    for edit in reversed(minimal_edits(old, new, encoding)):
        start, end = (offset_as_an_editor_counts(old, p, encoding) for p in (edit.start, edit.end))
        assert start <= end <= limit
        text, limit = text[:start] + edit.text + text[end:], start
    assert text == new


@given(texts, positions, positions, encodings, st.sampled_from([0, 2047, 2048, 5000]))
def test_splice_agrees_with_the_mapper(text, a, b, encoding, lines_above):
    text = "x" + "\r\n" * lines_above + text
    start, end = sorted(Position(p.line + lines_above, p.character) for p in (a, b))
    mapper = Mapper(text, encoding)
    expected = text[: mapper.offset(start)] + "new" + text[mapper.offset(end) :]
    assert splice(text, start, end, "new", encoding) == expected


def test_edits_are_minimal():
    edits = minimal_edits("a\n😀 = 1\nc\n", "a\n😀 = 22\nc\n", "utf-16")
    assert edits == [TextEdit(Position(1, 5), Position(1, 6), "22")]


def test_positions_out_of_range_are_clamped():
    mapper = Mapper("a😀\r\nb", "utf-16")
    offsets = [mapper.offset(Position(*at)) for at in [(0, 2), (0, 3), (0, 99), (1, 99), (9, 0)]]
    assert offsets == [1, 2, 2, 5, 5]


@pytest.mark.parametrize(
    ("uri", "windows", "name"),
    [
        ("file:///a/c%2B%2B%20%C3%A9.py", False, "/a/c++ é.py"),
        ("file:///a/c++ é#1?.py", False, "/a/c++ é#1?.py"),
        ("file:/a/b", False, "/a/b"),
        ("FILE://localhost/a", False, "/a"),
        ("file:///c%3A/Users/a", True, "C:/Users/a"),
        ("file://server/share/a", True, "//server/share/a"),
        ("file://server/share/a", False, None),
        ("file:///a%00", False, None),
        ("untitled:Untitled-1", False, None),
    ],
)
def test_uris(uri, windows, name):
    assert name_in(uri, windows=windows) == name


def test_buffers_are_found_by_real_path_and_keep_the_editors_spelling(project):
    real = project.save("a b.py", "")
    link = project.root.with_name("link")
    link.symlink_to(project.root)
    buffers = Buffers()
    buffers.set(uri_of(real), "by its real name", 1)
    buffers.set(uri_of(link / "a b.py"), "by the link", 1)
    assert path_of(uri_of(link / "a b.py")) == real
    assert buffers.get(real).uri == uri_of(link / "a b.py")
    buffers.close(uri_of(link / "a b.py"))
    assert [buffer.text for buffer in buffers] == ["by its real name"]
    assert buffers.set("untitled:1", "", 1) is None
