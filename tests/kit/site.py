"""A web site on loopback."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Site:
    """Serves what `page` added, and lists each request as (Host header, path) in `hits`."""

    def __init__(self):
        self.hits = []
        self._pages = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def page(self, path, body=b"", kind="text/html", status=200, **headers):
        """`body` is bytes, or an iterator of them."""
        self._pages[path] = status, {"Content_Type": kind, **headers}, body
        return self.url + path

    def _handler(self):
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.hits.append((self.headers["Host"], self.path))
                missing = 404, {}, b"No such page."
                status, headers, body = site._pages.get(urlsplit(self.path).path, missing)
                self.send_response(status)
                for name, value in headers.items():
                    if value:
                        self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                with suppress(ConnectionError):
                    for chunk in [body] if isinstance(body, bytes) else body:
                        self.wfile.write(chunk)

            def log_message(self, *_):
                pass

        return Handler
