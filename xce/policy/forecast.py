"""When a job would start, if every job used all of its time limit and no other came."""

import heapq
from itertools import count, islice

from xce.policy.books import Booking
from xce.policy.outlook import Outlook
from xce.policy.placement import Planner
from xce.policy.run_times import UNKNOWN_END
from xce.state.tables import State

# A forecast runs on the controller's loop, so it gives up beyond these.
RUNNING_JOBS = 1500
PASSES = 200
STEPS = 4000


def estimated_start(state: State, outlook: Outlook, job_id: int) -> int:
    """Zero if run times allow no estimate. The job must be free to start."""
    if len(state.ledger.claims) > RUNNING_JOBS:
        return 0
    planner, order = Planner(state, outlook), count()
    books, ends = planner.books, list[tuple[int, int, Booking]]()
    bookings = [each for owner in state.ledger.claims for each in books.of_owner(owner)]
    for _ in range(PASSES):
        known, evicted = len(planner.started), len(planner.evicted)
        planner.gatekeeper.wake_ms = UNKNOWN_END
        is_cut_short = planner.run()
        if job_id in planner.started or job_id in planner.preempting:
            return books.now_ms
        if planner.steps > STEPS or (planner.bookmark is not None and not is_cut_short):
            return 0
        bookings += [
            each for parts in islice(planner.started.values(), known, None) for each in parts
        ]
        for booking in bookings + planner.evicted[evicted:]:
            heapq.heappush(ends, (booking.ends_ms, next(order), booking))
        bookings = []
        if not is_cut_short:
            next_ms = min(planner.gatekeeper.wake_ms, ends[0][0] if ends else UNKNOWN_END)
            if next_ms >= UNKNOWN_END:
                return 0
            books.now_ms = max(books.now_ms, next_ms)
        while ends and ends[0][0] <= books.now_ms:
            booking = heapq.heappop(ends)[2]
            if booking.ends_ms <= books.now_ms:  # Unless it has been suspended meanwhile.
                planner.release(booking)
    return 0
