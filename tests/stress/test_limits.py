"""Input past a stated limit is refused with the limit's name, and the server goes on."""

import os

import pytest
from pygls.exceptions import JsonRpcException

from kit.footprint import assert_returns_to, footprint
from kit.world import read, write
from tandem.app.frontend import PROMPT_CHARACTERS
from tandem.core.calls.batch import CALLS_PER_STEP
from tandem.lsp.stdio import MESSAGE_BYTES
from tandem.workspace.disk.files import MAX_FILE_BYTES

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_file_of_gigabytes_is_not_read(editor, world):
    os.truncate(world.save("huge.txt", ""), 100 * MAX_FILE_BYTES)
    world.model.play(read("huge.txt"))
    await editor.run()
    assert "the limit is 32 MB" in world.result(0)


async def test_a_step_with_too_many_calls(editor, world):
    world.model.play([write(f"{number}.txt", "text\n") for number in range(CALLS_PER_STEP + 50)])
    ended = await editor.run()
    assert len(ended["changed"]) == CALLS_PER_STEP
    assert world.result(0).count(f"{CALLS_PER_STEP} calls at most") == 50


async def test_a_prompt_that_is_too_long(editor, world):
    with pytest.raises(JsonRpcException, match=f"{PROMPT_CHARACTERS:,} characters"):
        await editor.run("x" * (PROMPT_CHARACTERS + 1))
    assert not world.model.requests


async def test_a_message_that_is_too_large_is_not_kept(editor, world):
    await editor.run()
    before, pipe, megabyte = footprint(editor.process.pid), editor.process.stdin, b" " * 2**20
    pipe.write(b"Content-Length: %d\r\n\r\n" % (MESSAGE_BYTES + 2**20))
    for _ in range(MESSAGE_BYTES // 2**20):
        pipe.write(megabyte)
        await pipe.drain()
    await assert_returns_to(before, editor.process.pid)
    pipe.write(megabyte)
    assert (await editor.run())["reason"] == "done"
