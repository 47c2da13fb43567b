"""Reads jobs' output, which the primary fetches from their workers."""

from xce.client.base import BaseClient, monotonic_ms
from xce.client.operations.jobs import fetch
from xce.client.operations.steps import Operation, Pause, ask
from xce.client.operations.waiting import POLL_MS
from xce.client.values import JobId, parse_job_id, parse_whole
from xce.model import limits
from xce.model.errors import Refused, Status
from xce.model.jobs import FINAL_STATES, PLACED_STATES, Ending
from xce.model.messages import JobPage, Output, ReadOutput, Stream, WaitJobs

_LARGEST_ATTEMPT = 2**31 - 1
_SHORTEST_PAUSE_MS = 20
_LONGEST_PAUSE_MS = 1000


class _Cursor:
    """A place in one stream of one job."""

    def __init__(
        self, client: BaseClient, job_id: JobId, stderr: bool, attempt: int | None
    ) -> None:
        self.job_id = parse_job_id(job_id)
        self.attempt = 0  # The latest, until an answer says which that is.
        if attempt is not None:
            self.attempt = parse_whole(attempt, "The attempt", 1, _LARGEST_ATTEMPT)
        self.offset = 0
        self._stream = Stream.STDERR if stderr else Stream.STDOUT
        self._patience_ms = client.timeout * 1000

    def read(self, following: bool) -> Operation[Output]:
        """The next chunk. A worker is often out of reach for a moment, as after a failover."""
        since_ms = None
        pause_ms = _SHORTEST_PAUSE_MS
        wait_ms = POLL_MS if following else 0
        while True:
            request = ReadOutput(self.job_id, self.attempt, self._stream, self.offset, wait_ms)
            try:
                chunk = yield from ask(request, Output)
            except Refused as error:
                if error.status != Status.WORKER_UNREACHABLE:
                    raise
                if following:
                    job = yield from fetch(self.job_id)
                    latest = job.attempts[-1]
                    self.attempt = self.attempt or latest.number
                    given_up = any(
                        attempt.number == self.attempt and attempt.ending == Ending.LOST
                        for attempt in job.attempts
                    )
                    if given_up:
                        return Output(self.attempt, b"", ended=True)
                    if job.state in PLACED_STATES and latest.number == self.attempt:
                        since_ms = None  # The cluster still expects the worker back.
                since_ms = since_ms or monotonic_ms()
                if monotonic_ms() - since_ms >= self._patience_ms:
                    raise
                yield Pause(pause_ms)
                pause_ms = min(2 * pause_ms, _LONGEST_PAUSE_MS)
            else:
                self.attempt = chunk.attempt
                self.offset += len(chunk.data)
                return chunk


def _is_last_for_now(chunk: Output) -> bool:
    return chunk.ended or len(chunk.data) < limits.OUTPUT_CHUNK_BYTES


def logs(
    client: BaseClient, job_id: JobId, stderr: bool = False, attempt: int | None = None
) -> Operation[bytes]:
    """What one attempt, by default the latest, has written so far."""
    cursor = _Cursor(client, job_id, stderr, attempt)
    chunks = [(yield from cursor.read(following=False))]
    while not _is_last_for_now(chunks[-1]):
        chunks.append((yield from cursor.read(following=False)))
    return b"".join(chunk.data for chunk in chunks)


def log_chunks(
    client: BaseClient, job_id: JobId, stderr: bool = False, attempt: int | None = None
) -> Operation[None]:
    """Like `logs`, a chunk at a time, for output that may not fit in memory."""
    cursor = _Cursor(client, job_id, stderr, attempt)
    while True:
        chunk = yield from cursor.read(following=False)
        if chunk.data:
            yield chunk.data
        if _is_last_for_now(chunk):
            return


def follow(
    client: BaseClient, job_id: JobId, stderr: bool = False, attempt: int | None = None
) -> Operation[None]:
    """Yield a job's output in chunks of bytes as it is written, until the job has finished.

    It starts with `attempt`, by default the latest, and goes on through any later ones.
    """
    cursor = _Cursor(client, job_id, stderr, attempt)
    if cursor.attempt and not (yield from _will_start(cursor.job_id, cursor.attempt)):
        return
    while True:
        chunk = yield from cursor.read(following=True)
        if chunk.data:
            yield chunk.data
        if chunk.ended:
            cursor.attempt, cursor.offset = cursor.attempt + 1, 0
            if not (yield from _will_start(cursor.job_id, cursor.attempt)):
                return


def _will_start(job_id: int, attempt: int) -> Operation[bool]:
    """Wait until the job has either come to this attempt, or finished without it."""
    wait_ms = _SHORTEST_PAUSE_MS
    while True:
        page = yield from ask(WaitJobs((job_id,), wait_ms), JobPage)
        job = page.jobs[0] if page.jobs else (yield from fetch(job_id))
        if job.attempts and job.attempts[-1].number >= attempt:
            return True
        if job.state in FINAL_STATES:
            return False
        wait_ms = min(2 * wait_ms, _LONGEST_PAUSE_MS)
