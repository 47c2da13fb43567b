"""A web server on loopback, for jobs to fetch from."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        kind, _, rest = self.path[1:].partition("/")
        body = self.server.files.get(rest if kind in ("cut", "unsized") else self.path[1:])
        if kind == "silent":
            self.rfile.read(1)  # Until the client has gone.
            return
        self.send_response(302 if kind == "to" else 404 if body is None else 200)
        if kind == "to":
            self.send_header("Location", rest)
        if kind != "unsized":
            self.send_header("Content-Length", len(body or b"") + (kind == "cut"))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.files, server.asked = {}, []
        server.url = f"http{'s' if context else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
