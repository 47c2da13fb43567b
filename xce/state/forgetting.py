"""Dropping finished jobs, dead workers and idle clients."""

from xce.model.commands import Forget
from xce.model.identity import Identity
from xce.model.job_ids import array_of
from xce.model.jobs import FINAL_STATES
from xce.model.messages import Done
from xce.model.offers import LoanKind
from xce.model.workers import WorkerState
from xce.state.lending.loans import take_back
from xce.state.tables import State


def forget(state: State, command: Forget, author: Identity) -> Done:
    """An array's elements go first. What a waiting job depends on stays."""
    jobs = state.jobs
    for job_id in command.job_ids:
        job, top = jobs.rows.get(job_id), jobs.rows.get(array_of(job_id))
        is_over = top and top.state in FINAL_STATES and top.id not in jobs.pins
        if job and job.service and state.services.awaits(job.service, job.id):
            continue
        if job and is_over and not jobs.elements.get(job_id):
            state.remove_job(job)
    for worker_id in command.workers:
        worker = state.find_worker(worker_id)
        if (
            worker
            and worker.state is WorkerState.UNAVAILABLE
            and not state.jobs.count_on(worker.name)
        ):
            state.remove_worker(worker)
            # Its volumes stay, since their files may yet come back.
            for loan in state.lending.loans.on(worker.name, LoanKind.RESERVED):
                take_back(state, loan)
    for client_id in command.clients:
        state.clients.forget(client_id)
    state.ledger.past.prune(state.now_ms)
    return Done()
