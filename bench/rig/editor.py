"""The least that an editor can be, so that nearly all of a round trip is the server's."""

import json
import subprocess
import time
from itertools import count

import psutil

from kit.world import TANDEM


class Editor:
    """Starts a language server on a world. It reads only while it waits for an answer."""

    def __init__(self, world, command=(TANDEM, "serve")):
        self._ids = count()
        self._answers = {}
        started = time.perf_counter()
        self._process = subprocess.Popen(
            command, cwd=world.root, env=world.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.request(
            "initialize",
            capabilities={"window": {"workDoneProgress": True}},
            workspaceFolders=[{"uri": world.root.as_uri(), "name": "project"}],
            initializationOptions={"events": True},
        )
        self.start_seconds = time.perf_counter() - started
        self.notify("initialized")
        self.server = psutil.Process(self._process.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()  # a server exits when its input closes

    def run(self, **fields):
        return self.finish(self.start_run(**fields))

    def start_run(self, **fields):
        arguments = [{"prompt": "Do it.", "new": True, "wait": True, **fields}]
        return self._ask("workspace/executeCommand", command="tandem.run", arguments=arguments)

    def finish(self, run):
        ended = self._answer_to(run)
        assert ended["reason"] == "done", ended
        return ended

    def status(self):
        return self.command("status")

    def command(self, name, **fields):
        method = "workspace/executeCommand"
        return self.request(method, command=f"tandem.{name}", arguments=[fields])

    def has_answer(self, request):
        return request in self._answers

    def request(self, method, **params):
        return self._answer_to(self._ask(method, **params))

    def notify(self, method, **params):
        self._send(method=method, params=params)

    def _ask(self, method, **params):
        request = next(self._ids)
        self._send(id=request, method=method, params=params)
        return request

    def _answer_to(self, request):
        while request not in self._answers:
            message = self._receive()
            if "method" not in message:
                self._answers[message["id"]] = message
            elif "id" in message:
                self._send(id=message["id"], result=None)
        answer = self._answers.pop(request)
        assert "error" not in answer, answer
        return answer["result"]

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def _receive(self):
        headers = {}
        while line := self._process.stdout.readline().strip():
            name, _, value = line.partition(b":")
            headers[name] = value
        assert headers, "the server has exited"
        return json.loads(self._process.stdout.read(int(headers[b"Content-Length"])))
