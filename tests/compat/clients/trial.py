"""One run of a tool's driver, in a shell that has sourced `env.sh`."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from tests.compat.clients import work
from tests.processes.cluster import wait_for

CHECKOUT = Path(__file__).parents[3]
SECONDS = 300  # For the whole trial. Some tools wait most of a minute before their first poll.


class Trial:
    def __init__(self, cluster, python, tool, front_end, directory):
        self.cluster, self.directory = cluster, directory
        self.client = cluster.client()
        self._python, self._tool, self._front_end = Path(python), tool, front_end
        self._log = directory / "driver.log"
        self._deadline = time.monotonic() + SECONDS
        (directory / work.STARTED).mkdir(parents=True)

    @contextlib.contextmanager
    def driving(self, part):
        """At the end, no process of the driver's is left."""
        environment = self.cluster.environment() | {
            "HOME": str(self.directory),  # So that no settings of the user's are read.
            "PATH": f"{self._python.parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(CHECKOUT),
        }
        del environment["XCE_TIMEOUT"]
        shell = ["sh", "-c", '. "$0" && exec "$@"', self.cluster.directory / "compat" / "env.sh"]
        module = f"tests.compat.clients.drivers.{self._tool}"
        with self._log.open("w") as log:
            self._driver = subprocess.Popen(
                [*shell, self._python, "-P", "-m", module, part, self._front_end],
                cwd=self.directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._driver.pid, signal.SIGKILL)
            self._driver.wait()

    def restore_cluster(self):
        """Start the controller that was killed, and end the jobs that are left."""
        for name in self.cluster.addresses.keys() - self.cluster.processes.keys():
            self.cluster.start_controller(name)
        self.cluster.wait_until_healthy()
        self.client.kill(all=True, signal="KILL")
        self.client.wait_all(self.client.jobs())

    def open(self, *gates):
        for gate in gates:
            (self.directory / gate).touch()

    def until(self, condition, what):
        def holds():
            assert not self._driver.poll(), f"the driver failed:\n{self._log.read_text()[-2000:]}"
            return condition()

        return wait_for(holds, what, self._deadline - time.monotonic())

    def job_of(self, piece):
        """Wait for the piece to start, and return the job that it started in."""
        starts = self.until(lambda: work.starts(self.directory, piece), f"piece {piece} to start")
        assert len(starts) == 1, f"piece {piece} started in each of the jobs {starts}"
        job = self.client.show(starts[0])
        assert job.dialect == self._front_end, f"job {job.id} has the dialect {job.dialect}"
        return job

    def end_of(self, piece):
        return self.until(
            lambda: (job := self.job_of(piece)).finished and job, f"the job of piece {piece} to end"
        )

    def report(self):
        self.until(lambda: self._driver.poll() == 0, "the driver to finish")
        return json.loads((self.directory / work.REPORT).read_text())
