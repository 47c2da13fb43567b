"""Gathers what can be seen from outside, and passes it to the checks."""

import time

from tests.chaos.checks import Testimony
from tests.chaos.job_records import JobRecords, Sighting
from tests.chaos.loops import Loops
from tests.chaos.workload import PATIENCE_SECONDS


class Observer:
    def __init__(self, cluster):
        self.testimony, self.records, self.loops = Testimony(), JobRecords(), Loops()
        self.primary = None  # The latest that was seen.
        self._cluster, self._client = cluster, cluster.client(PATIENCE_SECONDS)
        self._log_offsets = {}

    def start(self):
        self.loops.start("the sampler of status", self.sample_status, 0.1)
        self.loops.start("the lister of jobs", self._list_jobs, 2)

    def sample_status(self):
        status = self._client.status()
        self.testimony.on_status(status.controllers)
        self.primary = status.primary or self.primary
        return status

    def read_logs(self):
        cluster = self._cluster
        paths = {name: cluster.directory / f"{name}.log" for name in cluster.addresses}
        for name in cluster.workers:
            paths[name] = cluster.directory / f"{name}.log"
            paths[f"{name}'s keeper"] = cluster.data(name) / "keeper.log"
        for name, path in paths.items():
            if not path.exists():
                continue
            with path.open("rb") as log:
                log.seek(offset := self._log_offsets.get(name, 0))
                whole_lines, newline, _ = log.read().rpartition(b"\n")
            self._log_offsets[name] = offset + len(whole_lines + newline)
            for line in whole_lines.decode(errors="replace").splitlines():
                self.testimony.on_log_line(name, line)

    def _list_jobs(self):
        expected = set(self.records.acknowledged)
        listing = {job.id: Sighting.of(job) for job in self._client.jobs(all=True)}
        self.records.on_listing(listing, expected, time.time())
