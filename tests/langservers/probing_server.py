"""A language server whose hover is the value of the file's text, as Python inside its sandbox."""

import json
import os
import socket
import sys


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.buffer.flush()


def answer(method, path):
    """It reads the file, and not the text that it was sent."""
    with open(path) as file:
        text = file.read()
    if method == "textDocument/diagnostic":
        at = dict.fromkeys(["start", "end"], {"line": 0, "character": 0})  # noqa: RUF024
        return {"items": [{"range": at, "message": f"Broken: {path}"}] * ("broken" in text)}
    try:
        return {"contents": str(eval(text, {"os": os, "socket": socket}))}
    except OSError as error:
        return {"contents": repr(error)}


while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    asked = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    if asked["method"] == "initialize":
        offers = {"hoverProvider": True, "diagnosticProvider": True}
        send(id=asked["id"], result={"capabilities": offers})
    elif asked["method"] in ("textDocument/hover", "textDocument/diagnostic"):
        path = asked["params"]["textDocument"]["uri"].removeprefix("file://")
        send(id=asked["id"], result=answer(asked["method"], path))
