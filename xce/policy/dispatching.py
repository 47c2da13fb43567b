"""Turning an external scheduler's dispatch into a placement, or saying what is wrong with it."""

from xce.model.dispatching import Dispatch
from xce.model.job_ids import array_of, format_job_id
from xce.model.jobs import PLACED_STATES, Job
from xce.model.sessions import Session
from xce.model.text import quoted
from xce.policy.explaining import is_in_line
from xce.policy.line import is_at_cap
from xce.policy.obstacles import Obstacle, is_ceded
from xce.policy.placement import Planner
from xce.policy.seating import Draft, Seats
from xce.policy.wants import Demands, Wants
from xce.policy.wording import describe
from xce.state.shapes import Shape


def has_started(job: Job | None, dispatch: Dispatch) -> bool:
    """Just as it was dispatched. It may have ended since."""
    if job is None or not job.attempts or is_in_line(job):
        return False
    hosts = [(each.worker, each.tasks) for each in job.attempts[-1].hosts]
    return hosts == [(each.name, each.amount) for each in dispatch.hosts]


def plan_dispatch(planner: Planner, scheduler: Session, dispatch: Dispatch) -> str:
    """Add it to the plan, or return the problem."""
    state, shown = planner.books.state, f"job {format_job_id(dispatch.job_id)}"
    job = state.jobs.find(dispatch.job_id)
    if has_started(job, dispatch):
        return ""
    if job is None or job.array:
        return f"{shown} is an array: dispatch its elements" if job else f"there is no {shown}"
    if not is_in_line(job) or job.id in planner.started:
        is_placed = job.state in PLACED_STATES or job.id in planner.started
        return f"{shown} {'has already started' if is_placed else 'is not free to start'}"
    wants = planner.wants(Shape.of(job))
    if wants.queue.scheduler != scheduler.terms.name or not is_ceded(state, wants):
        return f"{shown} is not this scheduler's to place"
    if is_at_cap(planner.books, state.jobs.rows[array_of(job.id)]):
        return f"the array of {shown} runs as many elements as it may"
    if obstacle := planner.gatekeeper.for_queue(wants.queue):
        return obstacle.text
    if stray := next((e.name for e in dispatch.hosts if e.name not in state.site.hosts), None):
        return f"there is no host {quoted(stray)}"
    seats = [(state.site.hosts[each.name], each.amount) for each in dispatch.hosts]
    problems = []
    for demands in wants.alternatives:
        problems.append(_problem(planner, wants, demands, seats))
        if not problems[-1]:
            planner.start(wants, job.id, demands, seats)
            return ""
    return problems[0] if problems else f"the requirement of {shown} can't be read"


def _problem(planner: Planner, wants: Wants, demands: Demands, seats: Seats) -> str:
    shape, gatekeeper = wants.shape, planner.gatekeeper
    tasks = [each for _, each in seats]
    if min(tasks, default=0) < 1 or not shape.minimum_tasks <= sum(tasks) <= shape.maximum_tasks:
        bounds = "-".join(map(str, sorted({shape.minimum_tasks, shape.maximum_tasks})))
        return f"the job takes {bounds} tasks, and each of its hosts at least one"
    seating, draft = planner.seating(wants, demands), Draft()
    if len({host.name for host, _ in seats}) < len(seats):
        return "the dispatch names a host twice"
    if len({seating.group_of(host) for host, _ in seats}) > 1:
        return "the job's `span` or `same` does not allow these hosts together"
    for host, count in seats:
        room = (
            gatekeeper.lasting(wants, host)
            or gatekeeper.passing(wants, host)
            or gatekeeper.pausing(wants, host)
            or seating.room(host, draft)
        )
        if isinstance(room, Obstacle):
            return f"{host.name}: {describe(room)}"
        if room < count:
            return f"{host.name}: room for {room} of its tasks, not {count}"
        seating.add(draft, host, count)
    return ""
