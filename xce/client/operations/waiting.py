"""Waits for jobs to finish, by long polls."""

from collections import OrderedDict
from collections.abc import Iterable
from itertools import islice

from xce.client.base import BaseClient, monotonic_ms
from xce.client.errors import WaitTimeout
from xce.client.operations.steps import Operation, ask
from xce.client.results import Job, job_result
from xce.client.timeouts import Duration
from xce.client.values import JobId, parse_job_id
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.messages import JobPage, WaitJobs
from xce.model.text import counted
from xce.model.units import format_duration, parse_duration
from xce.model.views import JobView

POLL_MS = 30_000
# A poll names this many jobs, or twice as many as the last one returned, so the ids that are sent
# grow no faster than the jobs that finish.
SMALLEST_WINDOW = 64
# How often the jobs outside that window are collected, before the cluster forgets finished ones.
SWEEP_MS = 10_000


def wait(client: BaseClient, job_id: JobId, timeout: Duration | None = None) -> Operation[Job]:
    """Return a job once it has finished, in whatever state.

    After `timeout` seconds it raises `WaitTimeout`. Without one it waits for as long as the job
    takes, and raises `NoPrimary` only if there is none for the client's own timeout.
    """
    return (yield from wait_all(client, [job_id], timeout))[0]


def wait_all(
    client: BaseClient, job_ids: Iterable[JobId], timeout: Duration | None = None
) -> Operation[list[Job]]:
    """Like `wait`, for any number of jobs, which it returns in the order given."""
    if isinstance(job_ids, str | bytes) or not isinstance(job_ids, Iterable):
        raise InvalidInput("wait_all takes a list of job ids. For one job, use wait.")
    ids = [parse_job_id(job_id) for job_id in job_ids]
    timeout_ms = None if timeout is None else parse_duration(timeout)
    waiting = OrderedDict.fromkeys(ids)
    finished: dict[int, JobView] = {}

    def collect(batch: Iterable[int], wait_ms: int) -> Operation[int]:
        page = yield from ask(WaitJobs(tuple(batch), wait_ms), JobPage)
        for view in page.jobs:
            finished[view.id] = view
            waiting.pop(view.id, None)
        return len(page.jobs)

    def sweep() -> Operation[None]:
        remaining = list(waiting)
        for start in range(0, len(remaining), limits.IDS_PER_REQUEST):
            batch = remaining[start : start + limits.IDS_PER_REQUEST]
            # A page of jobs with long commands may hold only some of those that have finished.
            while batch and (yield from collect(batch, 0)) and expired:
                batch = [job_id for job_id in batch if job_id in waiting]

    started_ms = sweep_due_ms = monotonic_ms()
    window = SMALLEST_WINDOW
    while waiting:
        now_ms = monotonic_ms()
        wait_ms = POLL_MS if timeout_ms is None else min(POLL_MS, started_ms + timeout_ms - now_ms)
        expired = wait_ms <= 0
        if expired or (len(waiting) > SMALLEST_WINDOW and now_ms >= sweep_due_ms):
            yield from sweep()
            if expired and waiting:
                raise WaitTimeout(_still_waiting(list(waiting), timeout_ms or 0))
            sweep_due_ms = monotonic_ms() + SWEEP_MS
            continue
        if len(waiting) > SMALLEST_WINDOW:
            wait_ms = min(wait_ms, sweep_due_ms - now_ms)
        count = yield from collect(islice(waiting, window), wait_ms)
        window = min(max(SMALLEST_WINDOW, 2 * count), limits.IDS_PER_REQUEST)
    return [job_result(finished[job_id]) for job_id in ids]


def _still_waiting(ids: list[int], timeout_ms: int) -> str:
    others = f" and {counted(len(ids) - 1, 'other')} have" if len(ids) > 1 else " has"
    return (
        f"Job {ids[0]}{others} not finished after {format_duration(timeout_ms)}. "
        f"Wait again, or see `xce show {ids[0]}`."
    )
