"""A client of the Agent Client Protocol that checks every message against the protocol's schema."""

import json
import queue
import subprocess
import threading
from functools import cache
from itertools import count
from pathlib import Path

from jsonschema import Draft202012Validator

from kit.needs import missing

_TOOLS = Path(__file__).parents[2] / ".tools/acp"
_SCHEMA = "lib/node_modules/acpx/node_modules/@agentclientprotocol/sdk/schema/schema.json"


class Failed(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


@cache
def _validator(method, *, response):
    if not (_TOOLS / _SCHEMA).exists():
        missing("the protocol's schema, which .ci/acp installs")
    definitions = json.loads((_TOOLS / _SCHEMA).read_text())["$defs"]
    [name] = [
        name
        for name, each in definitions.items()
        if each.get("x-method") == method and name.endswith("Response") == response
    ]
    return Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": definitions})


class Client:
    """`buffers` holds the text of open files. Without it, the client offers no file access."""

    def __init__(self, world, buffers=None, **capabilities):
        self.world, self.buffers = world, buffers
        self.updates, self.asked, self.forms = [], [], []
        self.choose = lambda request: "reject_once"
        """Returns the kind of the option to pick, or a whole outcome."""
        self.fill_in = lambda form: {"action": "decline"}
        self._ids, self._incoming, self._answers = count(1), queue.Queue(), {}
        _validator("initialize", response=False)
        self.process = world.spawn("acp", stdin=subprocess.PIPE, stderr=None)
        threading.Thread(target=self._read, daemon=True).start()
        has_files = buffers is not None
        capabilities["fs"] = {"readTextFile": has_files, "writeTextFile": has_files}
        self.agent = self.request("initialize", protocolVersion=1, clientCapabilities=capabilities)

    def check(self, method, message, *, response):
        _validator(method, response=response).validate(message)

    def close(self):
        self.process.stdin.close()
        self.process.wait(60)

    def new(self, mcp_servers=()):
        self.opened = self.request(
            "session/new", cwd=str(self.world.root), mcpServers=[*mcp_servers]
        )
        self.session = self.opened["sessionId"]
        return self.session

    def load(self, session):
        self.session = session
        return self.request(
            "session/load", sessionId=session, cwd=str(self.world.root), mcpServers=[]
        )

    def prompt(self, *blocks):
        """Returns the stop reason. A string is a block of text."""
        blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        return self.request("session/prompt", sessionId=self.session, prompt=blocks)["stopReason"]

    def pick(self, option, value):
        method = "session/set_config_option"
        return self.request(method, sessionId=self.session, configId=option, value=value)

    def cancel(self):
        self._send({"method": "session/cancel", "params": {"sessionId": self.session}})

    def of_kind(self, kind):
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    def said(self, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.of_kind(kind))

    def start_request(self, method, **params):
        self.check(method, params, response=False)
        id = next(self._ids)
        self._send({"id": id, "method": method, "params": params})
        return id

    def request(self, method, **params):
        id = self.start_request(method, **params)
        self.until(lambda: id in self._answers)
        answer = self._answers.pop(id)
        if "error" in answer:
            raise Failed(answer["error"])
        self.check(method, answer["result"], response=True)
        return answer["result"]

    def until(self, condition):
        while not condition():
            message = json.loads(self._incoming.get(timeout=60))
            if "method" in message:
                self._handle(message)
            else:
                self._answers[message["id"]] = message

    def _handle(self, message):
        method, params = message["method"], message["params"]
        self.check(method, params, response=False)
        if method == "session/update":
            self.updates.append(params["update"])
        elif "id" in message:
            try:
                result = self._result_of(method, params)
            except (OSError, UnicodeError) as error:
                self._send({"id": message["id"], "error": {"code": -32002, "message": str(error)}})
                return
            self.check(method, result, response=True)
            self._send({"id": message["id"], "result": result})

    def _result_of(self, method, params):
        match method:
            case "session/request_permission":
                self.asked.append(params)
                if isinstance(chosen := self.choose(params), dict):
                    return {"outcome": chosen}
                [option] = [each for each in params["options"] if each["kind"] == chosen]
                return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}
            case "elicitation/create":
                self.forms.append(params)
                return self.fill_in(params)
            case "fs/read_text_file":
                path = Path(params["path"])
                text = self.buffers[path] if path in self.buffers else path.read_bytes().decode()
                return {"content": text}
            case "fs/write_text_file":
                self.buffers[Path(params["path"])] = params["content"]
                return {}
        raise AssertionError(f"the client did not offer {method}")

    def _send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def _read(self):
        for line in self.process.stdout:
            self._incoming.put(line)
