import codecs
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.workspace.text.file_text import FileText
from tandem_tools.contract import Splice

PIECES = [
    b"a",
    b"key",
    b" ",
    b"\n",
    b"\r\n",
    b"\r",
    b"\xe9",
    b"\xc3\xa9",
    b"\xff",
    b"\x81",
    b"\x0c",
]
MARKS = [b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_LE]
DECLARATIONS = [b"# coding: %b\n" % name for name in b"cp932 utf-7 hex utf-16 nope idna".split()]
untidy = st.lists(st.sampled_from(PIECES), max_size=20).map(b"".join)
any_bytes = st.tuples(st.sampled_from(MARKS + DECLARATIONS), untidy | st.binary()).map(b"".join)
typed = st.text("ab \n", max_size=8)


def replaced(data, old, new, name="a"):
    text = FileText.decode(data, Path(name))
    start = text.plain.index(old)
    return text.spliced([Splice(start, start + len(old), new)]).encode()


@settings(max_examples=500)
@given(any_bytes)
def test_any_bytes_round_trip_and_read_as_valid_unicode(data):
    text = FileText.decode(data, Path("a.py"))
    assert text.encode() == data
    assert b"\r" not in text.plain.encode()


@settings(max_examples=500)
@given(untidy, untidy, untidy, typed, st.sampled_from(MARKS[:2]))
def test_any_edit_leaves_all_other_bytes_alone(before, inside, after, new, mark):
    text = FileText.decode(mark + before + b"<" + inside + b">" + after)
    if text.codec.wide:
        return
    start, end = text.plain.index("<"), text.plain.index(">") + 1
    edited = text.spliced([Splice(start, end, new)])
    assert edited.plain == text.plain[:start] + new + text.plain[end:]
    assert edited.encode().startswith(mark + before) and edited.encode().endswith(after)


@settings(max_examples=300)
@given(untidy, typed, st.data())
def test_a_rewrite_gives_exactly_the_text_asked_for(data, new, draw):
    text = FileText.decode(data)
    cut = draw.draw(st.integers(0, len(text.plain)))
    wanted = text.plain[:cut] + new + text.plain[cut + 2 :]
    assert text.rewritten(wanted).plain == wanted


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1"])
def test_new_lines_take_the_files_encoding_and_line_end(encoding, end):
    def saved(text):
        return text.replace("\n", end).encode(encoding)

    data = saved("café\nkey = 1\nlast")
    assert FileText.decode(data).plain == "café\nkey = 1\nlast"
    assert replaced(data, "= 1", "= 2\nñ") == saved("café\nkey = 2\nñ\nlast")
    assert replaced(data, "last", "last\nmore") == saved("café\nkey = 1\nlast\nmore")


def test_in_a_mixed_file_new_lines_end_as_their_neighbours_do():
    data = b"a\r\nb\r\nc\nd\r\n"
    assert replaced(data, "c", "c\nnew") == b"a\r\nb\r\nc\nnew\nd\r\n"
    assert replaced(data, "a\nb\nc\nd", "A\nb\nc\nD") == b"A\r\nb\r\nc\nD\r\n"


def test_a_rewrite_keeps_the_bytes_of_the_lines_that_stay():
    text = FileText.decode(b"\xc3\xa9 \xff\r\nb\nold \xfe\r\nd\r")
    assert text.plain == "é \ufffd\nb\nold \ufffd\nd\n"
    rewritten = text.rewritten("é \ufffd\nb\nnew \ufffd\nd\n")
    assert rewritten.encode() == b"\xc3\xa9 \xff\r\nb\nnew \xfe\r\nd\r"


def test_a_declared_encoding_is_used():
    source = "# coding: shift_jis\nname = '日本'\n"
    assert FileText.decode(source.encode("shift_jis"), Path("a.py")).plain == source


@pytest.mark.parametrize(
    ("name", "head", "encoding"),
    [
        ("a.py", "# -*- coding: latin-1 -*-", "latin-1"),
        ("a.py", "#!/bin/python\r\n# coding=latin-1", "latin-1"),
        ("tool", "#!/usr/bin/env python3\n# coding: latin-1", "latin-1"),
        ("a.rb", "# Encoding: ISO-8859-1", "latin-1"),
        ("Rakefile", "#!/bin/rake\n# coding: iso-8859-1", "latin-1"),
        ("a.svg", "<?xml version='1.0' encoding='ISO-8859-1'?>", "latin-1"),
        ("a.md", "# Encoding: latin-1 pitfalls", "utf-8"),
        ("a.md", "<?xml version='1.0' encoding='ISO-8859-1'?>", "utf-8"),
        ("a.yaml", "# encoding: latin-1", "utf-8"),
        ("README", "# encoding: latin-1", "utf-8"),
        ("tool", "#!/bin/sh\n# encoding: latin-1", "utf-8"),
        ("a.py", "import os\n# coding: latin-1", "utf-8"),
        ("a.py", "#\n#\n# coding: latin-1", "utf-8"),
        ("a.rb", "# Notes\n# coding: iso-8859-1", "utf-8"),
        ("a.xml", "<?xml version='1.0'?><a encoding='latin-1'>", "utf-8"),
    ],
)
def test_a_declaration_counts_only_where_the_language_reads_it(name, head, encoding):
    assert replaced(f"{head}\n@\n".encode(), "@", "é", name) == f"{head}\né\n".encode(encoding)


def test_utf16_without_a_bom_is_binary():
    assert FileText.decode("some text\n".encode("utf-16-le")).binary


def test_text_that_the_encoding_cannot_hold_is_refused():
    with pytest.raises(UnicodeEncodeError):
        replaced(b"caf\xe9\n", "caf", "日本")


def test_overlapping_edits_are_refused():
    with pytest.raises(ValueError, match="overlap"):
        FileText("abcdef").spliced([Splice(0, 3, "x"), Splice(2, 4, "y")])
