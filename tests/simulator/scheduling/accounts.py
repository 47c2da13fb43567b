"""What is in use and what would fit, worked out from the jobs' rows, without XCE's ledger."""

from collections import Counter
from itertools import product

from tests.simulator.scheduling import site as sites
from xce.model.jobs import PLACED_STATES, Suspension
from xce.model.tiers import UNLIMITED, Quota, Tier
from xce.state.orders import orders_of


def needs_of(job):
    return sites.REQUIREMENTS[job.spec.require]


def seats_of(job):
    return {host.worker: host.tasks for host in job.attempts[-1].hosts}


def placed_jobs(state):
    return [job for job in state.jobs.rows.values() if job.state in PLACED_STATES and not job.array]


class Accounts:
    """A stock is where it is, and a resource. Where is a host, `None`, or a limit's count."""

    def __init__(self, state, site, idle=None):
        """`idle` has each host's idle CPUs, as they were measured."""
        self.state, self.site, self.idle = state, site, idle or {}
        self.used, self.allowed = Counter(), {}
        for job in placed_jobs(state):
            attempt = job.attempts[-1]
            has_lapsed = attempt.started_ms + sites.LEASE_MS <= state.now_ms
            self.used += self.cost(
                job,
                seats_of(job),
                is_preempted=orders_of(job).suspension & Suspension.PREEMPTION,
                has_lapsed=needs_of(job).lapses and has_lapsed,
            )

    def cost(self, job, seats, *, is_preempted=False, has_lapsed=False):
        spec, cost = job.spec, Counter()
        asked = {each.name: each.amount for each in spec.resources}
        licences = max(asked.get("licence", 0), 0 if has_lapsed else needs_of(job).licences)
        for position, (host, tasks) in enumerate(seats.items()):
            running = 0 if is_preempted else tasks
            here = {
                "idle" if spec.tier is Tier.REVOCABLE else "cpu": spec.millicpus * running,
                "ports": len(spec.ports),
                "slots": running,
                "mem": spec.memory_bytes * tasks,
                "gpu": spec.gpus * tasks,
                "scratch": asked.get("scratch", 0) * tasks,
            }
            if host == "w3":  # It has none.
                here["seat"] = asked.get("seat", 0)
            else:
                cost[None, "seat"] = asked.get("seat", 0)
            cost.update({(host, resource): amount for resource, amount in here.items()})
            here |= {"jobs": min(running, 1), "licence": 0 if position else licences}
            here["cpu"] = spec.millicpus * running
            limits = self.site.limits_on(job, host, self.state.workers)
            for count, resource, allowed in (*limits, *self._quota_on(job)):
                cost[count, resource] += here[resource]
                self.allowed[count, resource] = allowed
        cost[None, "licence"] = licences
        return +cost

    def _quota_on(self, job):
        if job.spec.tier is Tier.PREFERRED and not job.spec.dedicated:
            quota = self.state.ledger.granted.get(job.user, Quota("", 0, 0, 0))
            amounts = {"cpu": quota.millicpus, "mem": quota.memory_bytes, "gpu": quota.gpus}
            for resource, amount in amounts.items():
                yield ("quota", job.user), resource, 2**62 if amount == UNLIMITED else amount

    def give_back(self, job):
        """What it holds comes free, but limits go on counting it."""
        cost = self.cost(job, seats_of(job), has_lapsed=needs_of(job).lapses)
        self.used -= Counter(
            {each: n for each, n in cost.items() if not isinstance(each[0], tuple)}
        )

    def capacity(self, stock, *, when_empty=False):
        where, resource = stock
        if where is None:
            return self.site.licences if resource == "licence" else sites.SEATS
        if isinstance(where, tuple):
            return self.allowed[stock]
        facts = self.state.workers[where].facts
        return {
            "cpu": facts.cpus * 1000,
            "idle": min(facts.cpus * 1000, 2**62 if when_empty else self.idle.get(where, 0)),
            "ports": sites.PORTS[where],
            "slots": self.site.slots if where == "w2" else 10**6,
            "mem": facts.memory_bytes,
            "gpu": sites.GPUS[where],
            "scratch": sites.SCRATCH[where],
            "seat": 0,
        }[resource]

    def shortages(self, job, seats, *, when_empty=False):
        return [
            stock
            for stock, amount in self.cost(job, seats).items()
            if amount + (0 if when_empty else self.used[stock])
            > self.capacity(stock, when_empty=when_empty)
        ]

    def fits(self, job, hosts, *, when_empty=False):
        """By trying every way to spread its fewest tasks."""
        total = job.spec.minimum_tasks
        spreads = (
            {host: tasks for host, tasks in zip(hosts, counts, strict=True) if tasks}
            for counts in product(range(total + 1), repeat=len(hosts))
            if sum(counts) == total
        )
        return any(
            obeys_span(job, seats) and not self.shortages(job, seats, when_empty=when_empty)
            for seats in spreads
        )


def obeys_span(job, seats):
    needs = needs_of(job)
    return (
        job.spec.minimum_tasks <= sum(seats.values()) <= job.spec.maximum_tasks
        and (len(seats) == 1 or not needs.one_host)
        and (not needs.tasks_per_host or max(seats.values()) <= needs.tasks_per_host)
        and (len({sites.RACKS[host] for host in seats}) == 1 or not needs.same_rack)
    )
