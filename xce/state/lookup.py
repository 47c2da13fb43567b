"""Finding the job that a request names."""

from xce.model.errors import Refusal, Refused, Status
from xce.model.identity import Identity, Role
from xce.model.job_ids import array_of, format_job_id, index_of, is_element
from xce.model.jobs import Job
from xce.model.leases import is_node
from xce.model.reservations import Reservation
from xce.model.session_ids import format_reservation
from xce.state.tables import State


def is_operator(state: State, identity: Identity, queue_name: str = "") -> bool:
    """Of the whole cluster, or else of that queue."""
    if identity.role in (Role.OPERATOR, Role.ADMIN):
        return True
    queue = state.site.queues.get(queue_name)
    operators = queue.operators if queue else ()
    return bool(operators) and state.site.user_groups.admits(operators, identity.user)


def is_owner(identity: Identity, job: Job) -> bool:
    """Root on some host has the name of the admin whose jobs run as root, and not their rights."""
    return identity.user == job.user and (identity.role is Role.ADMIN or not job.may_be_root)


def may_be_root(author: Identity) -> bool:
    return author.role is Role.ADMIN and author.user == "root"


def check_controls(
    state: State, asker: Identity, name: str, owner: str, queue: str, is_roots: bool
) -> None:
    """As `check_operates`, for a service or a cron entry."""
    is_own = asker.user == owner and not is_roots
    if not is_own and not is_operator(state, asker, queue or state.site.default_queue):
        raise Refused(Status.FORBIDDEN, f"{name} is not yours: ask its owner or an operator")


def check_operates(state: State, identity: Identity, job: Job) -> Refusal | None:
    if is_owner(identity, job) or is_operator(state, identity, job.spec.queue):
        return None
    problem = f"job {format_job_id(job.id)} is {_whose(job)}: ask them or an operator"
    return Refusal(Status.FORBIDDEN, problem)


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
    return check_operates(state, asker, job) or job


def find_job_to_enter(state: State, job_id: int, asker: Identity) -> Job | Refusal:
    """Whoever starts a task or types a job's input acts as its owner, which no operator may."""
    job = state.jobs.find(job_id)
    if job is None:
        return no_such_job(state, job_id)
    if not is_owner(asker, job):
        shown = format_job_id(job_id)
        problem = f"job {shown} is {_whose(job)}, and only they can act inside it or read its files"
        return Refusal(Status.FORBIDDEN, problem)
    return job


def is_on_a_node(job: Job) -> bool:
    """Whether its latest attempt is an executor's."""
    return bool(job.attempts) and is_node(job.attempts[-1].worker)


def is_over(state: State, reservation: Reservation) -> bool:
    return bool(reservation.ending) or reservation.id not in state.jobs.ties.live


def existing_reservation(state: State, reservation_id: int) -> Reservation:
    if reservation := state.lending.reservations.rows.get(reservation_id):
        return reservation
    problem = f"there is no reservation {format_reservation(reservation_id)}"
    raise Refused(Status.NOT_FOUND, f"{problem}: see `xce reservation list --all`")


def find_reservation(state: State, reservation_id: int, asker: Identity) -> Reservation:
    """Raises `Refused` unless the asker is its user or an operator of its queue."""
    found = existing_reservation(state, reservation_id)
    if asker.user != found.user and not is_operator(state, asker, found.queue):
        problem = f"reservation {format_reservation(found.id)} is {found.user}'s"
        raise Refused(Status.FORBIDDEN, f"{problem}: ask them or an operator")
    return found


def _whose(job: Job) -> str:
    return "an admin's" if job.may_be_root else f"{job.user}'s"


def unsuited(job: Job, why: str) -> Refused:
    return Refused(
        Status.CONFLICT, f"job {format_job_id(job.id)} is {job.state.name.lower()}: {why}"
    )
