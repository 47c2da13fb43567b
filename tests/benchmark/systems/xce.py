"""XCE as shipped: three controllers, TLS, real syncs and the public client."""

import contextlib
import signal
import sys
import warnings
from pathlib import Path

from tests.benchmark.systems.base import SLOTS, System
from tests.processes.cluster import Cluster, wait_for
from xce import AsyncClient
from xce.model.version import RELEASE

SHAPES = [{"cpus": cpus, "mem": mem} for cpus in (1, 2, 4, 8) for mem in (256, 1024)]


class Xce(System):
    name = "XCE"
    acknowledged = "synced on a majority of three"
    client = "its public Python client, over TLS"
    workloads = ("W1", "W1-many", "W2", "W2-array", "W3", "W4", "W5")
    fails_over_in_full = True

    def version(self):
        return RELEASE

    def start(self, has_worker):
        warnings.filterwarnings("ignore", ".*no worker has joined")
        self.cluster = Cluster(self.directory).start(workers=int(has_worker), cpus=SLOTS)
        self.processes, self.blocking = self.cluster.processes, self.cluster.client()

    @contextlib.asynccontextmanager
    async def writer(self, in_flight=1):
        async with AsyncClient(config=self.cluster.config) as client:
            yield lambda: client.submit(["/bin/true"], name=next(self.keys), clean_env=True)

    patient_writer = writer

    def submit_different(self, count):
        jobs = [
            {"command": ["/bin/echo", key], "name": key, **SHAPES[number % len(SHAPES)]}
            for number, key in zip(range(count), self.keys, strict=False)
        ]
        return self.blocking.submit_many(jobs, clean_env=True)

    def stored(self):
        return [job.id for job in self.blocking.jobs()]

    def submit_lines(self, lines):
        commands = [["/bin/sh", "-c", line] for line in lines]
        return self.blocking.submit_many(commands, cwd=self.directory, clean_env=True)

    def submit_array(self, line_for, count):
        command = ["/bin/sh", "-c", line_for("$XCE_ARRAY_INDEX")]
        options = {"array": range(count), "cwd": self.directory, "clean_env": True}
        return [self.blocking.submit(command, **options)]

    def check_succeeded(self, ids):
        states = {job.state for job in self.blocking.wait_all(ids, timeout=30)}
        assert states == {"succeeded"}, f"jobs ended as {states}"

    def primary(self):
        return self.cluster.primary()

    def revive(self, name, number):
        if number == signal.SIGSTOP:
            self.cluster.signal(name, signal.SIGCONT)
        else:
            self.cluster.kill(name)
            self.cluster.start_controller(name)
        self.cluster.wait_until_healthy()
        wait_for(lambda: len({each.applied_lsn for each in self.cluster.status().controllers}) == 1)

    def command_line(self):
        program = Path(sys.executable).with_name("xce")
        return [program, "submit", "--", "/bin/true"], self.cluster.environment()

    def check_logs(self):
        failed = [name for name in self.processes if "Traceback" in self.cluster.log(name)]
        assert not failed, f"a traceback in the log of {failed}"
