"""Keeping a place for a job that does not fit yet, so that smaller ones can't starve it.

The job is given the place that comes free first. Until then others may use it if their time limits
end them in time, and they may always use what the job will not need.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from xce.policy.books import Booking, Books, Hold
from xce.policy.obstacles import Gatekeeper
from xce.policy.run_times import UNKNOWN_END
from xce.policy.seating import Seating, Seats, Tally
from xce.policy.wants import Demands, Wants
from xce.state.ledger import Stock
from xce.state.placing import shares_for
from xce.state.site import Host

# Beyond as many as it has tasks, the emptiest hosts among which a job's place is sought.
HOSTS_CONSIDERED = 256
JOBS_CONSIDERED = 256  # Fewer hosts, once they run this many.


def hold_place(
    books: Books,
    gatekeeper: Gatekeeper,
    wants: Wants,
    job_id: int,
    admitted: Callable[[], Iterable[Host]],
) -> bool:
    """`admitted` has the hosts that only a lack of room keeps it from, the emptiest first."""
    held = {pool for pool, _ in books.holds}
    for demands in wants.alternatives:
        whole = Seating(books, gatekeeper, wants, demands, books.capacity)
        usable = (host for host in admitted() if host.name not in held and whole.takes(host))
        hosts = _first_few(books, usable, wants.shape.minimum_tasks)
        if (seats := whole.seat(hosts)) is None:
            continue
        short = {
            stock: amount
            for resource, amount in demands.shared.items()
            if books.unpromised(*(stock := (seats[0][0].pool_of(resource), resource))) < amount
        }
        if short:  # Hosts would stand idle while it waits for a licence, so they come afterwards.
            return held.isdisjoint(pool for pool, _ in short) and keep(books, job_id, short)
        if seats := _first_free(books, gatekeeper, wants, demands, hosts):
            shares = shares_for(books.state.site, seats, demands.per_task | demands.shared)
            needed = {(s.pool, s.resource): s.amount for s in shares if s.pool not in held}
            earliest_ms = max(gatekeeper.pause_ends_ms(wants, host) for host, _ in seats)
            is_kept = keep(books, job_id, needed, earliest_ms)
            if is_kept:
                books.spread.keep_place(wants.shape.service, job_id, seats[0][0])
            return is_kept
    return False


def _first_free(
    books: Books, gatekeeper: Gatekeeper, wants: Wants, demands: Demands, hosts: list[Host]
) -> Seats:
    freed: Counter[Stock] = Counter()

    def free(pool: str, resource: str) -> int:
        return books.unpromised(pool, resource) + freed[pool, resource]

    seating = Seating(books, gatekeeper, wants, demands, free)
    tally = Tally(seating, hosts)
    # Where ends are unknown, the host on which the fewest jobs have to end is the best guess.
    ends = [
        (_free_ms(booking), depth, position, booking)
        for position, host in enumerate(hosts)
        for depth, booking in enumerate(_in_order_of_ending(books, host.name))
        if _free_ms(booking) == UNKNOWN_END
        or not gatekeeper.for_maintenance(wants, host, _free_ms(booking))
    ]
    for _, _, position, booking in sorted(ends, key=lambda end: end[:3]):
        if tally.fits:
            break
        name = hosts[position].name
        freed.update({stock: n for stock, n in booking.amounts.items() if stock[0] == name})
        tally.update(name)
    seats, missing = [], wants.shape.minimum_tasks
    for host, tasks in seating.seat(tally.roomiest_first()) or ():
        if missing > 0:
            seats.append((host, max(min(tasks, missing), min(tasks, seating.step))))
            missing -= tasks
    return seats


def _first_few(books: Books, hosts: Iterable[Host], tasks: int) -> list[Host]:
    few: list[Host] = []
    jobs = 0
    for host in hosts:
        if len(few) >= tasks and (len(few) >= HOSTS_CONSIDERED + tasks or jobs >= JOBS_CONSIDERED):
            break
        few.append(host)
        jobs += books.state.jobs.count_on(host.name)
    return few


def keep(books: Books, job_id: int, needed: dict[Stock, int], earliest_ms: int = 0) -> bool:
    """Count only on the jobs that have to end, or those that refill a host would starve it."""
    left = {stock: books.unpromised(*stock) - amount for stock, amount in needed.items()}
    counted: set[Booking] = set()
    start_ms = max(books.now_ms, earliest_ms)
    bookings = dict.fromkeys(each for pool, _ in needed for each in books.on(pool))
    in_order = sorted(bookings, key=_ending)
    for booking in in_order:
        if any(left.get(stock, 0) < 0 for stock in booking.amounts):
            counted.add(booking)
            start_ms = max(start_ms, _free_ms(booking))
            _credit(left, booking)
    if not needed or min(left.values()) < 0:
        return False
    for booking in in_order:
        if _free_ms(booking) <= start_ms < UNKNOWN_END and booking not in counted:
            counted.add(booking)
            _credit(left, booking)
    gone = frozenset(booking.attempt.job_id for booking in counted)
    books.holds.update({stock: Hold(job_id, start_ms, left[stock], gone) for stock in left})
    return True


def _credit(left: dict[Stock, int], booking: Booking) -> None:
    for stock, amount in booking.amounts.items():
        if stock in left:
            left[stock] += amount


def _in_order_of_ending(books: Books, pool: str) -> list[Booking]:
    return sorted(books.on(pool), key=_ending)


def _ending(booking: Booking) -> tuple[int, int]:
    return _free_ms(booking), booking.started_ms


def _free_ms(booking: Booking) -> int:
    """A revocable job is evicted as soon as it is all that is in the way."""
    return 0 if booking.is_revocable else booking.ends_ms
