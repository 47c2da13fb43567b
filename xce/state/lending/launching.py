"""Frameworks' tasks. Each is a job that starts as it is made, and never runs again."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.claims import PORTS, SLOTS, inside_role, is_lent, volume_use
from xce.model.commands import Placement, Seat, WorkerId
from xce.model.errors import Refused, Status
from xce.model.identity import Identity
from xce.model.jobs import FINAL_STATES, Job, JobState, Tie
from xce.model.offers import OfferStep
from xce.model.sessions import NoticeKind, Session, SessionNotice
from xce.model.text import quoted
from xce.state.allowances import check_may_store
from xce.state.host_rules import barrier
from xce.state.ledger import Stock
from xce.state.lending.access import tell
from xce.state.lending.mail import task_box
from xce.state.lending.roles import find_volume
from xce.state.placing import grant_seats, next_attempt, record_start
from xce.state.shapes import Shape
from xce.state.submission import check_has_room, check_takes_jobs, fitted_to, new_job, queue_for
from xce.state.tables import State


class Budget(NamedTuple):
    """What is left of the offers that are being accepted."""

    unreserved: Counter[str]
    reserved: Counter[str]
    measured: dict[Stock, int]


def launch(
    state: State, session: Session, author: Identity, host: str, budget: Budget, step: OfferStep
) -> int:
    """Return the job's id. Raises `InvalidInput` or `Refused`, and then has changed nothing."""
    job = _task_job(state, session, author, host, step)
    shape, shared = Shape.of(job), state.site.shared
    asked = {
        k: n for k, n in shape.demands().items() if k not in (SLOTS, PORTS) and k not in shared
    }
    reserved = Counter({k: n for k, n in asked.items() if step.is_reserved and is_lent(k)})
    unreserved = Counter(asked) - reserved
    if not (reserved <= budget.reserved and unreserved <= budget.unreserved):
        raise Refused(Status.CONFLICT, "the offers have too little left for this task")
    if bar := barrier(state.site, shape, state.site.hosts[host]):
        raise Refused(Status.CONFLICT, f"host {host} can't have this task: {bar[1]}")
    seat = Seat(WorkerId(host, state.workers[host].incarnation))
    placement = Placement(AttemptId(job.id, next_attempt(state, job)), (seat,))
    if (granted := grant_seats(state, job, placement, budget.measured)) is None:
        raise Refused(
            Status.CONFLICT,
            f"there is no room for this task on {host}: a slot, a port, a shared resource, a limit "
            "or a quota is in the way",
        )
    budget.reserved.subtract(reserved)
    budget.unreserved.subtract(unreserved)
    assert step.spec
    job = replace(new_job(state, step.spec, job.spec, author), tie=job.tie, not_before_ms=0)
    state.jobs.last_id = job.id
    record_start(state, job, placement, granted)
    return job.id


def _task_job(state: State, session: Session, author: Identity, host: str, step: OfferStep) -> Job:
    """Without its script and environment."""
    assert step.spec
    terms, ties = session.terms, state.jobs.ties
    if earlier := ties.task_ids.get((session.id, step.name)):
        problem = f"the task {quoted(step.name)} is job {earlier}: give each task its own name"
        raise Refused(Status.CONFLICT, problem)
    if len(ties.tasks.get(session.id, ())) >= limits.TASKS_PER_FRAMEWORK:
        problem = f"a framework may run {limits.TASKS_PER_FRAMEWORK} tasks: wait for some to end"
        raise Refused(Status.CONFLICT, problem)
    check_takes_jobs(state)
    check_has_room(state, 1)
    check_may_store(state, author.user, len(step.spec.script))
    queue = queue_for(state, terms.queue, author.user)
    if not state.is_active(queue):
        raise Refused(Status.CONFLICT, f"queue {queue.name} is inactive: wait for the next offer")
    spec = replace(
        step.spec,
        script=b"",
        environment=b"",
        name=step.spec.name or step.name,
        project=terms.project,
        job_set=step.spec.job_set or f"framework:{terms.name}",
        tolerations=tuple(sorted({*step.spec.tolerations, *terms.tolerations})),
    )
    volumes = {find_volume(state, terms.role, host, name, author.user).id for name in step.volumes}
    if any(state.ledger.used(host, volume_use(each)) for each in volumes):
        raise Refused(Status.CONFLICT, "another task uses one of its volumes: wait for it to end")
    inside = inside_role(terms.role) if step.is_reserved else ""
    tie = Tie(session.id, task=step.name, inside=inside, volumes=tuple(sorted(volumes)))
    spec = fitted_to(state, queue, spec, author)
    return Job(state.jobs.last_id + 1, author.user, spec, 0, 0, JobState.PENDING, 0, tie=tie)


def status_of(job: Job) -> SessionNotice:
    assert job.tie
    attempt = job.attempts[-1]
    return SessionNotice(
        NoticeKind.STATUS,
        name=job.tie.task,
        job_id=job.id,
        host=attempt.worker,
        text=job.reason,
        state=int(job.state),
        exit_code=attempt.exit_code,
    )


def follow(state: State, job: Job) -> None:
    """The task has just changed."""
    assert job.tie
    if job.state != job.tie.told:
        tell(state, job.tie.session, status_of(job))
        state.put_job(replace(job, tie=replace(job.tie, told=int(job.state))))
        if job.state in FINAL_STATES:
            state.lending.mail.drop(task_box(job.id))
