"""A service for tests: `web_server.py VERSION HOST PORT`, run in a directory that steers it.

It is slow to start, so that a cluster which took a process for a server would be found out.
"""

import os
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

START_SECONDS = 0.2
VERSION, HOST, PORT = sys.argv[1:]
JOB = os.environ["XCE_JOB_ID"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        is_sick = VERSION == "bad" or os.path.exists(f"sick-{JOB}")
        self.send_response(500 if is_sick else 200)
        self.end_headers()
        self.wfile.write(f"{JOB} {VERSION}".encode())

    def log_message(self, *_):
        pass


class Server(HTTPServer):
    request_queue_size = 128

    def server_bind(self):  # Without the look-up of its own name.
        super(HTTPServer, self).server_bind()


with open("started", "a") as file:
    file.write(f"{JOB} {VERSION} {HOST} {PORT}\n")
time.sleep(START_SECONDS)
while os.path.exists("hold"):
    time.sleep(0.01)
Server((HOST, int(PORT)), Handler).serve_forever()
