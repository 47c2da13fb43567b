"""PySyncObj: three processes that each hold a replicated dictionary."""

import asyncio
import json
import socket
import sys

from tests.benchmark.systems.base import SERVERS, ReplicatedPeer

FIRST_PORT = 5400


def ask(server, question):
    with socket.create_connection(("127.0.0.1", FIRST_PORT + server), 10) as connection:
        connection.sendall(f"{question}\n".encode())
        with connection.makefile() as answers:
            return json.loads(answers.readline())


class PySyncObj(ReplicatedPeer):
    name = "PySyncObj"
    acknowledged = "a 300-byte put, held by a majority of three and not synced"
    client = "a line on a kept connection to the leader's process, which calls the library"
    package = "pysyncobj"
    installation = "scripts/bench installs it."
    workloads = ("W1", "W4")
    tuned_workloads = ("W1",)
    tuning = "1 ms ticks, and 2 ms between appends"
    patience_seconds = 0.25  # With its defaults, a healthy write takes over 100 ms.

    def start_server(self, server):
        node = (sys.executable, "-m", "tests.benchmark.systems.pysyncobj_node")
        arguments = (server, self.directory, "tuned" if self.is_tuned else "defaults")
        self.processes[server] = self.spawn(f"node-{server}", *node, *arguments)

    def find_primary(self):
        return [server for server in SERVERS if ask(server, "leader") == server]

    def is_healthy(self):
        leaders = {ask(server, "leader") for server in SERVERS}
        return len(leaders) == 1 and None not in leaders

    async def connect(self, server):
        return Connection(*await asyncio.open_connection("127.0.0.1", FIRST_PORT + server))

    def stored(self):
        return ask(self.primary(), "keys")


class Connection:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def put(self, key):
        self.writer.write(f"{key}\n".encode())
        if await self.reader.readline() != b"0\n":
            raise OSError("PySyncObj refused a put")

    def close(self):
        self.writer.close()
