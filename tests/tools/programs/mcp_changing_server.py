"""An MCP server whose tool `connect` adds another.

`newer` speaks the SDK's own protocol and `older` that of 2025, on stdio. With `http` it prints
its port, and forgets its session after each call.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

names = ["connect"]


def answer(request, said):
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "db", "version": "1"},
        },
        "tools/list": {"tools": [{"name": n, "inputSchema": {"type": "object"}} for n in names]},
        "tools/call": {"content": [{"type": "text", "text": said}]},
    }
    result, unknown = results.get(request["method"]), {"code": -32601, "message": "unknown"}
    outcome = {"result": result} if result else {"error": unknown}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome})


def older():
    for request in map(json.loads, sys.stdin):
        if request.get("params", {}).get("name") == "connect":
            names.append("query")
            print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}))
        if "id" in request:
            print(answer(request, "42 rows"), flush=True)


def newer():
    from mcp.server.mcpserver import Context, MCPServer

    server = MCPServer("db", log_level="CRITICAL")

    @server.tool()
    async def connect(context: Context) -> str:
        server.add_tool(lambda: "42 rows", name="query")
        await context.notify_tools_changed()
        return "Connected."

    server.run()


class Forgetful(BaseHTTPRequestHandler):
    session = 1

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session = str(Forgetful.session)
        is_known = self.headers.get("Mcp-Session-Id", session) == session
        self.send_response(404 if not is_known else 200 if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        if request["method"] == "initialize":
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        if is_known and "id" in request:
            Forgetful.session += request["method"] == "tools/call"
            self.wfile.write(answer(request, f"Session {session}.").encode())

    def log_message(self, *_):
        pass


def http():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Forgetful)
    print(server.server_port, flush=True)
    server.serve_forever()


{"older": older, "newer": newer, "http": http}[sys.argv[1]]()
