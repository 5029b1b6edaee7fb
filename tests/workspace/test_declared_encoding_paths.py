"""Searching and applying read a file in the encoding that it declares."""

import asyncio
from types import SimpleNamespace

from tandem.workspace.apply.plan import route
from tandem.workspace.buffers import Buffers
from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView

TEXT = "# coding: cp1251\nword = 'да'\n"


def project(tmp_path):
    view = ProjectView(tmp_path, Buffers(), Stage())
    path = view.root / "a.py"
    path.write_bytes(TEXT.encode("cp1251"))
    return view, path


def test_grep_finds_text_in_the_declared_encoding(tmp_path):
    view, path = project(tmp_path)
    assert len(asyncio.run(view.grep("да", path, None, 10))) == 1


def test_an_edit_reaches_the_buffer_in_the_declared_encoding(tmp_path):
    view, path = project(tmp_path)
    view.buffers.set(path.as_uri(), TEXT, 1)
    old = view.layers_reader(path)().disk
    new = FileState(TEXT.replace("да", "нет").encode("cp1251"), old.mode)
    view.stage.put(Change(path, old, new))
    planned = route(view.layers_reader(path)(), SimpleNamespace(encoding="utf-16"), "disk")
    assert [edit.text for edit in planned.operations[0].edits] == ["нет"]
