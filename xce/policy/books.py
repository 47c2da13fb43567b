"""The ledger as a plan would leave it. Nothing here changes the state."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from xce.model.attempts import AttemptId
from xce.model.claims import CPU, IDLE_CPU, Claim, Owner, Share, is_job, is_shared, loan_owner
from xce.model.job_ids import array_of
from xce.model.jobs import JobState, Suspension, is_placeholder
from xce.model.tiers import Tier
from xce.model.values import Value
from xce.policy.outlook import Outlook, sensor_name
from xce.policy.run_times import UNKNOWN_END, RunTimes
from xce.policy.spread import Spread
from xce.policy.wants import Wants
from xce.state.ledger import Stock, amounts_of
from xce.state.lookup import is_on_a_node
from xce.state.orders import is_ending, orders_of
from xce.state.quotas import Bucket
from xce.state.tables import State

NO_ATTEMPT = AttemptId(0, 0)


@dataclass(slots=True, eq=False)
class Booking:
    """The part of a claim that ends at one time. A loan's has `NO_ATTEMPT`."""

    attempt: AttemptId
    claim: Claim
    amounts: dict[Stock, int]
    started_ms: int
    ends_ms: int
    is_main: bool = True  # It lasts as long as the job.
    is_leaving: bool = False  # It has been told to stop.
    can_yield: bool = False
    service: int = 0  # Only in the main part.
    is_suspendable: bool = True

    @property
    def is_revocable(self) -> bool:
        return self.claim.account.tier is Tier.REVOCABLE


class Hold(NamedTuple):
    """Keeps a stock for a job that is to start later."""

    job_id: int
    start_ms: int
    spare: int  # What others may take beyond that time.
    counts_on: frozenset[int]  # The jobs that it takes to be gone by then.


class Books:
    def __init__(self, state: State, outlook: Outlook) -> None:
        self.state, self.outlook, self.now_ms = state, outlook, outlook.now_ms
        self.steps = 0  # A measure of the work so far.
        self.holds: dict[Stock, Hold] = {}
        # For jobs that start as soon as others have left. It may be more than is free.
        self.promised: Counter[Stock] = Counter()
        self.promised_to: dict[Stock, int] = {}
        self.measured: dict[Stock, int] = {}  # Those that have been looked at.
        self.started_in_array: Counter[int] = Counter()
        self.last_start_ms: dict[tuple[str, str], int] = {}
        self.expected_on: set[tuple[str, str]] = set()  # By queue and host, as `last_start_ms`.
        self.run_times = RunTimes()
        self.spread = Spread(state)
        self._expected: list[Claim] = []
        self._ledger, self._site = state.ledger, state.site
        self._taken: dict[Stock, int] = dict(outlook.withheld)
        self._started_cpus: Counter[str] = Counter()  # By host. No reading knows of them.
        self._charged: Counter[Bucket] = Counter()
        self._of_owner: dict[Owner, list[Booking]] = {}
        self._planned: dict[str, list[Booking]] = {}
        self._released: set[Booking] = set()

    def end_ms(self, wants: Wants, start_ms: int) -> int:
        if not (limit_ms := wants.shape.time_limit_ms):
            return UNKNOWN_END
        return self.run_times.end_ms(wants.queue.run_window, start_ms, limit_ms)

    def capacity(self, pool: str, resource: str) -> int:
        if resource not in self._site.measured and resource != IDLE_CPU:
            return self._ledger.capacity(pool, resource)
        if (pool, resource) not in self.measured:
            value = self._reading(pool, resource)
            amount = int(min(max(value, 0), 2**60)) if isinstance(value, float | int) else 0
            self.measured[pool, resource] = amount
        return self.measured[pool, resource]

    def unclaimed(self, pool: str, resource: str) -> int:
        """Below zero where a pool has shrunk."""
        used = self._ledger.used(pool, resource) + self._taken.get((pool, resource), 0)
        if resource == IDLE_CPU:
            used += self._started_cpus[pool]
        return self.capacity(pool, resource) - used

    def soft_offers(self, pool: str) -> list[Booking]:
        """Those that a job may take back, and that the plan has not."""
        offered = sorted(self.state.lending.loans.soft_on.get(pool, ()))
        bookings = (self.of_owner(loan_owner(each))[0] for each in offered)
        return [each for each in bookings if each not in self._released]

    def available_with_offers(self, pool: str, resource: str, until_ms: int) -> int:
        stock = (pool, resource)
        offered = sum(each.amounts.get(stock, 0) for each in self.soft_offers(pool))
        free, hold = self.unpromised(pool, resource) + offered, self.hold_against(stock, until_ms)
        return min(free, hold.spare) if hold else free

    def hosts_of(self, inside: str) -> list[str]:
        """Where a reservation has resources."""
        return sorted(self._ledger.lenders.get(inside, ()))

    def unpromised(self, pool: str, resource: str) -> int:
        free = self.unclaimed(pool, resource)
        return free - self.promised[pool, resource] if self.promised else free

    def available(self, pool: str, resource: str, until_ms: int) -> int:
        """To a job that will be gone by then. One that is gone before a hold begins is backfill."""
        free = self.unpromised(pool, resource)
        hold = self.hold_against((pool, resource), until_ms) if self.holds else None
        return min(free, hold.spare) if hold else free

    def hold_against(self, stock: Stock, until_ms: int) -> Hold | None:
        hold = self.holds.get(stock)
        return None if hold is None or until_ms <= hold.start_ms < UNKNOWN_END else hold

    def holds_beside(self, job_id: int, stocks: Iterable[Stock]) -> list[Stock]:
        """Those that are held without counting on this job's end, which so adds to the spare."""
        holds = self.holds
        return [each for each in stocks if each in holds and job_id not in holds[each].counts_on]

    def used_under(self, bucket: Bucket) -> int:
        return self._ledger.quotas.used.get(bucket, 0) + self._charged[bucket]

    def expected_under(self, bucket: Bucket) -> dict[int, int]:
        """By job, what those that wait for their victims will take."""
        charges = ((each, self._ledger.quotas.charges(each)) for each in self._expected)
        return {claim.owner[1]: each[bucket] for claim, each in charges if bucket in each}

    def used_already(self, bucket: Bucket) -> int:
        return self.used_under(bucket) - sum(self.expected_under(bucket).values())

    def on(self, pool: str) -> list[Booking]:
        held = [each for owner in self._ledger.holders(pool) for each in self.of_owner(owner)]
        return [
            each for each in (*held, *self._planned.get(pool, ())) if each not in self._released
        ]

    def parts_of(self, booking: Booking) -> list[Booking]:
        """All that its job still holds. The job must have started before the plan."""
        return [each for each in self.of_owner(booking.claim.owner) if each not in self._released]

    def of_owner(self, owner: Owner) -> list[Booking]:
        if owner not in self._of_owner and not is_job(owner):
            loan, claim = self.state.lending.loans.rows[owner[1]], self._ledger.claims[owner]
            ends_ms = loan.until_ms or UNKNOWN_END
            self._of_owner[owner] = _split(NO_ATTEMPT, claim, loan.since_ms, ends_ms)
        if owner not in self._of_owner:
            self.steps += 2
            job, claim = self.state.jobs.rows[owner[1]], self._ledger.claims[owner]
            attempt, orders = job.attempts[-1], orders_of(job)
            is_leaving = is_ending(job) and job.state is not JobState.UNKNOWN
            ends_ms = UNKNOWN_END
            if is_leaving:
                ends_ms = self.now_ms
            elif job.spec.time_limit_ms and job.state is JobState.RUNNING:
                ends_ms = attempt.started_ms + attempt.suspended_ms + job.spec.time_limit_ms
                window = self._site.queues[job.spec.queue].run_window
                ends_ms = self.run_times.end_ms(window, self.now_ms, ends_ms - self.now_ms)
            parts = self._of_owner[owner] = _split(
                AttemptId(job.id, attempt.number), claim, attempt.started_ms, ends_ms
            )
            is_steady = job.state is not JobState.UNKNOWN and not is_ending(job)
            for part in parts:
                part.is_leaving = is_leaving
            parts[0].service = job.service
            is_free_to_go = not (claim.account.inside or orders.suspension & Suspension.PREEMPTION)
            parts[0].can_yield = is_steady and is_free_to_go
            # A suspended instance would serve nobody, and nothing would replace it.
            parts[0].is_suspendable = not (job.service or is_placeholder(job) or is_on_a_node(job))
        return self._of_owner[owner]

    def book(
        self, attempt: AttemptId, claim: Claim, ends_ms: int, service: int = 0
    ) -> list[Booking]:
        parts = _split(attempt, claim, self.now_ms, ends_ms)
        if service:
            parts[0].service = service
            self.spread.count(service, claim.host, 1)
        for part in parts:
            self._count(part.claim, 1)
            for pool in {pool for pool, _ in part.amounts}:
                self._planned.setdefault(pool, []).append(part)
                self._started_cpus[pool] += part.amounts.get((pool, CPU), 0)
            self._take_spare(part.amounts, ends_ms)
        return parts

    def release(self, booking: Booking) -> None:
        if booking in self._released:
            return
        self._released.add(booking)
        self._count(booking.claim, -1)
        if booking.service:
            self.spread.count(booking.service, booking.claim.host, -1)
        if booking.is_main:
            self.started_in_array[array_of(booking.attempt.job_id)] -= 1

    def send_away(self, booking: Booking) -> list[Booking]:
        """Its job is to be told to stop. Return all that it holds."""
        parts, booking.can_yield = self.parts_of(booking), False
        for part in parts:
            part.is_leaving, part.ends_ms = True, self.now_ms
        return parts

    def reduce(self, booking: Booking, left: Claim) -> None:
        """Its job is suspended, so nobody knows when it ends."""
        self._count(booking.claim, -1)
        self._count(left, 1)
        booking.claim, booking.amounts = left, amounts_of(left)
        booking.ends_ms, booking.can_yield = UNKNOWN_END, False

    def promise(self, job_id: int, amounts: Mapping[Stock, int]) -> None:
        self.promised.update(amounts)
        for stock in amounts:
            self.promised_to.setdefault(stock, job_id)

    def expect(self, claim: Claim, ends_ms: int) -> None:
        """Count a job that waits for its victims as started, lest more are taken than can help."""
        self._expected.append(claim)
        self._count_expected(claim, 1)
        self.expected_on.update((claim.account.queue, share.pool) for share in claim.shares)
        self._take_spare(amounts_of(claim), ends_ms)

    def add_spare(self, job_id: int, amounts: Mapping[Stock, int]) -> None:
        """The job gives these up."""
        for stock in self.holds_beside(job_id, amounts):
            hold = self.holds[stock]
            self.holds[stock] = hold._replace(spare=hold.spare + amounts[stock])

    def forget_holds(self) -> None:
        self.holds, self.promised, self.promised_to = {}, Counter(), {}
        for claim in self._expected:
            self._count_expected(claim, -1)
        self._expected, self.expected_on = [], set()
        self.spread.forget_places()

    def _take_spare(self, amounts: Mapping[Stock, int], ends_ms: int) -> None:
        for stock, amount in amounts.items() if self.holds else ():
            if hold := self.hold_against(stock, ends_ms):
                self.holds[stock] = hold._replace(spare=hold.spare - amount)

    def _count(self, claim: Claim, sign: int) -> None:
        for share in claim.shares:
            stock = (share.pool, share.resource)
            self._taken[stock] = self._taken.get(stock, 0) + sign * share.amount
        self._charge(claim, sign)

    def _count_expected(self, claim: Claim, sign: int) -> None:
        self.started_in_array[array_of(claim.owner[1])] += sign
        self._charge(claim, sign)

    def _charge(self, claim: Claim, sign: int) -> None:
        for bucket, amount in self._ledger.quotas.charges(claim).items():
            self._charged[bucket] += sign * amount

    def _reading(self, pool: str, resource: str) -> Value | None:
        readings, site = self.outlook.readings, self._site
        if resource == IDLE_CPU:
            return readings.cpu_use.surely_idle(self._ledger, pool)
        if not is_shared(pool):
            return (
                None
                if resource in site.shared
                else readings.value(site, site.hosts[pool], resource)
            )
        name = pool.split(":", 2)[2]
        instance = next(each for each in site.resources[resource].instances if each.name == name)
        return readings.shared(sensor_name(resource, instance))


def _split(attempt: AttemptId, claim: Claim, started_ms: int, ends_ms: int) -> list[Booking]:
    by_end: dict[int, list[Share]] = {0: []}
    for share in claim.shares:
        by_end.setdefault(share.until_ms if share.until_ms < ends_ms else 0, []).append(share)
    claims = {end_ms: replace(claim, shares=tuple(shares)) for end_ms, shares in by_end.items()}
    return [
        Booking(attempt, part, amounts_of(part), started_ms, end_ms or ends_ms, is_main=not end_ms)
        for end_ms, part in claims.items()
    ]
