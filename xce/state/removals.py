"""What a new configuration may not take away."""

import re
from collections.abc import Callable
from functools import partial
from itertools import islice

from xce.model.claims import is_job
from xce.model.config import Settings
from xce.model.job_ids import format_job_id
from xce.model.jobs import FINAL_STATES, Job, JobState
from xce.model.site import SIGNAL_METHOD
from xce.state.job_table import Wishes
from xce.state.tables import State

_UNFINISHED = [job_state for job_state in JobState if job_state not in FINAL_STATES]
_JOBS_NAMED = 5
_JOBS_SEARCHED = 3000
_WORD = re.compile(r"[a-z_][a-z0-9_]*")  # No parser, so that a replay never depends on one.


def removal_in_use(state: State, settings: Settings) -> str:
    """Return the problem, if there is one."""
    site, advice = state.site, "wait for them, modify them or kill them"
    for name in sorted(site.queues.keys() - {queue.name for queue in settings.queues}):
        if count := sum(state.jobs.counts[name, each] for each in _UNFINISHED):
            users = _users(state, partial(_is_in, name))
            return (
                f"queue {name} can't be removed while it has unfinished jobs ({count}, such as "
                f"{users}): {advice} (`xce jobs --queue {name}` lists them)"
            )
        if user := _definition_in(state, name):
            return f"queue {name} can't be removed while {user} names it: change or remove that"
    for name in sorted(site.resources.keys() - {each.name for each in settings.resources}):
        for queue in settings.queues:
            if _mentions(queue.require, name):
                return (
                    f"resource {name} can't be removed while queue {queue.name} requires it: "
                    "change that queue's `require` too"
                )
        if users := _resource_users(state, name):
            return f"resource {name} can't be removed while jobs use it (such as {users}): {advice}"
    if problem := _moved_claims(state, settings):
        return problem
    methods = {SIGNAL_METHOD, *(method.name for method in settings.checkpoint_methods)}
    if (gone := site.methods.keys() - methods) and (
        users := _wishers(state, lambda wishes: not gone.isdisjoint(wishes.methods))
    ):
        return (
            f"checkpoint method {', '.join(sorted(gone))} can't be removed while jobs use it "
            f"(such as {users}): {advice}"
        )
    return ""


def _definition_in(state: State, queue: str) -> str:
    for name, service in state.services.rows.items():
        if service.numbered(service.version).job.queue == queue:
            return f"service {name}"
    entries = state.cron.rows.items()
    return next(
        (f"cron entry {n}" for n, each in entries if each.definition.job.queue == queue), ""
    )


def _moved_claims(state: State, settings: Settings) -> str:
    """Claims stay in their pools, so a resource whose pools changed could be given out twice."""
    for resource in settings.resources:
        earlier = state.site.resources.get(resource.name)
        names = {instance.name for instance in resource.instances}
        had = {instance.name for instance in earlier.instances} if earlier else set()
        if (had - names or (names and not had)) and (users := _holders(state, resource.name)):
            return (
                f"resource {resource.name} can't lose an instance, or become shared, while jobs "
                f"hold it (such as {users}): wait for them or kill them"
            )
    return ""


def _holders(state: State, name: str) -> str:
    pools = sorted(pool for pool, resource in state.ledger.in_use() if resource == name)
    owners = (
        format_job_id(owner[1]) if is_job(owner) else f"loan {owner[1]}"
        for pool in pools
        for owner in state.ledger.holders(pool)
        if any(share.resource == name for share in state.ledger.claims[owner].shares)
    )
    return ", ".join(islice(owners, _JOBS_NAMED))


def _resource_users(state: State, name: str) -> str:
    def asks(wishes: Wishes) -> bool:
        return name in wishes.resources or _mentions(wishes.require, name)

    return _holders(state, name) or _wishers(state, asks)


def _is_in(queue: str, job: Job) -> bool:
    return job.spec.queue == queue


def _mentions(requirement: str, name: str) -> bool:
    return bool(requirement) and name in _WORD.findall(requirement.lower())


def _wishers(state: State, uses: Callable[[Wishes], bool]) -> str:
    is_used = any(map(uses, state.jobs.wishes))
    return _users(state, lambda job: uses(Wishes.of(job))) if is_used else ""


def _users(state: State, uses: Callable[[Job], bool]) -> str:
    """Some jobs are known to use it."""
    searched = islice(state.jobs.rows.values(), _JOBS_SEARCHED)
    jobs = (job for job in searched if job.state not in FINAL_STATES and uses(job))
    return (
        ", ".join(format_job_id(job.id) for job in islice(jobs, _JOBS_NAMED)) or "some newer ones"
    )
