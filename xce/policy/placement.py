"""Which waiting job goes to which hosts. `why` runs this same pass, and watches it."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.claims import CPU, IDLE_CPU, JOBS, SLOTS, Account, Claim, Share, job_owner, pool_for
from xce.model.commands import Eviction, NewOffer, PlaceJobs, Placement, Seat, WorkerId
from xce.model.job_ids import array_of
from xce.model.jobs import Job
from xce.model.tiers import Tier
from xce.policy.books import Booking, Books
from xce.policy.fair_share import Standings
from xce.policy.gangs import Gangs, Member, members_of, named_host
from xce.policy.holding import hold_place
from xce.policy.line import Bookmark, Line, Rank, Turn
from xce.policy.obstacles import Gatekeeper
from xce.policy.outlook import Outlook
from xce.policy.preemption import Preemption, find_preemption, may_take_room, outgrown
from xce.policy.ranking import Ranking
from xce.policy.revocation import revocable_victims
from xce.policy.run_times import UNKNOWN_END
from xce.policy.seating import Free, Seating, Seats
from xce.policy.wants import Demands, Wants
from xce.state.ledger import amounts_of
from xce.state.orders import current
from xce.state.placing import next_attempt, shares_for, within, without_cpus, yielded_shares
from xce.state.shapes import Shape
from xce.state.site import Host
from xce.state.tables import State

SEATS_PER_ENTRY = 100
PREEMPTION_HOSTS = 2000  # Searched in one pass, for the jobs that found room by it.
PLACES_HELD = 16  # For the first job of this many shapes,
PLACES_SOUGHT = 64  # of this many that don't fit.
# A pass runs on the controller's loop, so it is cut short after this many steps, each about as
# costly as a look at one host. The next pass goes through the front again, and then on from there.
FRONT_STEPS = 3000
ONWARD_STEPS = 1000
STEPS_PER_TURN = 4


def _lowest_hopeful(state: State) -> int:
    """The lowest priority of a queue in which a job could start although all CPUs are claimed."""
    lines_in = state.jobs.pending.lines_in
    if lines_in[Tier.PREFERRED] or lines_in[Tier.REVOCABLE]:
        return -UNKNOWN_END
    if state.jobs.ties.waiting_inside or state.lending.loans.soft_on:
        return -UNKNOWN_END
    preempting = (queue.priority for queue in state.site.queues.values() if queue.preempts)
    return min(preempting, default=UNKNOWN_END)


def _free_inside(free: Free, inside: str, pool: str, resource: str) -> int:
    return free(pool_for(inside, pool, resource), resource)


class Planner:
    def __init__(self, state: State, outlook: Outlook) -> None:
        self.books = Books(state, outlook)
        self.gatekeeper = Gatekeeper(self.books)
        self.ranking = Ranking(self.books, self.gatekeeper)
        self.placements: list[Placement] = []
        self.gangs = Gangs(self.books, self.gatekeeper, self.ranking)
        self.evictions: list[Eviction] = []
        self.rescinded: list[int] = []
        self.offers: list[NewOffer] = []
        self.rival: Callable[[Rank], None] | None = None  # It may go ahead of a job of that rank.
        self.started: dict[int, list[Booking]] = {}
        self.preempting: dict[int, list[int]] = {}  # By job, those that it waits to see gone.
        self.evicted: list[Booking] = []
        self.opening_steps = 0
        self.bookmark: Bookmark | None = None  # If the pass was cut short, where to go on.
        self._state, self.standings = state, Standings(state, outlook.now_ms)
        self._lowest_hopeful = _lowest_hopeful(state)
        self._waiting: set[Shape] = set()  # Those whose first job this pass has passed over.
        self._tried: set[int] = set()
        self._tried_gangs: set[int] = set()
        self._foreseen: Job | None = None
        self._on_stuck: Callable[[Wants, int], None] | None = None
        self._unseen: set[Shape] = set()
        self._wants: dict[Shape, Wants] = {}
        self._stuck: list[tuple[Wants, int]] = []  # Whose places have yet to be held.
        self._suspended: list[int] = []  # By earlier passes, of which the state knows nothing.
        self._sought = self._held = self._seats = self._searched = 0

    def run(self, bookmark: Bookmark | None = None) -> bool:
        """One pass over the line. Return whether it ended because one entry can take no more."""
        self.books.forget_holds()
        self._stuck, self._waiting, self._tried, self.bookmark = [], set(), set(), None
        self._sought = self._held = self._seats = self._searched = 0
        self._tried_gangs, self.gangs.booked = set(), []
        if not self.ranking.has_free_cpus and self._lowest_hopeful == UNKNOWN_END:
            return False
        self.keep_bookings()
        line = self.line().from_the_front()
        for job_id in self._suspended:
            if job_id not in self.started:
                line.add_preempted(job_id)
        proposed = len(self.placements) + len(self.evictions)
        if self._follow(line, FRONT_STEPS, PLACES_SOUGHT):
            return False
        has_news = len(self.placements) + len(self.evictions) > proposed
        if has_news and len(self._waiting) < PLACES_SOUGHT:  # The front has more to give.
            self.bookmark = bookmark
            return True
        line = line if bookmark is None else self.line().onwards(bookmark)
        self.bookmark = None if self._follow(line, ONWARD_STEPS) else line.bookmark()
        return self._seats >= SEATS_PER_ENTRY

    def watch(self, shapes: Iterable[Shape], on_stuck: Callable[[Wants, int], None]) -> None:
        """Run a pass, and tell of the first job of each of these shapes that has to wait."""
        self._unseen, self._on_stuck = set(shapes), on_stuck
        if self.run():
            return
        line = self.line()  # Of those that the pass had no cause, or no time, to get to.
        for shape in self._unseen:
            line.add_shape(shape)
        while line and self._seats < SEATS_PER_ENTRY:
            self._step(line)

    def hold_front_places(self) -> None:
        """In place of a pass, which holds a place only once another job could take it."""
        self.keep_bookings()
        line, last_step = self.line().from_the_front(), self.books.steps + FRONT_STEPS
        while line and self.books.steps < last_step and len(self._waiting) < PLACES_SOUGHT:
            self._step(line)
        self.hold_places()

    def place_foreseen(self, job: Job) -> None:
        """For a job that is not in the state yet, while nothing else waits."""
        self._foreseen, wants = job, self.wants(Shape.of(job))
        if not self.gatekeeper.for_job(wants) and (found := self._seat(wants)):
            self.start(wants, job.id, *found)

    def count_as_ended(self, attempts: Iterable[AttemptId]) -> None:
        """Their successes are ahead of this plan in the log."""
        for attempt in attempts:
            job = current(self._state, attempt)
            if job and not job.orders and not self._state.tasks.of(job.id):
                for booking in self.books.of_owner(job_owner(job.id)):
                    self.release(booking)

    def line(self) -> Line:
        return Line(self.books, self.standings, self.started, self._is_barred)

    def _follow(self, line: Line, steps: int, most_waiting: int = UNKNOWN_END) -> bool:
        """Return whether nothing is left in the line that could start, or that is watched."""
        last_step = self.books.steps + steps
        while line and (self._unseen or not self._on_stuck):
            if not self.ranking.has_free_cpus and line.queue_priority < self._lowest_hopeful:
                break
            if (
                self._seats >= SEATS_PER_ENTRY
                or self.books.steps >= last_step
                or len(self._waiting) >= most_waiting
            ):
                return False
            if self.rival:
                self.rival(line.rank)
            self._step(line)
        return True

    def _step(self, line: Line) -> None:
        self.books.steps += 1
        turn = line.next_turn()
        self.opening_steps, line.opening_steps = self.opening_steps + line.opening_steps, 0
        if turn is None:
            return
        if turn.job_id in self._tried:  # Another line of this pass has given it its turn.
            if turn.shape not in self._waiting:
                line.go_on(turn)
            return
        self._tried.add(turn.job_id)
        self.books.steps += STEPS_PER_TURN
        if turn.behind is None:
            self._resume(turn)
        elif turn.shape in self._waiting:
            return
        elif self._place(line, wants := self.wants(turn.shape), turn.job_id):
            line.go_on(turn)
        else:
            self._waiting.add(turn.shape)
            if self._on_stuck and turn.shape in self._unseen:
                self._unseen.remove(turn.shape)
                self._on_stuck(wants, turn.job_id)

    def _is_barred(self, account: Account) -> bool:
        """Whether no job of the account could start, whatever its shape."""
        quotas = self._state.ledger.quotas
        return bool(self.gatekeeper.for_queue(self._state.site.queues[account.queue])) or any(
            self.books.used_under(bucket) >= quotas.allowed(bucket)
            for bucket in quotas.buckets_everywhere(account)
            if bucket.resource in (CPU, SLOTS, JOBS)
        )

    def command(self) -> PlaceJobs | None:
        if not (self.placements or self.evictions or self.rescinded or self.offers):
            return None
        claimed = {s for parts in self.started.values() for part in parts for s in part.amounts}
        claimed |= {(each.worker.name, IDLE_CPU) for each in self.offers}
        measured = (Share(*s, n) for s, n in self.books.measured.items() if s in claimed)
        return PlaceJobs(
            tuple(self.placements),
            tuple(self.evictions),
            tuple(measured),
            self._state.config.version,
            tuple(self.rescinded),
            tuple(self.offers),
        )

    @property
    def steps(self) -> int:
        """All the work so far, of which a pass is cut short only by `books.steps`."""
        return self.books.steps + self.opening_steps

    def wants(self, shape: Shape) -> Wants:
        if (wants := self._wants.get(shape)) is None:
            wants = self._wants[shape] = Wants.of(self._state.site, shape)
        return wants

    def until_ms(self, wants: Wants) -> int:
        return self.books.end_ms(wants, self.books.now_ms)

    def seating(self, wants: Wants, demands: Demands) -> Seating:
        free: Free = partial(self.books.available, until_ms=self.until_ms(wants))
        if inside := wants.shape.account.inside:
            free = partial(_free_inside, free, inside)
        return Seating(self.books, self.gatekeeper, wants, demands, free)

    def release(self, booking: Booking) -> None:
        self.books.release(booking)
        self._update_ranking(booking)

    def _place(self, line: Line, wants: Wants, job_id: int) -> bool:
        """Return whether the next job of the shape should have a try."""
        if self.gatekeeper.for_job(wants):
            return False
        if gang := wants.shape.gang:
            if gang in self._tried_gangs:
                return job_id in self.started
            self._tried_gangs.add(gang)
            if len(members := self._members(gang)) != 1:
                return bool(members) and self._place_gang(members)
        found, takes_room = self._seat(wants), may_take_room(self._state, wants.shape)
        # Holding a place is costly, and matters only once a later job could take it.
        if (found or takes_room) and self.hold_places():
            found = self._seat(wants)
        if not found and self._take_back_offers(wants):
            found = self._seat(wants)
        if found:
            self.start(wants, job_id, *found)
            return True
        if takes_room and (preemption := self._preemption(wants)):
            self._preempt(line, wants, job_id, preemption)
            return True
        self._note_stuck(wants, job_id)
        return False

    def _note_stuck(self, wants: Wants, job_id: int) -> None:
        may_hold = wants.tier is not Tier.REVOCABLE and not wants.shape.account.inside
        if may_hold and wants.queue.hold_place and self._sought < PLACES_SOUGHT:
            self._sought += 1
            self._stuck.append((wants, job_id))

    def _members(self, gang: int) -> list[Member]:
        jobs = members_of(self._state, gang)
        return [Member(job, self.wants(Shape.of(job))) for job in jobs]

    def keep_bookings(self) -> None:
        """Before the line, and the oldest first, so that no later one takes an earlier's place."""
        for gang in self._state.jobs.ties.booked.islice(stop=limits.BOOKINGS_KEPT):
            members = [] if gang in self.started else self._members(gang)
            if members and (
                self.gatekeeper.for_job(members[0].wants) or not self._start_gang(members)
            ):
                self.gangs.book(members)

    def _place_gang(self, members: list[Member]) -> bool:
        if self.gangs.seat_now(members) or self._state.lending.loans.soft_on:
            self.hold_places()
            if self._start_gang(members):
                return True
        self._note_stuck(members[0].wants, members[0].job.id)
        return False

    def _start_gang(self, members: list[Member]) -> bool:
        if any(each.job.not_before_ms for each in members):
            return False
        hosts = self.gangs.seat_now(members)
        if hosts is None and self._state.lending.loans.soft_on:
            until_ms = max(self.until_ms(each.wants) for each in members)
            free = partial(self.books.available_with_offers, until_ms=until_ms)
            if hosts := self.gangs.seat_now(members, free):
                self._rescind_on(hosts)
        for (job, wants), host in zip(members, hosts, strict=True) if hosts else ():
            self.start(wants, job.id, wants.alternatives[0], [(host, 1)])
        return bool(hosts)

    def _take_back_offers(self, wants: Wants) -> bool:
        """Those that no framework had a better claim to, if the job then fits."""
        offered = self._state.lending.loans.soft_on
        if not offered or wants.shape.account.inside or wants.tier is Tier.REVOCABLE:
            return False
        self.hold_places()
        free = partial(self.books.available_with_offers, until_ms=self.until_ms(wants))
        for demands in wants.alternatives:
            seating = Seating(self.books, self.gatekeeper, wants, demands, free)
            if seats := seating.seat(self.ranking.with_cpus_or_offers(wants)):
                self._rescind_on(host for host, _ in seats)
                return True
        return False

    def _rescind_on(self, hosts: Iterable[Host]) -> None:
        for host in hosts:
            for booking in self.books.soft_offers(host.name):
                self.rescinded.append(booking.claim.owner[1])
                self.release(booking)

    def _seat(self, wants: Wants) -> tuple[Demands, Seats] | None:
        for demands in wants.alternatives:
            if seats := self.seating(wants, demands).seat(self._hosts_for(wants)):
                return demands, seats
        return None

    def _hosts_for(self, wants: Wants) -> Iterable[Host]:
        shape, jobs = wants.shape, self._state.jobs
        if shape.account.inside:
            return self.ranking.among(wants, self.books.hosts_of(shape.account.inside))
        if shape.gang and (named := named_host(jobs.rows[shape.gang])):
            return chain(self.ranking.among(wants, [named]), self.ranking.with_cpus(wants))
        return self.ranking.with_cpus(wants)

    def hold_places(self) -> bool:
        stuck, self._stuck, held = self._stuck, [], self._held
        for wants, job_id in stuck:
            if self._held >= PLACES_HELD:
                break
            if wants.shape.gang:
                members = self._members(wants.shape.gang)
                is_kept = members[0].job.tie and members[0].job.tie.is_booked
                self._held += not is_kept and self.gangs.hold_place(members)
            else:
                hosts = partial(self.ranking.to_hold, wants)
                self._held += hold_place(self.books, self.gatekeeper, wants, job_id, hosts)
        return self._held > held

    def start(
        self,
        wants: Wants,
        job_id: int,
        demands: Demands,
        seats: Seats,
        victims: tuple[AttemptId, ...] = (),
    ) -> None:
        state, books, shape = self._state, self.books, wants.shape
        job = self._foreseen or state.jobs.rows.get(job_id) or state.jobs.rows[array_of(job_id)]
        attempt = AttemptId(job_id, next_attempt(state, job))
        reserved = [
            share
            for resource, amount, duration_ms in demands.extras
            for share in shares_for(
                state.site, seats, {resource: amount}, duration_ms and books.now_ms + duration_ms
            )
        ]
        shares = (*shares_for(state.site, seats, shape.demands()), *reserved)
        if shape.account.inside:
            shares = tuple(within(shape.account.inside, shares))
        claim = Claim(job_owner(job_id), shape.account, shares, seats[0][0].name)
        self.started[job_id] = books.book(attempt, claim, self.until_ms(wants), shape.service)
        books.started_in_array[array_of(job_id)] += 1
        placed = []
        for host, tasks in seats:
            books.last_start_ms[wants.queue.name, host.name] = books.now_ms
            self.ranking.update(host.name)
            placed.append(Seat(WorkerId(host.name, state.workers[host.name].incarnation), tasks))
        millicpus = shape.millicpus * sum(tasks for _, tasks in seats)
        self.standings.charge(state.ledger.past.name_of(shape.account), millicpus)
        self.placements.append(
            Placement(attempt, tuple(placed), tuple(reserved), victims, job.revision)
        )
        self._seats += len(seats) + len(victims)

    def _preemption(self, wants: Wants) -> Preemption | None:
        if self._searched >= PREEMPTION_HOSTS:  # Its turn comes when earlier victims have ended.
            return None
        if preemption := find_preemption(self.books, self.gatekeeper, self.ranking, wants):
            self._searched += preemption.hosts_searched
        return preemption

    def _preempt(self, line: Line, wants: Wants, job_id: int, preemption: Preemption) -> None:
        demands, seats, victims, can_start, _ = preemption
        for victim in victims:
            if not victim.is_requeued:
                self.books.add_spare(victim.booking.attempt.job_id, victim.gives)
        if not can_start:
            self._make_room(wants, job_id, preemption)
            return
        for victim in victims:
            self.books.reduce(victim.booking, without_cpus(victim.booking.claim))
            for pool, _ in victim.gives:
                self.ranking.update(pool)
            self._suspended.append(victim.booking.attempt.job_id)
            line.add_preempted(victim.booking.attempt.job_id)
        self.start(wants, job_id, demands, seats, tuple(v.booking.attempt for v in victims))

    def _make_room(self, wants: Wants, job_id: int, preemption: Preemption) -> None:
        """Those that are to be suspended run on until the others have gone."""
        demands, seats, victims, *_ = preemption
        shares = shares_for(self._state.site, seats, demands.per_task | demands.shared)
        claim = Claim(job_owner(job_id), wants.shape.account, tuple(shares), seats[0][0].name)
        needed = Counter(amounts_of(claim))
        for victim in victims:
            if victim.is_requeued:
                self._evict(victim.booking, job_id)
            else:
                victim.booking.can_yield = False
                needed -= Counter(victim.gives)
        self.books.promise(job_id, needed)
        self.books.expect(claim, self.until_ms(wants))
        self.books.spread.keep_place(wants.shape.service, job_id, seats[0][0])
        pools = {share.pool for share in shares}
        leaving = (
            each for pool in sorted(pools) for each in self.books.on(pool) if each.is_leaving
        )
        self.preempting[job_id] = list(dict.fromkeys(each.attempt.job_id for each in leaving))
        self._seats += len(seats) + len(victims)

    def _evict(self, booking: Booking, for_job: int) -> None:
        self.evictions.append(Eviction(booking.attempt, for_job))
        self.evicted += self.books.send_away(booking)

    def _resume(self, turn: Turn) -> None:
        books, job = self.books, self._state.jobs.rows[turn.job_id]
        attempt, shares = job.attempts[-1], yielded_shares(job)
        claim = Claim(job_owner(job.id), turn.shape.account, shares, attempt.worker)
        quotas = self._state.ledger.quotas
        if any(
            books.used_under(bucket) + amount > quotas.allowed(bucket)
            for bucket, amount in quotas.charges(claim).items()
        ):
            return
        self.hold_places()
        # A job that waits for this one's memory or licences would otherwise wait for ever.
        is_awaited = any(job.id in hold.counts_on for hold in books.holds.values())
        free = books.unpromised if is_awaited else partial(books.available, until_ms=UNKNOWN_END)
        lacking = {s: n - free(*s) for s, n in amounts_of(claim).items() if free(*s) < n}
        if not lacking:
            attempt_id = AttemptId(job.id, attempt.number)
            self.started[job.id] = books.book(attempt_id, claim, UNKNOWN_END)
            self._update_ranking(self.started[job.id][0])
            self.placements.append(Placement(attempt_id, ()))
            self._seats += len(attempt.hosts)
        elif not outgrown(self._state, job):
            books.promise(job.id, amounts_of(claim))
            is_held = not is_awaited and not books.holds.keys().isdisjoint(lacking)
            if not is_held and all(resource == SLOTS for _, resource in lacking):
                for stock, amount in lacking.items():
                    for victim in revocable_victims(books, stock, amount):
                        self._evict(victim, job.id)

    def _update_ranking(self, booking: Booking) -> None:
        for pool in {pool for pool, _ in booking.amounts}:
            self.ranking.update(pool)
