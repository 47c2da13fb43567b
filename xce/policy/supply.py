"""Which hosts to ask providers for: only those on which a waiting job could really start.

It follows a pass of placement, so the hosts that there are have had their chance. The line is then
walked again over hosts that are yet to come, under the same limits, licences and caps.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import count

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.claims import MEMORY, Claim, job_owner
from xce.model.job_ids import array_of
from xce.model.providers import HostPhase, Provider, Template
from xce.model.selection import holds
from xce.model.session_checks import facts_of_template
from xce.model.tiers import Tier
from xce.model.values import LOAD_INDICES, Label, Value
from xce.policy.obstacles import Obstacle
from xce.policy.outlook import Outlook
from xce.policy.placement import Planner
from xce.policy.run_times import UNKNOWN_END
from xce.policy.seating import Seating, Seats
from xce.policy.wants import Demands, Wants
from xce.state.host_rules import barrier
from xce.state.lending.providing import COMING, KEPT
from xce.state.placing import shares_for
from xce.state.site import Host
from xce.state.tables import State

HOSTS_PER_ENTRY = 100  # Unless one job needs more.
STEPS = 5000


def wanted_hosts(state: State, outlook: Outlook, providers: list[Provider]) -> tuple[Label, ...]:
    """`providers` are those that may be asked now."""
    planner = Planner(state, outlook)
    if planner.run():  # The hosts that there are have room for more than one entry takes.
        return ()
    supply = _Supply(planner, providers)
    supply.make_up_minimums()
    supply.serve_the_line()
    return tuple(supply.wanted)


class _Supply:
    def __init__(self, planner: Planner, providers: list[Provider]) -> None:
        self.wanted: list[Label] = []
        self._planner, self._books, self._state = planner, planner.books, planner.books.state
        self._providers = providers
        self._coming: dict[str, Host] = {}
        self._kept: Counter[str] = Counter()
        self._counted: Counter[str] = Counter()  # Against each provider's maximum.
        self._numbers = count(self._state.lending.last_id + 1)
        self._steps = 0
        for host in self._state.lending.provided.values():
            self._kept[host.provider] += host.phase in KEPT
            self._counted[host.provider] += host.phase is not HostPhase.RETURNED
            templates = self._state.lending.providers[host.provider].supply.templates
            template = next((each for each in templates if each.name == host.template), None)
            if template and host.phase in COMING:
                self._coming[host.name] = self._describe(host.name, template)

    def make_up_minimums(self) -> None:
        for provider in self._providers:
            supply = provider.supply
            missing = min(supply.minimum - self._kept[provider.name], self._room(provider))
            for _ in range(min(missing, HOSTS_PER_ENTRY)):
                self._want(
                    provider, supply.templates[0], self._fresh(provider, supply.templates[0])
                )

    def serve_the_line(self) -> None:
        planner = self._planner
        line = planner.line().from_the_front()
        while line and len(self.wanted) < HOSTS_PER_ENTRY and self._steps < STEPS:
            self._steps += 1
            if (turn := line.next_turn()) is None or turn.behind is None:
                continue
            wants = planner.wants(turn.shape)
            # One that waits for its victims has a place. Idle CPUs are not worth a host.
            is_placed = turn.job_id in planner.preempting or wants.shape.account.inside
            if is_placed or wants.tier is Tier.REVOCABLE or planner.gatekeeper.for_job(wants):
                continue
            if any(self._serve(wants, demands, turn.job_id) for demands in wants.alternatives):
                line.go_on(turn)

    def _serve(self, wants: Wants, demands: Demands, job_id: int) -> bool:
        fresh: dict[str, tuple[Provider, Template, Host]] = {}

        def free(pool: str, resource: str) -> int:
            host = self._coming.get(pool) or (fresh[pool][2] if pool in fresh else None)
            if host is None:
                return self._books.available(pool, resource, UNKNOWN_END)
            if resource in self._state.site.measured:
                return 0
            return host.capacity.get(resource, 0) + self._books.unclaimed(pool, resource)

        seating = Seating(self._books, self._planner.gatekeeper, wants, demands, free)

        def hosts() -> Iterator[Host]:
            # A job of many tasks may need both kinds of host.
            if wants.shape.minimum_tasks > 1:
                yield from self._planner.ranking.with_cpus(wants)
            for host in reversed(self._coming.values()):
                self._steps += 1
                if self._suits(wants, host):
                    yield host
            tasks = 0
            for provider in self._providers:
                room = self._room(provider)
                for template in provider.supply.templates:
                    while room > 0 and tasks < wants.shape.minimum_tasks:
                        host = self._fresh(provider, template)
                        fresh[host.name] = (provider, template, host)
                        more = seating.room(host) if self._suits(wants, host) else 0
                        if isinstance(more, Obstacle) or not more:
                            break
                        room, tasks = room - 1, tasks + more
                        yield host

        if (seats := seating.seat(hosts())) is None:
            return False
        for host, _ in seats:
            if host.name in fresh:
                self._want(*fresh[host.name])
        self._book(wants, demands, job_id, seats)
        return True

    def _book(self, wants: Wants, demands: Demands, job_id: int, seats: Seats) -> None:
        shares = shares_for(self._state.site, seats, demands.per_task | demands.shared)
        claim = Claim(job_owner(job_id), wants.shape.account, tuple(shares), seats[0][0].name)
        self._books.book(AttemptId(job_id, 0), claim, UNKNOWN_END)
        self._books.started_in_array[array_of(job_id)] += 1

    def _suits(self, wants: Wants, host: Host) -> bool:
        lookup = partial(_when_idle, host)
        return not barrier(self._state.site, wants.shape, host) and all(
            holds(clause.expression, lookup) for clause in wants.requirement.select
        )

    def _room(self, provider: Provider) -> int:
        return provider.supply.maximum - self._counted[provider.name]

    def _fresh(self, provider: Provider, template: Template) -> Host:
        return self._describe(f"{provider.name}-{next(self._numbers)}", template)

    def _describe(self, name: str, template: Template) -> Host:
        return self._state.site.describe(name, facts_of_template(template))

    def _want(self, provider: Provider, template: Template, host: Host) -> None:
        self.wanted.append(Label(provider.name, template.name))
        self._coming[host.name] = host
        self._counted[provider.name] += 1


def _when_idle(host: Host, name: str) -> Value | None:
    """What `select` would see on the host once it has joined."""
    if name == MEMORY:
        return host.capacity[MEMORY] / limits.MIB
    if name in LOAD_INDICES:
        return limits.AMOUNT if LOAD_INDICES[name] else 0
    return host.values.get(name, host.capacity.get(name))
