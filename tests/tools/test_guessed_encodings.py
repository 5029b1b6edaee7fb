"""Files that are not UTF-8 and do not say what they are."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.world import edit, read
from tandem.workspace.disk.files import FileState
from tandem.workspace.merge.hunks import hunks, only
from tandem.workspace.merge.three_way import merge
from tandem.workspace.stage import Change
from tandem.workspace.text.file_text import FileText

COMMENTS = {
    "gbk": "初始化数据库连接，如果失败则重试三次",
    "cp932": "ファイルを開いて、設定を読み込む",
    "cp1251": "Вычисляет сумму заказа без доставки",
}
WESTERN = ["café", "£100", "Copyright © 1999", "São Paulo", "it’s", "Übergröße", "°C ±1 µs"]
CHINESE = f"// {COMMENTS['gbk']}\n".encode("gbk")
CODE = b"a = 1\nb = 2\nc = 3\nd = 4\n"


@pytest.mark.parametrize("text", WESTERN)
def test_short_western_text_stays_right(text):
    assert FileText.decode(text.encode("cp1252")).plain == text


@pytest.mark.parametrize("encoding", COMMENTS)
async def test_a_file_is_read_as_a_guess_and_edited_in_its_encoding(world, agent, encoding):
    comment = COMMENTS[encoding]
    path = world.save("a.c", f"// {comment}\r\nint a;\r\n".encode(encoding))
    script = read("a.c"), edit("a.c", "int a;", f"int b; // {comment[:4]}")
    await agent.run(*script, settings={"apply": "auto"})
    assert comment in world.result(0)
    assert f"a guess: {encoding}" in world.result(0)
    assert path.read_bytes() == f"// {comment}\r\nint b; // {comment[:4]}\r\n".encode(encoding)


async def test_utf8_is_no_guess(world, agent):
    world.save("a.c", "// café\n")
    await agent.run(read("a.c"))
    assert "guess" not in world.result(0)


async def test_edits_keep_the_guess_although_what_is_left_looks_different(world, agent):
    path = world.save("a.c", CHINESE + "// 中\nint a;\n".encode("gbk"))
    script = edit("a.c", CHINESE.decode("gbk"), ""), edit("a.c", "int a;", "int a; // 文")
    await agent.run(*script, settings={"apply": "auto"})
    assert path.read_bytes() == "// 中\nint a; // 文\n".encode("gbk")


@pytest.mark.parametrize("rest", ["中", "模"], ids=["looks western", "is valid utf-8"])
def test_a_merge_keeps_the_bytes_when_one_side_looks_like_another_encoding(rest):
    kept, typed = f"// {rest}\n".encode("gbk"), "// 返回用户名\n".encode("gbk")
    base, staged, user = CHINESE + CODE + kept, CODE + kept, CHINESE + CODE + kept + typed
    merged = merge(*map(FileState, (base, staged, user)))
    assert merged.state.data == CODE + kept + typed


def test_one_hunk_can_be_taken_when_the_other_changes_the_guess():
    kept = "// 中\n".encode("gbk")
    new = CODE + kept + b"e = 5\n"
    change = Change(Path("a.c"), FileState(CHINESE + CODE + kept), FileState(new))
    assert only(change, hunks(change)[1].id).new.data == CHINESE + new


PIECES = [
    CHINESE,
    COMMENTS["cp932"].encode("cp932"),
    b"\xee\xe0",
    b"\x87\x90",
    b"\x81",
    b"\xc3\xa9",
]


@given(st.lists(st.lists(st.sampled_from([*PIECES, b"\n", b"a"])).map(b"".join), max_size=3))
def test_every_version_comes_back_exactly(versions):
    assert [FileText.decode(data, None, versions).encode() for data in versions] == versions
