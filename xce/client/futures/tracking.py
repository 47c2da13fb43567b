"""Learns when an executor's jobs start and end, from one stream of events for all of them."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from xce.client.futures.requests import Requests
from xce.client.operations.jobs import batches
from xce.client.results import Job, job_result
from xce.model.errors import NoPrimary, Refused, Status, XceError
from xce.model.jobs import PLACED_STATES, JobState
from xce.model.messages import JobPage, WaitJobs

LABEL = "futures"
# No event tells of a job that has lost its label, or was forgotten while the stream was down.
AUDIT_SECONDS = 30
_RESTART_SECONDS = 0.5


@dataclass
class Tracked:
    ended: asyncio.Future[Job | XceError]
    on_placed: Callable[[bool], None]
    job_id: int = 0


class Tracker:
    """Jobs go by their keys, since news of one may come before the answer that has its id."""

    def __init__(self, requests: Requests, label: str) -> None:
        self.listening = asyncio.Event()
        self.jobs: dict[str, Tracked] = {}
        self._requests, self._label = requests, label

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except NoPrimary as error:
                self._requests.note_outage(error)
            except XceError:
                # If it is more than a gap, the submits and the audit are refused too, and say why.
                self.listening.set()
                await self._audit()
                await asyncio.sleep(_RESTART_SECONDS)

    async def _follow(self) -> None:
        audit_at = time.monotonic() + AUDIT_SECONDS
        # Nothing is submitted until the first stream is ready, so that one needs no snapshot.
        async for event in self._requests.client.events(
            labels={LABEL: self._label}, snapshot=self.listening.is_set()
        ):
            if event.kind == "ready":
                self.listening.set()
            elif event.job:
                self._note(event.job)
            if time.monotonic() >= audit_at:
                await self._audit()
                audit_at = time.monotonic() + AUDIT_SECONDS

    def _note(self, job: Job) -> None:
        tracked = self.jobs.get(job.key or "")
        if tracked is None or tracked.ended.done():
            return
        if job.finished:
            tracked.ended.set_result(job)
        else:
            tracked.on_placed(JobState[job.state.upper()] in PLACED_STATES)

    async def _audit(self) -> None:
        by_id = {each.job_id: each for each in self.jobs.values() if each.job_id}
        for batch in batches(list(by_id)):
            await self._check([by_id[job_id] for job_id in batch])

    async def _check(self, some: list[Tracked]) -> None:
        if not (some := [each for each in some if not each.ended.done()]):
            return
        try:
            request = WaitJobs(tuple(each.job_id for each in some), 0)
            page = await self._requests.ask(request, JobPage)
        except XceError as error:
            if isinstance(error, Refused) and error.status is Status.NOT_FOUND and len(some) > 1:
                await self._check(some[: len(some) // 2])
                await self._check(some[len(some) // 2 :])
                return
            for each in some:
                if not each.ended.done():
                    each.ended.set_result(error)
        else:
            for view in page.jobs:
                self._note(job_result(view))
