"""A session of the Agent Client Protocol is a chat."""

import json
import subprocess

import psutil
import pytest

from kit.acp_client import Failed
from kit.model import Call, Failure, Reply
from kit.needs import program
from kit.processes import command_line
from kit.world import TANDEM, bash, edit, eventually, write


def test_a_chat_from_the_terminal_is_listed_replayed_and_continued(world, connect):
    world.save("a.py", "x = 1\n")
    world.model.play(edit("a.py", "1", "2"), "Doubled.")
    chat = world.cli("run", "--json", "Double it.").lines[-1]["chat"]
    client = connect()
    [listed] = client.request("session/list", cwd=str(world.root))["sessions"]
    assert (listed["sessionId"], listed["title"]) == (chat, "Double it.")

    client.load(chat)
    assert client.said("user_message_chunk") == "Double it." and "Doubled." in client.said()
    assert [call["title"] for call in client.of_kind("tool_call")] == ["Edit a.py"]
    assert "Staged: a.py" in client.said()
    client.prompt("Why?")
    assert "Double it." in world.model.requests[-1].text
    assert b"Why?" in world.cli("show", chat).out
    with pytest.raises(Failed, match="no chat"):
        client.load("missing")


def test_the_pickers_set_the_next_prompts_mode_model_and_reasoning(world, connect):
    world.configure(fallback_models=["openai/other"])
    client = connect()
    client.new()
    options = {each["id"]: each for each in client.opened["configOptions"]}
    assert [each["value"] for each in options["model"]["options"]] == [
        "openai/mock",
        "openai/other",
    ]
    assert options["reasoning"]["category"] == "thought_level"
    client.pick("model", "openai/other")
    client.pick("reasoning", "high")
    client.request("session/set_mode", sessionId=client.session, modeId="read")
    client.prompt("What is this?")
    [request] = world.model.requests
    assert (request.body["model"], request.body["reasoning_effort"]) == ("other", "high")
    assert "you cannot change files" in request.text
    with pytest.raises(Failed, match="mode"):
        client.pick("mode", "reckless")
    with pytest.raises(Failed, match="no option"):
        client.pick("sandbox", "off")


def test_the_pickers_show_what_an_unfinished_run_carries_over(world, connect):
    world.model.play(Failure(401, "Incorrect API key"))
    flags = "--mode", "read", "--reasoning", "high", "--json"
    ended = world.cli("run", *flags, "Look.").lines[-1]
    assert ended["reason"] == "error"
    client = connect()
    loaded = client.load(ended["chat"])
    shown = [each["currentValue"] for each in loaded["configOptions"]]
    assert shown == ["read", "openai/mock", "high"] and loaded["modes"]["currentModeId"] == "read"
    for _ in range(2):  # they stay true after that run is done
        world.model.play(write("a.py", "x = 1\n"))
        client.prompt("Write.")
    assert not client.asked and world.model.requests[-1].body["reasoning_effort"] == "high"


def test_without_a_key_the_client_is_told_how_to_set_one(world, connect):
    del world.env["OPENAI_API_KEY"]
    world.config_file.write_text("")
    with pytest.raises(Failed, match="API_KEY") as failure:
        connect().new()
    assert failure.value.code == -32000


def test_a_client_that_dies_ends_the_run_and_its_jobs_and_the_stage_is_kept(world, client):
    world.configure(permissions={"allow": ["run(*)"]})
    job = bash("sleep 987", run_in_background=True)
    world.model.play(write("a.py", "x = 1\n"), job, Reply("Hm", stall=60))
    prompt = [{"type": "text", "text": "Go."}]
    client.start_request("session/prompt", sessionId=client.session, prompt=prompt)
    eventually(lambda: len(world.model.requests) == 3)
    children = psutil.Process(client.process.pid).children(recursive=True)
    assert any("987" in " ".join(command_line(child)) for child in children)

    client.close()
    assert not psutil.wait_procs(children, timeout=30)[1]
    [chat] = world.cli("chats", "--json").lines
    assert (chat["reason"], chat["staged"]) == ("cancelled", 1)


def test_acpx_drives_a_turn_from_prompt_to_apply(world):
    world.save("a.py", "x = 1\n")
    world.model.play(edit("a.py", "1", "2"), "Doubled.")
    flags = ["--agent", f"{TANDEM} acp", "--approve-all", "--format", "json"]
    done = subprocess.run(
        [program("acpx"), *flags, "exec", "Double it."],
        cwd=world.root,
        env=world.env,
        capture_output=True,
        check=True,
    )
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    assert messages[-1]["result"]["stopReason"] == "end_turn" and world.text("a.py") == "x = 2\n"
    assert "fs/write_text_file" in [message.get("method") for message in messages]


@pytest.mark.parametrize("editor", ["zed", "jetbrains"])
def test_the_printed_config_starts_the_agent(world, editor):
    lines = world.cli("setup", editor).out.decode().splitlines()
    config = json.loads("".join(line for line in lines if not line.startswith("//")))
    entry = config["agent_servers"]["Tandem"]
    assert [entry["command"], *entry["args"]] == [TANDEM, "acp"]


def test_a_client_that_loads_a_running_chat_follows_it_and_can_approve(world, connect):
    world.configure(mode="ask")
    world.model.play(write("a.py", "x = 1\n"), "It is written.")
    chat = world.cli("run", "--detach", "Write it.").out.decode().strip()
    client = connect()
    client.choose = lambda request: "allow_once"
    client.load(chat)
    client.until(lambda: "It is written." in client.said())
    assert client.said("user_message_chunk") == "Write it."
    assert len(client.asked) == 1


def test_a_sessions_other_folders_are_part_of_the_view(world, connect):
    library = world.save("../lib/a.py", "x = 1\n").parent.resolve()
    world.model.play(Call("Grep", pattern="x = "))
    client = connect()
    opened = client.request(
        "session/new", cwd=str(world.root), mcpServers=[], additionalDirectories=[str(library)]
    )
    client.session = opened["sessionId"]
    client.prompt("Where is x?")
    assert world.result(0) == "../lib/a.py:1:x = 1"
