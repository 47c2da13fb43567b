"""Which jobs to suspend and resume, for run windows and for load."""

from collections.abc import Iterable, Iterator
from itertools import islice

from xce.model.attempts import AttemptId
from xce.model.commands import RegulateJobs
from xce.model.jobs import Job, JobState, Suspension, is_placeholder
from xce.model.site import Threshold
from xce.model.values import LOAD_INDICES
from xce.model.windows import is_open
from xce.policy.obstacles import is_beyond, is_expected
from xce.policy.outlook import Outlook
from xce.state.orders import is_ending, orders_of
from xce.state.site import Host
from xce.state.tables import State

JOBS_PER_ENTRY = 500


def for_windows(state: State, now_ms: int) -> RegulateJobs | None:
    jobs = state.jobs
    shut = {
        queue.name
        for queue in state.site.queues.values()
        if queue.run_window and not is_open(queue.run_window, now_ms)
    }
    stopped = {each for each in jobs.suspended if _is_for(jobs.rows[each], Suspension.WINDOW)}
    if due := sorted(each for each in stopped if jobs.rows[each].spec.queue not in shut):
        return RegulateJobs(
            Suspension.WINDOW, (), _attempts(state, due), "its run window has opened"
        )
    if due := sorted(each for name in shut for each in jobs.placed_in.get(name, set()) - stopped):
        return RegulateJobs(
            Suspension.WINDOW, _attempts(state, due), (), "its run window has closed"
        )
    return None


def for_load(state: State, outlook: Outlook, name: str) -> RegulateJobs | None:
    """One job at most for each of a host's reports, so that the next one shows the effect."""
    site, host = state.site, state.site.hosts[name]
    jobs = [
        job for each in state.jobs.placed_on(name) if not is_ending(job := state.jobs.rows[each])
    ]
    jobs.sort(key=lambda job: (site.queues[job.spec.queue].priority, job.spec.priority, -job.id))
    running = [job for job in jobs if job.state is JobState.RUNNING and not is_placeholder(job)]
    # Suspending a lone job for load that it may be making itself would only make it flap.
    spares_one = len(running) == 1 and not outlook.readings.value(site, host, "ls")
    for job in running:
        for threshold in _thresholds(state, job, host):
            value = outlook.readings.value(site, host, threshold.name)
            is_spared = spares_one and threshold.name in LOAD_INDICES
            if not is_spared and is_beyond(site, threshold.name, value, threshold.stop):
                why = (
                    f"{threshold.name} on {name} is {value:g}, and its threshold {threshold.stop:g}"
                )
                return RegulateJobs(Suspension.LOAD, _attempts(state, [job.id]), (), why)
    for job in reversed(jobs):
        if _is_for(job, Suspension.LOAD) and not load_in_the_way(state, outlook, job):
            why = "the load is within its thresholds"
            return RegulateJobs(Suspension.LOAD, (), _attempts(state, [job.id]), why)
    return None


def load_in_the_way(state: State, outlook: Outlook, job: Job) -> str:
    """Empty if the load would let it resume."""
    site = state.site
    for host in (site.hosts[each.worker] for each in job.attempts[-1].hosts):
        for threshold in _thresholds(state, job, host):
            value = outlook.readings.value(site, host, threshold.name)
            where = f"{threshold.name} on {host.name}"
            if value is None and is_expected(site, host, threshold.name):
                return f"{where} has no reading"
            for bound in (threshold.schedule, threshold.stop):
                if is_beyond(site, threshold.name, value, bound):
                    return f"{where} is {value:g}, and its threshold {bound:g}"
    return ""


def _thresholds(state: State, job: Job, host: Host) -> Iterator[Threshold]:
    yield from host.thresholds
    yield from state.site.queues[job.spec.queue].thresholds


def _is_for(job: Job, cause: Suspension) -> bool:
    return bool(orders_of(job).suspension & cause)


def _attempts(state: State, job_ids: Iterable[int]) -> tuple[AttemptId, ...]:
    rows = state.jobs.rows
    some = islice(job_ids, JOBS_PER_ENTRY)
    return tuple(AttemptId(job_id, rows[job_id].attempts[-1].number) for job_id in some)
