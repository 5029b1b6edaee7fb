"""Setting up a model in the terminal chat, and what plain `tandem` says as it starts."""

import tomllib

import pytest

from editors.terminal import Chat
from kit.world import write

KEY = "sk-ant-api03-Zx81kQm4Lp72Vb90Tn35Hs"
KEYRING = """
import pathlib
from keyring.backend import KeyringBackend

class InFiles(KeyringBackend):
    priority = 1

    def set_password(self, service, name, key):
        pathlib.Path(__file__).with_name(name).write_text(key)

    def get_password(self, service, name):
        file = pathlib.Path(__file__).with_name(name)
        return file.read_text() if file.exists() else None
"""


@pytest.fixture
def chat(world):
    del world.env["OPENAI_API_KEY"]
    world.env["ANTHROPIC_BASE_URL"] = world.model.url
    world.config_file.write_bytes(b"\xef\xbb\xbf# Mine.\r\n[limits]\r\nsteps = 7\r\n")
    with Chat(world.root, world.env) as terminal:
        yield terminal


def saved(world):
    return tomllib.loads(world.config_file.read_text("utf-8-sig"))


def test_a_key_goes_to_the_keyring_and_the_prompt_is_then_sent(world, chat, tmp_path):
    (tmp_path / "ring").mkdir()
    (tmp_path / "ring/ring.py").write_text(KEYRING)
    world.env |= {"PYTHONPATH": str(tmp_path / "ring"), "PYTHON_KEYRING_BACKEND": "ring.InFiles"}
    world.model.play("Hello there.")
    chat.launch("Say hello.")
    chat.see("config.toml")
    chat.pick("Enter a provider's key")
    chat.pick("Anthropic")
    chat.see("Paste your Anthropic key")
    chat.paste(KEY)
    chat.see("*" * len(KEY))
    chat.press("Enter")
    chat.see("Hello there.")
    assert world.cli("run", "Again.").code == 0
    assert [each.headers["x-api-key"] for each in world.model.requests] == [KEY, KEY]
    assert saved(world) == {"model": "anthropic/claude-sonnet-5-6", "limits": {"steps": 7}}
    assert "# Mine." in world.config_file.read_text()
    files = (each for each in world.home.rglob("*") if each.is_file())
    assert not any(KEY.encode() in each.read_bytes() for each in files)
    assert KEY not in chat.screen(scrollback=True)


def test_a_local_server_is_asked_for_its_models(world, chat):
    world.model.pages["/v1/models"] = {"data": [{"id": "qwen"}, {"id": "devstral"}]}
    world.model.play("Hello there.")
    chat.launch()
    chat.pick("Use a local server")
    chat.see("localhost:11434")
    chat.press("C-u")
    chat.send(f"{world.model.url}/v1")
    chat.pick("devstral")
    chat.see("is saved")
    chat.send("Say hello.")
    chat.see("Hello there.")
    assert saved(world)["model"] == "openai/devstral"


def test_the_demo_needs_no_model_and_a_refused_prompt_leaves_the_draft(world, chat):
    chat.launch("Say hello.", rows=50)
    chat.pick("See the demo")
    chat.until(lambda: "verified" in chat.screen(scrollback=True), "for the demo")
    chat.see("1  Enter a provider's key")
    chat.press("Escape")
    chat.see("Your prompt was not sent")
    chat.send("/status")
    chat.see("· idle")
    chat.press("Up", "Up")
    chat.see("> Say hello.")


def test_a_new_chat_mentions_one_that_has_edits_staged(world):
    world.model.play(write("a.py", "x = 1\n"))
    world.cli("run", "Add a module.")
    with Chat(world.root, world.env) as chat:
        chat.launch()
        chat.see("“Add a module.” has 1 file staged: /chats ")
