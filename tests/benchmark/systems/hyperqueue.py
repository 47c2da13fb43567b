"""HyperQueue: the server and the worker that its Python package runs, in native threads."""

import contextlib
import importlib
import sys

from tests.benchmark.systems.base import SLOTS, System
from tests.processes.cluster import wait_for

# In a process of its own that imports nothing else, since a larger one is slower to fork.
CLUSTER = """
import pathlib, signal, sys
from hyperqueue.cluster import LocalCluster, WorkerConfig
cluster = LocalCluster(sys.argv[1], WorkerConfig(cores=int(sys.argv[2])))
pathlib.Path(sys.argv[1], "ready").touch()
signal.pause()
"""


class HyperQueue(System):
    name = "HyperQueue"
    acknowledged = "in one process's memory"
    client = "its Python package, on a kept connection"
    package = "hyperqueue"
    installation = "scripts/bench installs it."
    workloads = tuned_workloads = ("W2", "W2-array", "W3")
    tuning = "no output files"

    def start(self, has_worker):
        self.library = importlib.import_module("hyperqueue")
        self.spawn("cluster", sys.executable, "-c", CLUSTER, self.directory, SLOTS)
        wait_for((self.directory / "ready").exists, "the server to start", 15)
        self.connection = self.library.Client(self.directory)

    def submit_lines(self, lines):
        return [self._submit([line]) for line in lines]

    def submit_array(self, line_for, count):
        return [self._submit(map(line_for, range(count)))]

    def _submit(self, lines):
        job = self.library.Job(default_workdir=self.directory)
        output = {"stdout": None, "stderr": None} if self.is_tuned else {}
        for line in lines:
            job.program(["/bin/sh", "-c", line], **output)
        return self.connection.submit(job)

    def check_succeeded(self, jobs):
        with (self.directory / "progress.log").open("a") as log, contextlib.redirect_stderr(log):
            self.connection.wait_for_jobs(jobs, raise_on_error=True)
