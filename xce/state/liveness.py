"""Workers joining, falling silent and coming back."""

from msgspec.structs import replace

from xce.model.commands import AdmitWorker, ExpireWorkers
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.identity import Identity
from xce.model.jobs import JobState, OnPartition
from xce.model.limits import WORKERS
from xce.model.messages import Done
from xce.model.validation import check_worker
from xce.model.workers import Worker, WorkerState
from xce.state.attempts import lose_attempt
from xce.state.orders import orders_of, with_orders
from xce.state.tables import State


def admit_worker(state: State, command: AdmitWorker, author: Identity) -> Done | Refusal:
    name = command.name
    try:
        check_worker(name, command.journal, command.facts)
    except InvalidInput as error:
        return Refusal(Status.INVALID, str(error))
    if name not in state.workers and len(state.workers) >= WORKERS:
        return Refusal(
            Status.CONFLICT,
            f"the cluster knows {WORKERS} workers, which is its limit: shorten `worker_retain`",
        )
    worker = Worker(name, command.journal, command.facts, WorkerState.OK, state.now_ms, state.lsn)
    if earlier := state.workers.get(name):
        worker = replace(
            worker,
            gate=earlier.gate,
            gate_reason=earlier.gate_reason,
            maintenance=earlier.maintenance,
        )
    state.put_worker(worker)
    for job_id in state.jobs.placed_on(name):
        job = state.jobs.rows[job_id]
        journal = next(host.journal for host in job.attempts[-1].hosts if host.worker == name)
        if journal != command.journal:
            # Without the journal, nobody can tell whether the attempt has already started.
            lose_attempt(state, job, f"worker {name} came back without its journal")
        elif job.state is JobState.UNKNOWN:
            state.put_job(with_orders(state, job, orders_of(job)))
    return Done()


def expire_workers(state: State, command: ExpireWorkers, author: Identity) -> Done:
    for worker_id in command.workers:
        worker = state.find_worker(worker_id)
        if worker is None or worker.state is WorkerState.UNAVAILABLE:
            continue
        state.put_worker(replace(worker, state=WorkerState.UNAVAILABLE, since_ms=state.now_ms))
        for job_id in state.jobs.placed_on(worker.name):
            job = state.jobs.rows[job_id]
            orders = orders_of(job)
            # Whatever follows a job with another policy must not start while it may still run.
            is_replaceable = job.spec.on_partition is OnPartition.REPLACE
            if is_replaceable and orders.stopping and orders.stopping.then is JobState.CANCELLED:
                lose_attempt(state, job, f"worker {worker.name} is silent")
            else:
                state.put_job(with_orders(state, job, orders))
    return Done()
