"""Being a good server, to any client and until any end."""

import json
import subprocess
import sys

import psutil
import pytest
from lsprotocol import types

from kit.editor import Editor
from kit.model import Reply
from kit.processes import is_running
from kit.world import bash, edit, eventually


class Wire:
    """LSP by hand, so that it can be done badly."""

    def __init__(self, world, *, greet=True, **hello):
        self.process = world.spawn("serve", stdin=subprocess.PIPE)
        self._hello = {"capabilities": {}, "rootUri": world.root.as_uri(), **hello}
        if greet:
            self.greet()

    def greet(self):
        assert "result" in self.request(1, "initialize", self._hello)
        self.send({"method": "initialized", "params": {}})

    def send(self, message):
        body = (
            message
            if isinstance(message, bytes)
            else json.dumps({"jsonrpc": "2.0"} | message).encode()
        )
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self):
        length = int(self.process.stdout.readline().split(b":")[1])
        while self.process.stdout.readline().strip():
            pass
        return json.loads(self.process.stdout.read(length))

    def response(self, id):
        while True:
            message = self.receive()
            if "method" not in message and message["id"] == id:
                return message

    def request(self, id, method, params=None):
        self.send({"id": id, "method": method, "params": params})
        return self.response(id)

    def run(self):
        self.request(2, "workspace/executeCommand", {"command": "tandem.run", "arguments": ["Go."]})


def test_a_malformed_message_costs_that_message_only(world):
    wire = Wire(world)
    for garbage in (b"{not json", b"[]", b"\xff\xfe"):
        wire.send(garbage)
        assert wire.response(None)["error"]["code"] == -32700
    wire.send({"method": "textDocument/didChange", "params": {"textDocument": 7}})
    wire.send({"id": "nobody asked", "result": None})
    assert wire.request(2, "textDocument/codeAction", {"range": 1})["error"]["code"] == -32602
    assert wire.request(3, "no/such", {})["error"]["code"] == -32601
    assert "error" in wire.request(4, "workspace/executeCommand", {"command": "tandem.close"})
    assert not psutil.Process(wire.process.pid).children(), "nothing has shown intent yet"
    assert wire.request(5, "shutdown")["result"] is None
    wire.send({"method": "exit"})
    assert wire.process.wait(30) == 0


def test_a_request_before_initialize_or_after_shutdown_is_refused(world):
    wire = Wire(world, greet=False)
    assert wire.request(2, "tandem/chats")["error"]["code"] == -32002
    wire.greet()
    assert wire.request(3, "tandem/chats")["result"] == []
    wire.request(4, "shutdown")
    assert wire.request(5, "tandem/chats")["error"]["code"] == -32600
    wire.send({"method": "exit"})
    assert wire.process.wait(30) == 0


def test_unknown_capabilities_and_other_linters_odd_diagnostics_cost_no_action(world):
    literal = {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}}
    newer = {"codeAction": literal, "publishDiagnostics": {"tagSupport": {"valueSet": [1, -5]}}}
    wire = Wire(world, capabilities={"textDocument": newer})
    document = {"uri": "untitled:1", "languageId": "c", "version": 1, "text": "int x\n"}
    wire.send({"method": "textDocument/didOpen", "params": {"textDocument": document}})
    start, end = ({"line": 0, "character": each} for each in (-1, sys.float_info.max))
    line = {"start": start, "end": end}
    odd = {"range": line, "message": "Not covered", "severity": 0, "tags": [7]}
    asked = {"textDocument": document, "range": line, "context": {"diagnostics": [odd]}}
    fix = wire.request(2, "textDocument/codeAction", asked)["result"][0]
    assert "Not covered" in fix["title"] and fix["kind"] == "quickfix"
    wire.process.communicate()


def test_a_folder_with_a_percent_sign_in_its_name_is_the_project(world):
    folder = world.save("my%20work/a.py", "x = 1\n").parent
    wire = Wire(world, workspaceFolders=[{"uri": folder.as_uri(), "name": "work"}])
    world.model.play(edit("a.py", "1", "2"))
    run = {"command": "tandem.run", "arguments": [{"prompt": "Go.", "apply": "auto", "wait": True}]}
    assert wire.request(2, "workspace/executeCommand", run)["result"]["applied"]
    assert world.text("my%20work/a.py") == "x = 2\n"
    wire.process.communicate()


def test_the_server_exits_when_the_editor_dies(world):
    editor = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    wire = Wire(world, processId=editor.pid)
    world.model.play(Reply("Hm", stall=60))
    wire.run()
    eventually(lambda: world.model.requests)
    editor.communicate(b"\n")
    wire.process.wait(30)
    eventually(lambda: world.model.requests[0].hung_up)


@pytest.mark.parametrize("end", ["close", "close during shutdown", "kill"])
@pytest.mark.usefixtures("no_sandbox")
def test_an_end_in_mid_command_leaves_no_process_and_the_disk_as_it_was(world, end):
    world.configure(permissions={"allow": ["run(*)"]})
    world.save("a.py", "x = 1\n")
    world.model.play(edit("a.py", "1", "2"), bash("touch began; sleep 60"))
    wire = Wire(world)
    wire.run()
    eventually(lambda: world.text("began") is not None)
    assert world.text("a.py") == "x = 2\n"
    children = psutil.Process(wire.process.pid).children(recursive=True)
    if end == "close during shutdown":
        wire.send({"id": 3, "method": "shutdown"})
    (wire.process.kill if end == "kill" else wire.process.stdin.close)()
    wire.process.wait(30)
    _, alive = psutil.wait_procs(children, 10)
    assert not any(map(is_running, alive))

    if end == "kill":
        wire = Wire(world)
        eventually(lambda: world.text("a.py") == "x = 1\n")
        wire.process.communicate()
    assert world.text("a.py") == "x = 1\n" and b"+x = 2" in world.cli("diff").out
    assert not (world.state / "tandem.log").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-32"])
async def test_a_client_with_hardly_any_capability_and_no_folder(world, encoding):
    editor = Editor()
    general = types.GeneralClientCapabilities(position_encodings=[encoding])
    bare = types.ClientCapabilities(general=general)
    await editor.start(world.env, [], capabilities=bare, encoding=encoding)
    settings = types.DidChangeConfigurationParams({"tandem": {"apply": "auto"}})
    editor.client.workspace_did_change_configuration(settings)
    buffer = editor.open(world.save("a.py", "s = '😀é'; key = 1\n"))
    editor.type(buffer, "key", "the_key")
    world.model.play(edit("a.py", "the_key = 1", "the_key = 2"))
    assert (await editor.run())["applied"] and buffer.text == "s = '😀é'; the_key = 2\n"
    assert not editor.client.progress_reports and not editor.events
    await editor.stop()


def test_no_run_starts_without_the_settings_that_the_editor_owes(world):
    wire = Wire(world, capabilities={"workspace": {"configuration": True}})
    run = {"command": "tandem.run", "arguments": ["Go."]}
    refusal = wire.request(2, "workspace/executeCommand", run)["error"]["message"]
    assert "settings" in refusal and not world.model.requests
    wire.process.communicate()


def test_an_error_in_place_of_the_settings_does_not_lift_the_last_ones(world):
    wire = Wire(world, capabilities={"workspace": {"configuration": True}})
    world.model.otherwise = "Done."
    shown = []

    def run(**answer):
        command = {"command": "tandem.run", "arguments": [{"prompt": "Go.", "wait": True}]}
        wire.send({"id": "run", "method": "workspace/executeCommand", "params": command})
        while (message := wire.receive()).get("id") != "run":
            if message["method"] == "workspace/configuration":
                wire.send({"id": message["id"], **answer})
            elif message["method"] == "window/showMessage":
                shown.append(message["params"]["message"])
        return world.model.requests[-1].body["model"]

    error = {"code": -32603, "message": "Reloading."}
    usual = run(error=error)  # so far, that means that it has no settings
    assert "Reloading." not in str(shown)
    assert run(result=[{"model": "openai/chosen"}]) == "chosen" != usual
    assert run(error=error) == run(error=error) == "chosen"
    assert str(shown).count("Reloading.") == 1
    assert run(result=[None]) == usual
    wire.process.communicate()


def test_an_editor_that_never_opens_the_page_does_not_delay_the_exit(world):
    world.model.otherwise = "A long answer. " * 30
    wire = Wire(world)
    fields = {"prompt": "Go.", "wait": True}
    for id in range(2, 32):
        command = {"command": "tandem.run", "arguments": [fields]}
        fields["chat"] = wire.request(id, "workspace/executeCommand", command)["result"]["chat"]
    wire.process.communicate(timeout=60)  # each unanswered request would take five seconds
