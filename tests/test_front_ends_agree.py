"""One chat, played in each front end: all show the same rows, live and reopened.

`recorded_chat.json` has those rows, and the chat's state, which the extension's tests draw. To
renew the state after a change to `ChatState`, run this with `RECORD=1`.
"""

import json
import os
import re
from pathlib import Path

import pytest

from editors.terminal import Chat
from kit.acp_client import Client, Failed
from kit.editor import Editor, until
from kit.model import Reply
from kit.world import edit, read
from tandem.app.commands.table import slash_names

RECORDING = Path(__file__).with_name("recorded_chat.json")
FIRST, SECOND = "Double x.", "And now?"
ROWS = [
    FIRST,
    "Let me look.",
    "Read a.py",
    "Read missing.py",
    "Edit a.py",
    "It is doubled.",
    "Applied the edits to a.py.",
    SECOND,
    "Nothing is left.",
]
WITHOUT_PROMPTS = [row for row in ROWS if row not in (FIRST, SECOND)]
"""Where the user's own words are on the screen already."""


@pytest.fixture(autouse=True)
def script(world):
    world.save("a.py", "x = 1\n")
    looking = Reply("Let me look.", [read("a.py"), read("missing.py")])
    world.model.play(looking, edit("a.py", "1", "2"), "It is doubled.", "Nothing is left.")


def rows_in(text):
    return re.findall("|".join(map(re.escape, ROWS)), text.replace("`", ""))


def rows_of_state(state):
    words = (item.get("text") or f"{item.get('tool')} {item.get('title')}" for item in state)
    return rows_in("\n".join(words))


def rows_of_updates(updates):
    def words(update):
        if update["sessionUpdate"].endswith("message_chunk"):
            return update["content"]["text"]
        return update.get("title", "") if update.get("status") in ("completed", "failed") else ""

    return rows_in("".join(map(words, updates)))


def comparable(state, root):
    """Without what differs from run to run: ids, paths, times and the size of the requests."""
    text = json.dumps(state).replace(state["chat"], "0123456789").replace(str(root), "/project")
    text = re.sub(r'("(?:ms|\w+_tokens)": )\d+', r"\g<1>1", text)
    text = re.sub(r"[\d,]+ tokens in, [\d,]+ out", "1 tokens in, 1 out", text)
    return json.loads(re.sub(r"call_\d+", "call", text))


async def start_editor(world):
    editor = Editor()
    editor.changes = []
    editor.client.protocol.fm.features["tandem/stateChanged"] = lambda change: (
        editor.changes.append(plain(change))
    )
    await editor.start(world.env, [world.root], options={"state": True, "own_ui": True})
    return editor


def plain(value):
    """The client gives JSON objects as named tuples."""
    if hasattr(value, "_asdict"):
        return {name: plain(each) for name, each in value._asdict().items()}
    return [plain(each) for each in value] if isinstance(value, list) else value


async def state_in(editor, chat):
    return plain(await editor.client.protocol.send_request_async("tandem/state", {"chat": chat}))


async def page_in(editor, chat):
    await editor.command("show", chat)
    shown = await until(lambda: editor.client.shown_documents)
    return Path(shown[-1].uri.removeprefix("file://")).read_text()


async def test_an_editor_live_and_reopened(world):
    editor = await start_editor(world)
    chat = (await editor.run(FIRST))["chat"]
    await editor.command("apply", chat)
    await editor.run(SECOND, chat=chat)
    live, page = await state_in(editor, chat), await page_in(editor, chat)
    await editor.stop()

    followed, items = {}, {}
    for change in editor.changes:
        followed |= change["panels"]
        items |= dict(change["items"])
    assert followed | {"items": [items[at] for at in range(len(items))]} == live
    assert rows_of_state(live["items"]) == rows_in(page) == ROWS

    editor = await start_editor(world)
    assert await state_in(editor, chat) == live
    assert await page_in(editor, chat) == page
    await editor.stop()

    recording = {"rows": ROWS, "state": comparable(live, world.root)}
    if os.environ.get("RECORD"):
        RECORDING.write_text(json.dumps(recording, indent=2) + "\n")
    assert json.loads(RECORDING.read_text()) == recording


def test_an_acp_client_live_and_reopened(world):
    live = Client(world)
    chat = live.new()
    for prompt in (FIRST, "/apply", SECOND):
        live.prompt(prompt)
    live.close()
    assert rows_of_updates(live.updates) == WITHOUT_PROMPTS

    later = Client(world)
    later.load(chat)
    later.close()
    assert rows_of_updates(later.updates) == ROWS


def test_an_acp_client_gets_an_answer_to_every_slash_command(world):
    client, refused = Client(world), {}
    client.new()
    client.prompt(FIRST)
    client.prompt("/diff")
    assert "+x = 2" in client.said()
    for name in slash_names():
        try:
            client.prompt(f"/{name}")
        except Failed as error:
            refused[name] = str(error)
    client.close()
    assert not {name for name, why in refused.items() if why == "Internal error"}
    assert refused.keys().isdisjoint({"diff", "export", "context", "status", "jobs"})


def test_the_terminal_chat_live_and_reopened(world):
    with Chat(world.root, world.env) as live:
        live.launch()
        live.send(FIRST)
        live.pick("Apply")
        live.see("Applied the edits")
        live.send(SECOND)
        live.see(ROWS[-1])
        live.until_idle()
        assert rows_in(live.screen(scrollback=True)) == ROWS

    [summary] = world.cli("chats", "--json").lines
    with Chat(world.root, world.env) as later:
        later.launch("chat", summary["chat"])
        later.see(ROWS[-1])
        assert rows_in(later.screen(scrollback=True)) == ROWS


def test_the_command_line_live_and_reopened(world):
    first = world.cli("run", FIRST)
    [summary] = world.cli("chats", "--json").lines
    applied = world.cli("apply", summary["chat"])
    second = world.cli("run", "--chat", summary["chat"], SECOND)
    assert rows_in(first.err + applied.err + applied.out.decode() + second.err) == WITHOUT_PROMPTS
    assert rows_in(world.cli("show", summary["chat"]).out.decode()) == ROWS
    assert rows_in(world.cli("attach", summary["chat"]).err) == ROWS[-1:]


async def test_an_editor_that_restarts_still_knows_what_is_unsaved(world):
    editor = await start_editor(world)
    buffer = editor.open(world.root / "a.py")
    chat = (await editor.run(FIRST))["chat"]
    await editor.command("apply", chat)
    await editor.stop()

    editor = await start_editor(world)
    assert (await state_in(editor, chat))["unsaved"] == ["a.py"]
    editor.open(world.root / "a.py", buffer.text)
    assert (await state_in(editor, chat))["unsaved"] == ["a.py"]
    world.save("a.py", buffer.text)
    assert (await state_in(editor, chat))["unsaved"] == []
    await editor.stop()
