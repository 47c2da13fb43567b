"""Indexes of the jobs that are placeholders, frameworks' tasks, or inside a reservation."""

from sortedcontainers import SortedList

from xce.model.jobs import FINAL_STATES, PLACED_STATES, WAITING_STATES, Job, JobState, Tie
from xce.state.arrays import own_state
from xce.state.indexes import include


def due_ms(job: Job, tie: Tie) -> int:
    """When a placeholder's time or its patience is up. Zero is never."""
    if job.state not in PLACED_STATES:
        return tie.patience_ms
    limit_ms = job.spec.time_limit_ms
    return limit_ms and job.attempts[-1].started_ms + limit_ms


class Ties:
    """`apply` must not rely on the order of any of these sets."""

    def __init__(self) -> None:
        self.count = 0  # Of the rows that have a tie.
        # By reservation.
        self.live: dict[int, set[int]] = {}  # Placeholders that wait or hold, and are not ending.
        self.leaving: dict[int, set[int]] = {}  # Those that wait for the jobs inside to end.
        self.waiting_inside: dict[int, set[int]] = {}
        self.placed_inside: dict[int, set[int]] = {}
        self.deadlines: SortedList[tuple[int, int]] = SortedList()
        self.booked: SortedList[int] = SortedList()  # Gangs whose place is kept.
        # By session.
        self.tasks: dict[int, set[int]] = {}  # The unfinished ones.
        self.unstopped: dict[int, set[int]] = {}  # Of those.
        self.task_ids: dict[tuple[int, str], int] = {}  # Finished ones too.

    def index(self, job: Job, *, is_in: bool) -> None:
        tie, is_final = job.tie, job.state in FINAL_STATES
        if tie is None:
            state = own_state(job)
            if state in WAITING_STATES:
                include(self.waiting_inside, job.spec.reservation, job.id, is_in=is_in)
            elif state in PLACED_STATES:
                include(self.placed_inside, job.spec.reservation, job.id, is_in=is_in)
            return
        self.count += 1 if is_in else -1
        if not tie.reservation:
            self._index_task(job, tie, is_in=is_in)
        elif not is_final and tie.ending:
            include(self.leaving, tie.reservation, job.id, is_in=is_in)
        elif not is_final:
            include(self.live, tie.reservation, job.id, is_in=is_in)
            if time_ms := due_ms(job, tie):
                (self.deadlines.add if is_in else self.deadlines.remove)((time_ms, job.id))
            if tie.is_booked and tie.gang == job.id and job.state is JobState.PENDING:
                (self.booked.add if is_in else self.booked.remove)(job.id)

    def _index_task(self, job: Job, tie: Tie, *, is_in: bool) -> None:
        if is_in:
            self.task_ids[tie.session, tie.task] = job.id
        else:
            del self.task_ids[tie.session, tie.task]
        if job.state not in FINAL_STATES:
            include(self.tasks, tie.session, job.id, is_in=is_in)
            if not (job.orders and job.orders.stopping):
                include(self.unstopped, tie.session, job.id, is_in=is_in)
