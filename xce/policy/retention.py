"""What the cluster no longer needs to remember."""

from itertools import islice, takewhile

from xce.model.commands import Forget, WorkerId
from xce.model.limits import CLIENT_IDLE_MS, REMEMBERED_CLIENTS
from xce.model.workers import WorkerState
from xce.state.tables import State

ROWS_PER_ENTRY = 1000


def finished_by(state: State, time_ms: int) -> tuple[int, ...]:
    """Return as many of the jobs that had finished by then as one entry takes."""
    jobs = state.jobs
    job_ids = takewhile(lambda job_id: jobs.rows[job_id].finished_ms <= time_ms, jobs.finished)
    return tuple(islice(job_ids, ROWS_PER_ENTRY))


def forgettable(state: State, now_ms: int) -> Forget | None:
    """`now_ms` is the time that the next entry would carry."""
    persist, jobs = state.config.settings.persist, state.jobs
    workers = (
        WorkerId(worker.name, worker.incarnation)
        for worker in state.workers.values()
        if worker.state is WorkerState.UNAVAILABLE
        and worker.since_ms <= now_ms - persist.worker_retain_ms
        and not jobs.count_on(worker.name)
    )
    excess = len(state.clients.known) - REMEMBERED_CLIENTS
    clients = (
        client.id
        for position, client in enumerate(islice(state.clients.known.values(), ROWS_PER_ENTRY))
        if position < excess or client.last_ms <= now_ms - CLIENT_IDLE_MS
    )
    command = Forget(
        finished_by(state, now_ms - persist.finished_retain_ms),
        tuple(islice(workers, ROWS_PER_ENTRY)),
        tuple(clients),
    )
    return None if command == Forget() else command
