"""Nomad: three servers and one `raw_exec` client, through its HTTP API."""

import asyncio
import json
import os
import pwd
import shutil
import urllib.request

from tests.benchmark.systems.base import SERVERS, SLOTS, ReplicatedPeer, attempt, output_of
from tests.processes.cluster import wait_for

WORKER = 3
SLOT_MEGAHERTZ = 100
# These would call cloud metadata services, Consul and Vault.
FINGERPRINTS_OFF = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"


def port(agent, offset=0):
    """HTTP, and then RPC and gossip."""
    return 4600 + 10 * agent + offset


def ask(agent, path, body=None):
    data = body and json.dumps(body).encode()
    url = f"http://127.0.0.1:{port(agent)}/v1/{path}"
    with urllib.request.urlopen(url, data, timeout=10) as response:
        return json.load(response)


class Nomad(ReplicatedPeer):
    name = "Nomad"
    acknowledged = "synced on a majority of three"
    client = "HTTP to the leader on kept connections, without TLS"
    programs = ("nomad",)
    installation = "Install conda-forge's `nomad`, and put it on $PATH."
    workloads = ("W1", "W2", "W3", "W4", "W5")
    tuned_workloads = ("W1", "W2", "W3")
    tuning = "no freelist sync, event broker, task logs or informational log"
    is_slow = True
    pause_seconds = (0.15, 0.25)

    def start(self, has_worker):
        self.directory.chmod(0o777)
        # The user that it runs as may be unable to reach the directory that it is installed in.
        self.program = self.directory / "nomad"
        self.program.touch()
        output_of("mount", "--bind", shutil.which("nomad"), self.program)
        super().start(has_worker)
        if has_worker:
            self._start_worker()
        self.leader = self.primary()

    def start_server(self, server):
        settings = {
            "enabled": True,
            "bootstrap_expect": len(SERVERS),
            "server_join": {
                "retry_join": [f"127.0.0.1:{port(other, 2)}" for other in SERVERS],
                "retry_interval": "200ms",
            },
        }
        if self.is_tuned:
            settings |= {"enable_event_broker": False, "raft_boltdb": {"no_freelist_sync": True}}
        self.processes[server] = self._start_agent(server, {"server": settings})

    def _start_worker(self):
        client = {
            "enabled": True,
            "servers": [f"127.0.0.1:{port(server, 1)}" for server in SERVERS],
            "network_interface": "lo",
            "cpu_total_compute": SLOTS * SLOT_MEGAHERTZ,
            "options": {"fingerprint.denylist": FINGERPRINTS_OFF, "driver.allowlist": "raw_exec"},
        }
        plugin = {"raw_exec": {"config": {"enabled": True}}}
        self._start_agent(WORKER, {"client": client, "plugin": plugin})
        wait_for(
            lambda: attempt(lambda: [node["Status"] for node in ask(0, "nodes")] == ["ready"]),
            "the client to join",
            30,
        )

    def _start_agent(self, agent, role):
        settings = role | {
            "name": f"agent-{agent}",
            "data_dir": str(self.directory / f"agent-{agent}"),
            "bind_addr": "127.0.0.1",
            "advertise": dict.fromkeys(("http", "rpc", "serf"), "127.0.0.1"),
            "ports": {"http": port(agent), "rpc": port(agent, 1), "serf": port(agent, 2)},
            "limits": {"http_max_conns_per_client": 0},
            "log_level": "ERROR" if self.is_tuned else "INFO",
            "disable_update_check": True,
            "consul": dict.fromkeys(
                ("auto_advertise", "server_auto_join", "client_auto_join"), False
            ),
        }
        path = self.directory / f"agent-{agent}.json"
        path.write_text(json.dumps(settings))
        path.chmod(0o644)
        # As root, a client would make cgroups at the top of the host's tree. `nobody` cannot.
        nobody = pwd.getpwnam("nobody")
        return self.spawn(
            f"agent-{agent}",
            *(self.program, "agent", "-config", path),
            user=nobody.pw_uid,
            group=nobody.pw_gid,
            extra_groups=[],
            cwd=self.directory,
            env={"PATH": os.defpath},
        )

    def find_primary(self):
        address = ask(0, "status/leader")
        return [server for server in SERVERS if address == f"127.0.0.1:{port(server, 1)}"]

    def is_healthy(self):
        leaders = {ask(server, "status/leader") for server in SERVERS}
        voters = [each["Voter"] for each in ask(0, "operator/raft/configuration")["Servers"]]
        # Until the leader has made its first key, it refuses to place jobs.
        return len(leaders) == 1 and voters == [True] * 3 and ask(0, "operator/keyring/keys")

    def job(self, key, command=("/bin/true",)):
        task = {
            "Name": "task",
            "Driver": "raw_exec",
            "Config": {"command": command[0], "args": command[1:]},
            "Resources": {"CPU": SLOT_MEGAHERTZ, "MemoryMB": 32},
            "LogConfig": {"Disabled": self.is_tuned},
        }
        group = {"Name": "group", "Tasks": [task]}
        return {"Job": {"ID": key, "Type": "batch", "TaskGroups": [group]}}

    async def connect(self, server):
        return Connection(*await asyncio.open_connection("127.0.0.1", port(server)), self.job)

    def stored(self):
        return [job["ID"] for job in ask(self.primary(), "jobs")]

    def submit_lines(self, lines):
        return list(map(self._submit, lines))

    def _submit(self, line):
        key = next(self.keys)
        ask(self.leader, "jobs", self.job(key, ("/bin/sh", "-c", line)))
        return key

    def check_succeeded(self, ids):
        def have_completed():
            found = [each for each in ask(self.leader, "allocations") if each["JobID"] in ids]
            states = {each["ClientStatus"] for each in found}
            return states == {"complete"} and {each["JobID"] for each in found} == set(ids)

        wait_for(have_completed, "every job to complete", 30)

    def command_line(self):
        path = self.directory / "job.json"
        path.write_text(json.dumps(self.job(next(self.keys))))
        address = {"NOMAD_ADDR": f"http://127.0.0.1:{port(self.leader)}"}
        return [self.program, "job", "run", "-detach", "-json", path], os.environ | address


class Connection:
    """HTTP/1.1 by hand, since a general client would take more CPU from the servers."""

    def __init__(self, reader, writer, job):
        self.reader, self.writer, self.job = reader, writer, job

    async def put(self, key):
        body = json.dumps(self.job(key)).encode()
        head = b"PUT /v1/jobs HTTP/1.1\r\nHost: nomad\r\nContent-Length: %d\r\n\r\n" % len(body)
        self.writer.write(head + body)
        reply = await self.reader.readuntil(b"\r\n\r\n")
        length = int(reply.partition(b"Content-Length:")[2].split()[0])
        text = await self.reader.readexactly(length)
        if not reply.startswith(b"HTTP/1.1 200"):
            raise OSError(f"Nomad refused a job: {text.decode()}")

    def close(self):
        self.writer.close()
