"""Jobs as a base scheduler sees them, and its placements as dispatches.

The base protocol's rows know no arrays, so each element is a row, even one that the state has none
for.
"""

import math
from collections.abc import Iterator

from xce.controller.core.lending.base_site_rows import in_base_units
from xce.model import base_scheduler as base
from xce.model.attempts import Attempt
from xce.model.claims import CPU, GPU, MEMORY, SLOTS
from xce.model.dispatching import Dispatch
from xce.model.errors import InvalidInput
from xce.model.job_ids import element_id
from xce.model.jobs import FINAL_STATES, PLACED_STATES, WAITING_STATES, Job, JobSpec, JobState
from xce.model.text import quoted
from xce.model.values import Amount
from xce.policy.explaining import is_in_line
from xce.state.tables import State

Place = tuple[int, int]  # As `listing_order` gives it.
START: Place = (0, 0)
ROWS_SCANNED_PER_TURN = 1000
_MOST_TASKS = 2**31


def count_unfinished(state: State) -> int:
    counts = state.jobs.counts.items()
    return sum(count for (_, job_state), count in counts if job_state not in FINAL_STATES)


def jobs_after(state: State, place: Place) -> Iterator[Job]:
    """In listing order, finished ones too. An unfinished array is followed by its elements."""
    jobs, (top, index) = state.jobs, place
    for job_id in jobs.ids.onwards(top):
        job = jobs.rows[job_id]
        if job_id != top:
            yield job
        if job.array and job.state not in FINAL_STATES:
            yield from elements_after(state, job_id, index if job_id == top else -1)


def elements_after(state: State, array_id: int, index: int) -> Iterator[Job]:
    indexes = state.jobs.indexes(array_id)
    for position in range(indexes.first_position_after(index), len(indexes)):
        if (element := state.jobs.find(element_id(array_id, indexes[position]))) is None:
            return
        yield element


def is_shown(job: Job) -> bool:
    return job.array is None and job.state not in FINAL_STATES


def job_row(state: State, job: Job) -> base.SchedulerJob:
    spec, shown = job.spec, job.state
    placement, started_ms, run_ms = None, 0, 0
    if shown in WAITING_STATES:
        is_free = is_in_line(job) and not (spec.reservation or job.tie)
        shown = JobState.PENDING if is_free else JobState.HELD
        each_task = base.HostPlacement("", _needs(state, spec, 1))
        placement = base.JobPlacement(job.id, (each_task,), _shared_needs(state, spec))
    elif job.attempts:
        latest = job.attempts[-1]
        started_ms, run_ms = latest.started_ms, max(0, latest.finished_ms - latest.started_ms)
        placement = _placement(state, job, latest) if shown in PLACED_STATES else None
    description = base.JobDescription(
        spec.queue,
        job.user,
        spec.minimum_tasks,
        spec.maximum_tasks,
        spec.name,
        spec.project,
        spec.description,
        spec.require,
    )
    return base.SchedulerJob(
        job.id,
        description,
        shown,
        placement,
        job.submitted_ms // 1000,
        job.submitted_ms // 1000,
        started_ms // 1000,
        job.finished_ms // 1000,
        min(run_ms // 1000, 2**32 - 1),
    )


def _amounts(*pairs: tuple[str, float]) -> tuple[base.PlacedAmount, ...]:
    return tuple(in_base_units(name, amount) for name, amount in pairs if amount)


def _own_needs(state: State, spec: JobSpec, tasks: int) -> Iterator[tuple[str, int]]:
    shared = state.site.shared
    return ((each.name, each.amount * tasks) for each in spec.resources if each.name not in shared)


def _needs(state: State, spec: JobSpec, tasks: int) -> tuple[base.PlacedAmount, ...]:
    return _amounts(
        (SLOTS, tasks),
        (CPU, spec.millicpus * tasks),
        (MEMORY, spec.memory_bytes * tasks),
        (GPU, spec.gpus * tasks),
        *_own_needs(state, spec, tasks),
    )


def _shared_needs(state: State, spec: JobSpec) -> tuple[base.PlacedAmount, ...]:
    shared = state.site.shared
    return _amounts(*((each.name, each.amount) for each in spec.resources if each.name in shared))


def _placement(state: State, job: Job, attempt: Attempt) -> base.JobPlacement:
    all_tasks = sum(each.tasks for each in attempt.hosts) or 1
    hosts = tuple(
        base.HostPlacement(
            each.worker,
            _amounts(
                (SLOTS, each.tasks),
                (CPU, attempt.millicpus * each.tasks / all_tasks),
                (MEMORY, attempt.memory_bytes * each.tasks / all_tasks),
                (GPU, len(each.gpus)),
                *_own_needs(state, job.spec, each.tasks),
            ),
        )
        for each in attempt.hosts
    )
    return base.JobPlacement(job.id, hosts, _shared_needs(state, job.spec))


def dispatch_of(state: State, placement: base.JobPlacement) -> Dispatch:
    """Raises `InvalidInput` for an amount that the job would not get."""
    job = state.jobs.find(placement.job_id)
    if job is None or job.array:  # The planner has the words for these.
        return Dispatch(placement.job_id, ())
    spec, hosts = job.spec, []
    usual_tasks = spec.minimum_tasks if len(placement.hosts) == 1 else 1
    for part in placement.hosts:
        tasks = next((each.amount for each in part.resources if each.name == SLOTS), usual_tasks)
        if not 1 <= tasks < _MOST_TASKS or tasks != int(tasks):
            raise InvalidInput(f"`slots` is {tasks:g}: give each host a whole number of tasks")
        _check_amounts(part.resources, _needs(state, spec, int(tasks)), f"on {quoted(part.host)}")
        hosts.append(Amount(part.host, int(tasks)))
    _check_amounts(placement.shared_resources, _shared_needs(state, spec), "as a shared resource")
    return Dispatch(job.id, tuple(hosts))


def _check_amounts(
    given: tuple[base.PlacedAmount, ...], needs: tuple[base.PlacedAmount, ...], where: str
) -> None:
    needed = {each.name: each.amount for each in needs}
    for each in given:
        if not math.isclose(each.amount, amount := needed.get(each.name, 0)):
            raise InvalidInput(
                f"the job asks for {amount:g} of {quoted(each.name)} {where}, not "
                f"{each.amount:g}: give that amount, or leave it out"
            )
