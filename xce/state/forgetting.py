"""Dropping finished jobs, dead workers and idle clients."""

from xce.model.commands import Forget
from xce.model.identity import Identity
from xce.model.jobs import FINAL_STATES
from xce.model.messages import Done
from xce.model.workers import WorkerState
from xce.state.tables import State


def forget(state: State, command: Forget, author: Identity) -> Done:
    for job_id in command.job_ids:
        job = state.jobs.rows.get(job_id)
        if job and job.state in FINAL_STATES:
            state.remove_job(job)
    for worker_id in command.workers:
        worker = state.find_worker(worker_id)
        if (
            worker
            and worker.state is WorkerState.UNAVAILABLE
            and not state.jobs.count_on(worker.name)
        ):
            state.remove_worker(worker)
    for client_id in command.clients:
        state.clients.forget(client_id)
    return Done()
