"""Reads jobs' output, which the primary fetches from their workers."""

from xce.client.base import BaseClient, monotonic_ms
from xce.client.operations.jobs import fetch
from xce.client.operations.steps import Operation, ask, growing_pauses
from xce.client.operations.waiting import POLL_MS
from xce.client.values import JobId, parse_job_id, parse_whole
from xce.model import limits
from xce.model.attempts import Ending
from xce.model.errors import Refused, Status
from xce.model.job_ids import format_job_id
from xce.model.jobs import FINAL_STATES, PLACED_STATES, JobState
from xce.model.messages import Output, ReadOutput, Stream
from xce.model.views import JobView

_LARGEST_ATTEMPT = 2**31 - 1


class OutputCursor:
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

    def _ask(self, wait_ms: int) -> Operation[Output]:
        request = ReadOutput(self.job_id, self.attempt, self._stream, self.offset, wait_ms)
        chunk = yield from ask(request, Output)
        self.attempt = chunk.attempt or self.attempt
        self.offset += len(chunk.data)
        return chunk

    def read(self, following: bool) -> Operation[Output]:
        """The next chunk. A worker is often out of reach for a moment, as after a failover."""
        since_ms = None
        pauses = growing_pauses()
        while True:
            try:
                return (yield from self._ask(POLL_MS if following else 0))
            except Refused as error:
                if error.status in (Status.INVALID, Status.CONFLICT):
                    _refuse_array((yield from fetch(self.job_id)))
                if error.status not in (Status.WORKER_UNREACHABLE, Status.NOT_FOUND):
                    raise
                job = (yield from fetch(self.job_id)) if following else None
                if job is not None and job.attempts:
                    self.attempt = self.attempt or job.attempts[-1].number
                    if self._is_replaced(job):
                        return Output(self.attempt, b"", ended=True)
                    if job.state in PLACED_STATES and self.attempt == job.attempts[-1].number:
                        since_ms = None  # The cluster still expects the worker back.
                since_ms = since_ms or monotonic_ms()
                is_hopeless = error.status == Status.NOT_FOUND or (
                    job and job.state == JobState.LOST
                )
                if is_hopeless or monotonic_ms() - since_ms >= self._patience_ms:
                    raise
            yield next(pauses)

    def _is_replaced(self, job: JobView) -> bool:
        """Whether this attempt was lost, and another follows it or may."""
        is_lost = any(
            each.number == self.attempt and each.ending == Ending.LOST for each in job.attempts
        )
        is_followed = self.attempt < job.attempts[-1].number
        return is_lost and (is_followed or job.state not in FINAL_STATES)

    def read_written(self) -> Operation[tuple[bytes, bool]]:
        """A chunk of what is there already, and whether more of that remains."""
        chunk = yield from self.read(following=False)
        is_missing = self.attempt and not chunk.attempt
        if self.attempt and chunk.ended and not self.offset:  # Its number may have been skipped.
            kept = (yield from fetch(self.job_id)).attempts
            is_missing = all(each.number != self.attempt for each in kept)
        if is_missing:
            job = format_job_id(self.job_id)
            raise Refused(
                Status.NOT_FOUND,
                f"Job {job} has no attempt {self.attempt}. `xce show {job}` lists them.",
            )
        return chunk.data, len(chunk.data) >= limits.OUTPUT_CHUNK_BYTES and not chunk.ended


def _refuse_array(job: JobView) -> None:
    if job.spec.array:
        raise Refused(
            Status.INVALID,
            f"Job {job.id} is an array, and each element has its own output. Name one, as in "
            f"`xce logs {job.id}.{job.spec.array[0].first}`. "
            f"`xce jobs --array {job.id}` lists them.",
        )


def logs(
    client: BaseClient, job_id: JobId, stderr: bool = False, attempt: int | None = None
) -> Operation[bytes]:
    """What one attempt, by default the latest, has written so far."""
    cursor = OutputCursor(client, job_id, stderr, attempt)
    chunks, more = [], True
    while more:
        data, more = yield from cursor.read_written()
        chunks.append(data)
    return b"".join(chunks)


def log_chunks(
    client: BaseClient, job_id: JobId, stderr: bool = False, attempt: int | None = None
) -> Operation[None]:
    """Like `logs`, a chunk at a time, for output that may not fit in memory."""
    cursor = OutputCursor(client, job_id, stderr, attempt)
    more = True
    while more:
        data, more = yield from cursor.read_written()
        yield data


def follow(
    client: BaseClient, job_id: JobId, stderr: bool = False, attempt: int | None = None
) -> Operation[None]:
    """Yield a job's output in chunks of bytes as it is written, until the job has finished.

    It starts with `attempt`, by default the latest, and goes on through any later ones.
    """
    cursor = OutputCursor(client, job_id, stderr, attempt)
    while True:
        chunk = yield from cursor.read(following=True)
        if chunk.data:
            yield chunk.data
        if chunk.ended and not chunk.attempt:  # The job finished without coming to this attempt.
            return
        if chunk.ended:
            cursor.attempt, cursor.offset = cursor.attempt + 1, 0
