"""Everything but room that keeps a job from starting, said a second time, in a plain way."""

from tests.simulator.scheduling import site as sites
from tests.simulator.scheduling.accounts import needs_of
from xce.model.reasons import Cause
from xce.model.workers import Gate, WorkerState


def lasting(job, host):
    """The causes that keep the job from that host for good."""
    spec, causes = job.spec, set()
    if (spec.queue, host) in (("night", "w3"), ("paced", "w1")) or host in job.avoids:
        causes.add(Cause.HOST_NOT_ALLOWED)
    if host == "w3" and not spec.tolerations:
        causes.add(Cause.TAINT)
    if host not in needs_of(job).hosts or (spec.queue == "paced" and sites.RACKS[host] != "a"):
        causes.add(Cause.SELECT)
    return causes


def of_worker(worker):
    causes = set() if worker.gate is Gate.OPEN else {Cause.HOST_CLOSED}
    return causes if worker.state is WorkerState.OK else causes | {Cause.HOST_UNAVAILABLE}


def is_too_loaded(job, load):
    most = needs_of(job).most_load
    if job.spec.queue == "night" and (load is None or load > sites.SCHEDULE_LOAD):
        return True
    return most is not None and (load is None or load >= most)


def of_queue(job, state, site, now_ms):
    causes, switch = set(), state.switches.get(job.spec.queue)
    if switch and switch.active is False:
        causes.add(Cause.QUEUE_INACTIVE)
    if job.spec.queue in ("night", "paced") and is_shut(site, now_ms):
        causes.add(Cause.WINDOW)
    return causes


def is_shut(site, now_ms):
    return site.has_windows and not sites.is_even_minute(now_ms)


def earliest_start(job):
    delay_ms = sites.SCHEDULE_DELAY_MS if job.spec.queue == "paced" else 0
    return max(job.spec.begin_ms, job.submitted_ms + delay_ms)
