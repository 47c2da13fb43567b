"""The requests of an executor's calls, which outlast any spell with no primary."""

import asyncio
import logging
import time
from collections import defaultdict
from itertools import islice
from typing import TypeVar

from xce.client.asynchronous import AsyncClient
from xce.client.errors import JobFailed
from xce.client.operations.steps import ask, growing_pauses
from xce.client.results import Job
from xce.model import limits
from xce.model.errors import NoPrimary, Refused, Status, XceError
from xce.model.jobs import JobAction
from xce.model.messages import ControlJobs, Controlled, Output, ReadOutput, Stream

READS_PER_WORKER = 4
ABSENT_WORKER_SECONDS = 600  # How long a result waits for the worker that holds it.
_QUIET_SECONDS = 60  # Between two warnings of one kind.

Answer = TypeVar("Answer")
log = logging.getLogger("xce")


class Requests:
    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self._outage_at = 0.0
        self._warned_at: dict[str, float] = {}
        # For each worker, so that one that hangs holds up no other's results.
        self._reads: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(READS_PER_WORKER)
        )
        self._to_control: dict[JobAction, dict[int, asyncio.Future[bool]]] = defaultdict(dict)
        self._controlling: dict[JobAction, asyncio.Task[None]] = {}

    def warn(self, kind: str, text: str) -> None:
        now = time.monotonic()
        if now >= self._warned_at.get(kind, -_QUIET_SECONDS) + _QUIET_SECONDS:
            self._warned_at[kind] = now
            log.warning("%s", text)

    def note_outage(self, error: NoPrimary) -> None:
        self._outage_at = time.monotonic()
        self.warn("outage", f"JobExecutor waits for the cluster, and keeps its calls. {error}")

    async def ask_once(self, body: object, answer_type: type[Answer]) -> Answer:
        answer: Answer = await self.client._run(ask(body, answer_type))
        return answer

    async def ask(self, body: object, answer_type: type[Answer]) -> Answer:
        """For a request that is safe to repeat."""
        while True:
            try:
                return await self.ask_once(body, answer_type)
            except NoPrimary as error:
                self.note_outage(error)

    async def control(self, action: JobAction, job_id: int) -> bool:
        """Say whether it took effect. Those that are asked for together share a request."""
        loop = asyncio.get_running_loop()
        answer = self._to_control[action].setdefault(job_id, loop.create_future())
        if action not in self._controlling:
            self._controlling[action] = asyncio.create_task(self._control_all(action))
        return await answer

    async def _control_all(self, action: JobAction) -> None:
        waiting = self._to_control[action]
        while batch := tuple(islice(waiting, limits.IDS_PER_REQUEST)):
            try:
                refused = await self._control_batch(action, batch)
            except XceError as error:
                refused = set(batch)
                if not (isinstance(error, Refused) and error.status is Status.CONFLICT):
                    self.warn("control", f"JobExecutor can't {action.name.lower()} jobs: {error}")
            for job_id in batch:
                waiting.pop(job_id).set_result(job_id not in refused)
        del self._controlling[action]

    async def _control_batch(self, action: JobAction, batch: tuple[int, ...]) -> set[int]:
        refused, after = set[int](), 0
        while True:
            answer = await self.ask(ControlJobs(action, batch, after=after), Controlled)
            refused.update(each.job_id for each in answer.refused)
            if not (after := answer.next):
                return refused

    async def read_stderr(self, job: Job) -> bytes:
        attempt, data = job.attempts[-1], bytearray()
        heard_at, pauses = time.monotonic(), growing_pauses()
        while True:
            request = ReadOutput(int(job.id), attempt.number, Stream.STDERR, len(data))
            async with self._reads[attempt.worker]:
                try:
                    chunk = await self.ask(request, Output)
                except Refused as error:
                    absent = time.monotonic() - max(heard_at, self._outage_at)
                    if error.status != Status.WORKER_UNREACHABLE or absent >= ABSENT_WORKER_SECONDS:
                        problem = f"Job {job.id} {job.state}, but its result can't be read: {error}"
                        raise JobFailed(problem, job) from error
                    await asyncio.sleep(next(pauses).milliseconds / 1000)
                    continue
            data += chunk.data
            heard_at = time.monotonic()
            if chunk.ended or not chunk.data:
                return bytes(data)
