"""What `xce top` knows of the cluster, and how it keeps that fresh."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from xce.client.asynchronous import AsyncClient
from xce.client.base import monotonic_ms
from xce.client.cluster_results import ClusterStatus
from xce.client.monitor_results import Sample
from xce.client.results import Job
from xce.client.site_results import Queue, Worker
from xce.model.errors import NoPrimary

LATEST_JOBS = 50
_GRACE_MS = 3000


class Reading(NamedTuple):
    """All that only a primary can tell."""

    trend: list[Sample]
    workers: list[Worker]
    queues: list[Queue]
    jobs: list[Job]


class Overview:
    """The controllers are asked apart from the rest, so that a failover shows as it happens."""

    def __init__(self, client: AsyncClient, interval_ms: int, span_ms: int) -> None:
        self.client = client
        self.span_ms = span_ms
        self.status: ClusterStatus | None = None
        self.reading: Reading | None = None
        self._interval_ms = interval_ms
        self._read_ms = 0

    @property
    def age_ms(self) -> int:
        return monotonic_ms() - self._read_ms

    @property
    def is_stale(self) -> bool:
        has_no_primary = self.status is not None and self.status.primary is None
        return has_no_primary or self.age_ms > 2 * self._pause_ms + _GRACE_MS

    @property
    def _pause_ms(self) -> int:
        # Listing thousands of workers costs the primary time that it owes to jobs.
        return self._interval_ms + (len(self.reading.workers) if self.reading else 0)

    async def read_status(self) -> None:
        self.status = await self.client.status()

    async def read_rest(self) -> None:
        workers = await self.client.workers()
        queues = await self.client.queues()
        trend = await self.client.trend(timedelta(milliseconds=self.span_ms))
        jobs = await self.client.jobs(all=True, newest_first=True, limit=LATEST_JOBS)
        self.reading = Reading(trend, workers, queues, jobs)
        self._read_ms = monotonic_ms()

    async def follow_status(self, on_change: Callable[[], None]) -> None:
        while True:
            await self.read_status()
            on_change()
            await asyncio.sleep(min(self._interval_ms, 2000) / 1000)

    async def follow_rest(self, on_change: Callable[[], None]) -> None:
        while True:
            try:
                await self.read_rest()
            except NoPrimary:
                await asyncio.sleep(0.1)  # The client has already waited for its whole timeout.
                continue
            on_change()
            await asyncio.sleep(self._pause_ms / 1000)

    def to_json(self) -> dict[str, object]:
        found: dict[str, object] = dict.fromkeys(("status", *Reading._fields))
        if self.status:
            found["status"] = self.status.to_json()
        if self.reading:
            for name, results in self.reading._asdict().items():
                found[name] = [each.to_json() for each in results]
        return found
