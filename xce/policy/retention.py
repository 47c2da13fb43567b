"""What the cluster no longer needs to remember."""

from collections import deque
from heapq import nlargest
from itertools import chain, islice

from xce.model.commands import Forget, WorkerId
from xce.model.limits import REMEMBERED_CLIENTS, REMEMBERED_RESULTS
from xce.model.workers import Gate, Worker, WorkerState
from xce.state.tables import State

ROWS_PER_ENTRY = 1000
HOARDERS_PER_ENTRY = 16
SAMPLES = 60  # Of the LSN, within one `client_retain`.


def finished_by(state: State, time_ms: int) -> tuple[int, ...]:
    """Return as many of the jobs that had finished by then as one entry takes."""
    jobs = state.jobs
    rows = (
        each
        for job_id in jobs.finished_by(time_ms)
        if job_id not in jobs.pins
        for each in chain(jobs.elements.get(job_id, ()), (job_id,))
    )
    return tuple(islice(rows, ROWS_PER_ENTRY))


class IdleLine:
    """Finds, on a monotonic clock, the LSN up to which writes are `retain_ms` old.

    By the wall clock, one jump would make the cluster forget clients that are about to retry.
    """

    def __init__(self) -> None:
        self._samples: deque[tuple[int, int]] = deque()
        self._lsn = 0

    def advance(self, lsn: int, now: int, retain_ms: int) -> int:
        if not self._samples or now - self._samples[-1][0] >= retain_ms // SAMPLES:
            self._samples.append((now, lsn))
        while now - self._samples[0][0] >= retain_ms:
            self._lsn = self._samples.popleft()[1]
        return self._lsn


def forgettable(state: State, now_ms: int, idle_lsn: int = 0) -> Forget | None:
    """`now_ms` is the time that the next entry would carry."""
    persist, jobs = state.config.settings.persist, state.jobs
    workers = (
        WorkerId(worker.name, worker.incarnation)
        for worker in state.workers.values()
        if worker.state is WorkerState.UNAVAILABLE
        and worker.gate is Gate.OPEN  # Or it would come back open.
        and worker.maintenance is None
        and (worker.since_ms <= now_ms - persist.worker_retain_ms or _is_abandoned(state, worker))
        and not jobs.count_on(worker.name)
    )
    excess = len(state.clients.known) - REMEMBERED_CLIENTS
    clients = (
        client.id
        for position, client in enumerate(islice(state.clients.known.values(), ROWS_PER_ENTRY))
        if position < excess or client.last_lsn <= idle_lsn
    )
    hoarders = _hoarders(state) if len(state.clients.results) > REMEMBERED_RESULTS else []
    command = Forget(
        finished_by(state, now_ms - persist.finished_retain_ms),
        tuple(islice(workers, ROWS_PER_ENTRY)),
        tuple(hoarders or clients),
    )
    return None if command == Forget() else command


def _is_abandoned(state: State, worker: Worker) -> bool:
    """A node whose executor has gone is no failed host, and should not be listed as one."""
    return worker.lender is not None and worker.lender.session not in state.lending.sessions.rows


def _hoarders(state: State) -> list[int]:
    """Clients that never close their requests go first, so that they push nobody else out."""
    known = state.clients.known.values()
    worst = nlargest(HOARDERS_PER_ENTRY, known, key=lambda each: each.highest - each.oldest_open)
    return [client.id for client in worst]
