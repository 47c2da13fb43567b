"""Works out from the stored rows alone what each index must hold, and compares."""

from collections import Counter, defaultdict

from tests.state.lending_invariants import check_lending
from tests.state.proposals import METERED
from xce.model.claims import (
    CPU,
    GPU,
    IDLE_CPU,
    JOBS,
    MEMORY,
    SLOTS,
    is_inner,
    is_shared,
    job_owner,
    loan_owner,
    shared_pool,
)
from xce.model.conditions import terms_of
from xce.model.index_ranges import Indexes
from xce.model.job_ids import array_of, element_id, is_element
from xce.model.jobs import FINAL_STATES, PLACED_STATES, JobState, Suspension, is_placeholder
from xce.model.tiers import Tier
from xce.model.workers import WorkerState
from xce.state.arrays import own_state
from xce.state.job_pages import JobPages
from xce.state.job_table import Wishes
from xce.state.quotas import QUOTA
from xce.state.shapes import Shape, job_of, turn_of

_WAITING = (JobState.PENDING, JobState.HELD)


def check_everything(state):
    for tables in (state, *([state.staged.tables] if state.staged else [])):
        _check_waiting(tables.jobs)
        _check_listings(tables.jobs)
        _check_arrays(tables.jobs)
    _check_placed(state)
    _check_ledger(state)
    _check_services(state)
    check_lending(state)
    _check_blobs(state)
    _check_allowances(state)
    for job in state.jobs.rows.values():
        assert bool(job.finished_ms) == (job.state in FINAL_STATES) or not state.now_ms
        assert job.state in FINAL_STATES or job.array or job.spec.queue in state.site.queues
        for attempt in job.attempts[:-1] if job.state in PLACED_STATES else job.attempts:
            assert attempt.ending and attempt.finished_ms >= attempt.started_ms
            assert 0 <= attempt.suspended_ms <= attempt.finished_ms - attempt.started_ms


def _check_allowances(state):
    rows, waiting, sizes = JobPages(), Counter(), Counter()
    blobs = {(state.jobs.rows[task.job_id].user, task.environment) for task in state.tasks}
    for job in state.jobs.rows.values():
        rows.put(job)
        waiting[job.user] += own_state(job) in _WAITING and not is_element(job.id)
        blobs |= {(job.user, job.script), (job.user, job.environment)}
    for user, blob_id in blobs:
        sizes[user] += len(state.blobs.get(blob_id))
    assert (state.jobs.waiting_of, state.blobs.bytes_of) == (waiting, sizes)
    assert state.jobs.rows.bytes_of == rows.bytes_of


def _check_waiting(jobs):
    pending, delayed, blocked = defaultdict(set), [], set()
    dependents, pins = defaultdict(set), defaultdict(set)
    for job in jobs.rows.values():
        state = job.array.rest if job.array else job.state
        if state not in _WAITING or (job.array and not job.array.rest_count):
            continue
        if job.not_before_ms:
            delayed.append((job.not_before_ms, job.id))
        if job.condition:
            blocked.add(job.id)
            for term in terms_of(job.condition):
                dependents[term.job_id].add(job.id)
                pins[array_of(term.job_id)].add(job.id)
        elif state is JobState.PENDING and not job.not_before_ms:
            pending[Shape.of(job)].add(job.id)
    assert {shape: set(map(job_of, line)) for shape, line in jobs.pending.lines.items()} == pending
    assert sum(map(len, jobs.pending.lines.values())) == sum(map(len, pending.values()))
    firsts = {min(map(turn_of, job_ids)): shape for shape, job_ids in pending.items()}
    assert jobs.pending.led_by == firsts
    assert sorted(
        (turn, queue, key, account)
        for queue, levels in jobs.pending.levels.items()
        for key, level in levels.items()
        for account, turns in level.items()
        for turn in turns or [0]
    ) == sorted(
        (turn, each.account.queue, each.level, each.account) for turn, each in firsts.items()
    )
    assert list(jobs.delayed) == sorted(delayed)
    assert (jobs.blocked, jobs.dependents, jobs.pins) == (blocked, dependents, pins)


def _check_listings(jobs):
    tops = [job for job in jobs.rows.values() if not is_element(job.id)]
    assert list(jobs.ids) == sorted(job.id for job in tops)
    assert set(jobs.finished_by(2**62)) == {job.id for job in tops if job.state in FINAL_STATES}
    assert jobs.keys == {(job.user, job.spec.key): job.id for job in tops if job.spec.key}
    names = sorted(f"{job.user}\0{job.spec.name}\0{job.id}" for job in tops if job.spec.name)
    assert list(jobs._names) == names
    unfinished = (job for job in jobs.rows.values() if job.state not in FINAL_STATES)
    wishes, nothing = Counter(map(Wishes.of, unfinished)), Wishes("", (), frozenset([""]))
    assert {**jobs.wishes, nothing: 0} == {**wishes, nothing: 0}
    counts = Counter()
    for job in jobs.rows.values():
        state, count = (job.array.rest, job.array.rest_count) if job.array else (job.state, 1)
        counts[job.spec.queue, state] += count
    assert jobs.counts == counts


def _check_arrays(jobs):
    elements = {job.id: [] for job in jobs.rows.values() if job.array}
    for job_id in sorted(filter(is_element, jobs.rows)):
        elements[array_of(job_id)].append(job_id)
    assert {array_id: list(ids) for array_id, ids in jobs.elements.items()} == elements
    for array_id, ids in elements.items():
        array = jobs.rows[array_id]
        progress = array.array
        if len(ids) + progress.rest_count < progress.size:  # It is partly forgotten.
            assert array.state in FINAL_STATES and jobs.find(array_id) is None
            continue
        states = [jobs.rows[each].state for each in ids] + [progress.rest] * progress.rest_count
        assert len(states) == progress.size
        assert progress.counts == tuple(map(states.count, JobState))
        assert array.state in states
        assert (array.state in FINAL_STATES) == (set(states) <= FINAL_STATES)
        assert (array.state is JobState.SUCCEEDED) == (set(states) == {JobState.SUCCEEDED})
        passed = list(Indexes(array.spec.array))[: progress.cursor] if progress.cursor else ()
        assert all(element_id(array_id, index) in jobs.rows for index in passed)


def _placed(state):
    return [j for j in state.jobs.rows.values() if j.state in PLACED_STATES and not j.array]


def _check_placed(state):
    jobs, placed = state.jobs, _placed(state)
    loans = set(map(loan_owner, state.lending.loans.rows))
    assert set(state.ledger.claims) == {job_owner(job.id) for job in placed} | loans
    by_queue, by_worker, gpus, suspended = defaultdict(set), defaultdict(list), [], set()
    for job in placed:
        hosts, suspension = job.attempts[-1].hosts, job.orders.suspension if job.orders else 0
        held = Counter()
        for share in state.ledger.claims[job_owner(job.id)].shares:
            held[share.pool.rpartition("/")[2], share.resource] += share.amount
        by_queue[job.spec.queue].add(job.id)
        suspended |= {job.id} if suspension else set()
        for host in hosts:
            by_worker[host.worker].append(job.id)
            gpus += [(host.worker, position) for position in host.gpus if not is_placeholder(job)]
            tasks = 0 if suspension & Suspension.PREEMPTION else host.tasks
            cpu = IDLE_CPU if job.spec.tier is Tier.REVOCABLE else CPU
            assert held[host.worker, cpu] == job.spec.millicpus * tasks
            assert held[host.worker, SLOTS] == tasks
            assert held[host.worker, MEMORY] >= job.spec.memory_bytes * host.tasks
            assert held[host.worker, GPU] == len(host.gpus) >= job.spec.gpus * host.tasks
            assert host.journal == state.workers[host.worker].journal
        is_silent = any(state.workers[each.worker].state is not WorkerState.OK for each in hosts)
        heard = JobState.SUSPENDED if suspension else JobState.RUNNING
        assert job.state is (JobState.UNKNOWN if is_silent else heard)
        assert not job.condition and not job.not_before_ms
        assert not (job.orders and job.orders.result) or state.tasks.has_live(job.id)
    assert len(gpus) == len(set(gpus)), "a GPU was given twice"
    assert (jobs.placed_in, jobs.suspended) == (by_queue, suspended)
    assert all(jobs.placed_on(name) == sorted(by_worker[name]) for name in state.workers)
    assert all(job_owner(task.job_id) in state.ledger.claims for task in state.tasks)
    for job in placed:
        live = [task for task in state.tasks.of(job.id).values() if task.result is None]
        assert state.tasks.live(job.id) == live


def _check_services(state):
    services, placed_for = state.services, defaultdict(Counter)
    assert services.by_id == {each.id: each for each in services.rows.values()}
    owned = set()
    for service in services.rows.values():
        named = {service.version, *(each.version for each in service.instances)}
        assert named - {0} <= {each.number for each in service.versions}
        owned |= {(service.id, each.number, each.job_id) for each in service.instances}
    for job in state.jobs.rows.values():
        if job.service and job.state not in FINAL_STATES:
            assert (job.service, job.instance, job.id) in owned, "no instance knows of this job"
        if job.service and job.state in PLACED_STATES:
            placed_for[job.service][job.attempts[-1].worker] += 1
    assert state.jobs.placed_for == placed_for
    assert state.in_maintenance == {
        name for name, each in state.workers.items() if each.maintenance
    }


def _check_blobs(state):
    users = Counter(task.environment for task in state.tasks)
    users.update(blob for job in state.jobs.rows.values() for blob in (job.script, job.environment))
    del users[0]
    holds = Counter()
    for (blob_id, _), count in state.blobs._holds.items():
        holds[blob_id] += count
    assert holds == users and set(state.blobs.contents) == set(users)
    assert state.blobs._ids == {content: each for each, content in state.blobs.contents.items()}


def _check_ledger(state):
    ledger, holders, running, lapses = state.ledger, defaultdict(set), Counter(), []
    for owner, claim in ledger.claims.items():
        by_project = state.config.settings.fair_share.by_project
        name = claim.account.project if by_project else claim.account.user
        for share in claim.shares:
            holders[share.pool].add(owner)
            running[name] += share.amount * (
                share.resource in (CPU, IDLE_CPU) and not is_inner(share.pool)
            )
            lapses += [(share.until_ms, owner)] * bool(share.until_ms)
    assert {stock: ledger.used(*stock) for stock in ledger.in_use()} == stocks_used(state)
    assert (ledger._holders, list(ledger.lapses)) == (holders, sorted(lapses))
    short = (
        (ledger.used(name, CPU) - each.facts.cpus * 1000, name)
        for name, each in state.workers.items()
    )
    assert ledger.by_free_cpus() == sorted(short)
    assert ledger.past.running == +running
    assert ledger.quotas.used == limits_used(state)


def stocks_used(state):
    used = Counter()
    for claim in state.ledger.claims.values():
        for share in claim.shares:
            used[share.pool, share.resource] += share.amount
    return used


def limits_used(state):
    """For limits whose lists hold plain names, as those of `sites` do."""
    used = Counter()
    for limit in state.config.settings.limits:
        per = (limit.per_user, limit.per_queue, limit.per_project, limit.per_host)
        lists = (limit.users, limit.queues, limit.projects, limit.hosts)
        capped = {cap.resource for cap in limit.caps}
        for claim in state.ledger.claims.values():
            account, scopes = claim.account, set()
            for share in (each for each in claim.shares if not is_inner(each.pool)):
                host = claim.host if is_shared(share.pool) else share.pool
                names = (account.user, account.queue, account.project, host)
                if all(not each or name in each for name, each in zip(names, lists, strict=True)):
                    scope = tuple(n if apart else None for n, apart in zip(names, per, strict=True))
                    resource = CPU if share.resource == IDLE_CPU else share.resource
                    if resource in capped:
                        used[limit.name, resource, *scope] += share.amount
                    if share.resource == SLOTS and JOBS in capped:
                        scopes.add(scope)
            used.update((limit.name, JOBS, *scope) for scope in scopes)
    for claim in state.ledger.claims.values():
        account = claim.account
        for share in claim.shares if account.tier is Tier.PREFERRED else ():
            if share.resource in (CPU, MEMORY, GPU) and not account.dedicated:
                used[QUOTA.name, share.resource, account.user, None, None, None] += share.amount
    return used


def capacity(state, pool, resource):
    settings = state.config.settings
    if is_inner(pool) or resource.startswith("volume:"):
        return 2**62  # `check_promises` sees to these.
    for each in settings.resources:
        for instance in each.instances:
            if (pool, resource) == (shared_pool(each.name, instance.name), each.name):
                return METERED.amount if each.script else instance.value.number
    facts = state.workers[pool].facts
    slots = next((rule.slots for rule in settings.hosts if rule.hosts == pool), 2**40)
    amounts = {CPU: facts.cpus * 1000, MEMORY: facts.memory_bytes, GPU: facts.gpus, SLOTS: slots}
    amounts |= {f"gpu:{position}": 1 for position in range(facts.gpus)}
    return (amounts | {each.name: each.amount for each in facts.resources}).get(resource, 0)


def allowance(state, name, resource, user):
    """For percentages of the whole cluster, and quotas of CPUs."""
    if name == QUOTA.name:
        most = state.ledger.granted[user].millicpus
        return most if resource == CPU and most >= 0 else 2**62
    (limit,) = (each for each in state.config.settings.limits if each.name == name)
    (cap,) = (each for each in limit.caps if each.resource == resource)
    total = sum(capacity(state, worker, resource) for worker in state.workers)
    return total * cap.percent / 100 if cap.percent else cap.amount
