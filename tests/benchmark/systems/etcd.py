"""etcd: three members, through its gRPC API."""

import asyncio
import os
import urllib.request

import msgspec

from tests.benchmark.systems.base import SERVERS, VALUE, ReplicatedPeer, output_of
from tests.benchmark.systems.etcd_connection import Connection

TUNING = (
    "--experimental-backend-bbolt-freelist-type=map",
    "--backend-batch-interval=1s",
    "--backend-batch-limit=100000",
    "--heartbeat-interval=100",
    "--election-timeout=500",
)


def port(server):
    return 2400 + 10 * server


def url(server, offset=0):
    """For clients, and then for the other members."""
    return f"http://127.0.0.1:{port(server) + offset}"


def status(server):
    with urllib.request.urlopen(f"{url(server)}/v3/maintenance/status", b"{}", 2) as response:
        return msgspec.json.decode(response.read())


class Etcd(ReplicatedPeer):
    name = "etcd"
    acknowledged = "a 300-byte put, synced on a majority of three"
    client = "gRPC to the leader on one connection, without TLS"
    programs = ("etcd", "etcdctl")
    installation = "Install conda-forge's `etcd`, and put it on $PATH."
    workloads = ("W1", "W4", "W5")
    tuned_workloads = ("W1", "W4")
    tuning = "larger backend batches, a map freelist, and its tuning guide's 500 ms elections"
    multiplexes = True
    fails_over_in_full = True

    def start_server(self, server):
        members = ",".join(f"member-{other}={url(other, 1)}" for other in SERVERS)
        self.processes[server] = self.spawn(
            f"member-{server}",
            "etcd",
            f"--name=member-{server}",
            f"--data-dir={self.directory}/member-{server}",
            f"--listen-client-urls={url(server)}",
            f"--advertise-client-urls={url(server)}",
            f"--listen-peer-urls={url(server, 1)}",
            f"--initial-advertise-peer-urls={url(server, 1)}",
            f"--initial-cluster={members}",
            *(TUNING if self.is_tuned else ()),
        )

    def find_primary(self):
        answers = {server: status(server) for server in SERVERS}
        return [
            server
            for server, answer in answers.items()
            if answer.get("leader") == answer["header"]["member_id"]
        ]

    def is_healthy(self):
        views = {(each.get("leader"), each.get("raftIndex")) for each in map(status, SERVERS)}
        return len(views) == 1 and all(views.pop())

    async def connect(self, server):
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(Connection, "127.0.0.1", port(server)))[1]

    def stored(self):
        endpoint = f"--endpoints={url(self.primary())}"
        return output_of("etcdctl", endpoint, "get", "--prefix", "--keys-only", "job-").split()

    def command_line(self):
        endpoint = f"--endpoints={url(self.primary())}"
        return ["etcdctl", endpoint, "put", next(self.keys), VALUE.decode()], os.environ
