"""Everything but room that keeps a job from starting, said a second time, in a plain way."""

from tests.simulator.scheduling import site as sites
from tests.simulator.scheduling.accounts import needs_of
from xce.model.reasons import Cause
from xce.model.tiers import Tier
from xce.model.workers import Gate, WorkerState


def lasting(job, host, site):
    """The causes that keep the job from that host for good."""
    spec, causes = job.spec, set()
    if (spec.queue, host) in (("night", "w3"), ("paced", "w1")) or host in job.avoids:
        causes.add(Cause.HOST_NOT_ALLOWED)
    if host == "w3" and not spec.tolerations:
        causes.add(Cause.TAINT)
    if host not in needs_of(job).hosts or (spec.queue == "paced" and sites.RACKS[host] != "a"):
        causes.add(Cause.SELECT)
    if (site.dedicated if host == "w1" else "") != (job.user if spec.dedicated else ""):
        causes.add(Cause.DEDICATED)
    for each in spec.constraints:
        if each.values and (_label(host, each.label) in each.values) == each.negated:
            causes.add(Cause.CONSTRAINT)
    return causes


def _label(host, name):
    return host if name == "host" else sites.RACKS[host]


def is_crowded(job, host, placed):
    """Whether as many other instances are beside that host as its constraints allow."""
    others = [
        each.attempts[-1].worker
        for each in placed
        if job.service and each.service == job.service and each.id != job.id
    ]
    return any(
        sum(_label(other, each.label) == _label(host, each.label) for other in others) >= each.limit
        for each in job.spec.constraints
        if each.limit
    )


def meets_maintenance(job, worker, now_ms, site=None):
    """With a site, it allows for the pause of a run window. No time limit spans two."""
    window, limit_ms = worker.maintenance, job.spec.time_limit_ms
    if window is None or window.has_begun or job.service:
        return bool(window and window.has_begun)
    pauses = site and site.has_windows and job.spec.queue == "night"
    end_ms = now_ms + limit_ms + (60_000 if pauses and now_ms % 60_000 + limit_ms > 60_000 else 0)
    return not limit_ms or end_ms > window.start_ms


def may_preempt(job, victim):
    ours, theirs = job.spec, victim.spec
    if ours.tier is Tier.REVOCABLE or theirs.tier is not Tier.PREEMPTIBLE:
        return ours.tier is not Tier.REVOCABLE and theirs.tier is Tier.REVOCABLE
    if ours.tier is Tier.PREFERRED:
        return sites.PRIORITIES[theirs.queue] <= sites.PRIORITIES[ours.queue]
    return ours.queue == "urgent" and theirs.queue in ("normal", "night")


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
