"""Finding the job that a request names."""

from xce.model.errors import Refusal, Refused, Status
from xce.model.identity import Identity, Role
from xce.model.job_ids import array_of, format_job_id, index_of, is_element
from xce.model.jobs import Job
from xce.state.tables import State


def is_operator(identity: Identity) -> bool:
    return identity.role in (Role.OPERATOR, Role.ADMIN)


def may_be_in_history(state: State, job_id: int) -> bool:
    top = array_of(job_id)
    return 1 <= top <= state.jobs.last_id and state.jobs.find(top) is None


def no_such_job(state: State, job_id: int) -> Refusal:
    shown, top = format_job_id(job_id), array_of(job_id)
    if may_be_in_history(state, job_id):
        problem = f"job {shown} finished more than `finished_retain` ago: see `xce history`"
    elif is_element(job_id) and top in state.jobs.rows:
        problem = f"job {top} has no element {index_of(job_id)}: see `xce show {top}`"
    else:
        problem = f"there is no job {shown}: `xce jobs --all` lists the jobs"
    return Refusal(Status.NOT_FOUND, problem)


def find_own_job(state: State, job_id: int, asker: Identity) -> Job | Refusal:
    job = state.jobs.find(job_id)
    if job is None:
        return no_such_job(state, job_id)
    if not is_operator(asker) and asker.user != job.user:
        problem = f"job {format_job_id(job_id)} is {job.user}'s: ask them or an operator"
        return Refusal(Status.FORBIDDEN, problem)
    return job


def unsuited(job: Job, why: str) -> Refused:
    return Refused(
        Status.CONFLICT, f"job {format_job_id(job.id)} is {job.state.name.lower()}: {why}"
    )
