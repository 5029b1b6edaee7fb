"""A language server with awkward habits. Words in a document tell it what to do."""

import json
import os
import sys


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Type: x\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.buffer.flush()


def receive():
    header = sys.stdin.buffer.readline() or sys.exit()
    sys.stdin.buffer.readline()
    return json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))


def span(start, end):
    return {"start": {"line": 0, "character": start}, "end": {"line": 0, "character": end}}


def publish(document, message, version):
    diagnostics = [{"range": span(0, 0), "message": message}] if message else []
    report = {"uri": document["uri"], "version": version, "diagnostics": diagnostics}
    send(method="textDocument/publishDiagnostics", params=report)


def check(document, text):
    if "crash" in text:
        sys.exit("Out of memory.")
    if "load" in text:
        value = {"kind": "begin" if "loading" in text else "end"}
        send(method="$/progress", params={"token": 1, "value": value})
    if "mute" not in text:
        is_broken = "broken" in text or (not text and document["uri"].endswith("never_empty.py"))
        publish(document, "Broken." if is_broken else None, document["version"])
        publish(document, "Outdated.", document["version"] - 1)


def main():
    print("Welcome!\n", flush=True)
    answers = {}
    while True:
        message = receive()
        method, params = message.get("method"), message.get("params")
        match method:
            case None:
                answers[message["id"]] = message.get("error", {}).get("code") or message["result"]
            case "initialize":
                items = [{}, {"section": "gopls"}]
                send(id="settings", method="workspace/configuration", params={"items": items})
                send(id="edit", method="workspace/applyEdit", params={"edit": {}})
                send(id="odd", method="quirky/unknown")
                offers = {"hoverProvider": {}, "renameProvider": True}
                offers |= {"typeDefinitionProvider": True, "diagnosticProvider": "pull" in sys.argv}
                send(id=message["id"], result={"capabilities": offers})
            case "textDocument/didOpen":
                check(params["textDocument"], params["textDocument"]["text"])
            case "textDocument/didChange":
                check(params["textDocument"], params["contentChanges"][0]["text"])
            case "textDocument/hover":
                seen = answers | {"key": os.getenv("OPENAI_API_KEY")}
                send(id=message["id"], result={"contents": [json.dumps(seen)]})
            case "textDocument/typeDefinition":  # as gopls answers for a function
                send(id=message["id"], error={"code": 0, "message": "no type definition"})
            case "textDocument/diagnostic":  # at first, it has not loaded the project
                items = [{"range": span(0, 0), "message": "Late."}] if "loaded" in answers else []
                send(id=message["id"], result={"kind": "full", "items": items})
                send(id="loaded", method="workspace/diagnostic/refresh")
                answers["loaded"] = None
            case "textDocument/rename" if params["newName"] == "size":  # only letters that differ
                at = params["position"]["character"]
                edits = [
                    {"range": span(at, at + 2), "newText": "siz"},
                    {"range": span(at + 3, at + 4), "newText": ""},
                ]
                send(id=message["id"], result={"changes": {params["textDocument"]["uri"]: edits}})
            case "textDocument/rename":
                move = {"kind": "rename", "oldUri": "file:///a.py", "newUri": "file:///b.py"}
                send(id=message["id"], result={"documentChanges": [move]})


main()
