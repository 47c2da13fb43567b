"""Finding the jobs and elements that an action is for, a slice at a time."""

from collections.abc import Callable, Iterator
from itertools import islice

from msgspec.structs import replace

from xce.model.commands import ActOnJobs
from xce.model.errors import InvalidInput, Refusal, Refused, Status
from xce.model.identity import Identity
from xce.model.job_ids import array_of, is_element, listing_order
from xce.model.jobs import Job, JobFilter
from xce.model.messages import Controlled, JobRefusal
from xce.state.actions import act, check_action
from xce.state.arrays import own_state
from xce.state.filtering import matcher
from xce.state.lookup import find_own_job, is_operator
from xce.state.tables import State

# What one entry may cost. Changing a job costs as much as looking at this many.
SLICE = 4000
CHANGE = 5
_ELEMENTS_AT_ONCE = 500


def act_on_jobs(state: State, command: ActOnJobs, author: Identity) -> Controlled | Refusal:
    if refusal := check_action(command, author):
        return refusal
    walk = _Walk(state, command, author)
    if command.filter is None:
        refused = walk.named()
        if refused and len(command.job_ids) == 1:
            return refused[0].refusal
        return Controlled(tuple(refused), walk.count, walk.next)
    is_own = command.filter.user in ("", author.user)
    if not is_own and not is_operator(state, author, command.filter.queue):
        problem = "only an operator may act on other users' jobs, and a queue's must give --queue"
        return Refusal(Status.FORBIDDEN, problem)
    walk.filtered(replace(command.filter, user=command.filter.user or author.user))
    if walk.objection and not walk.rows_changed:
        return walk.objection
    return Controlled((), walk.count, walk.next)


class _Walk:
    def __init__(self, state: State, command: ActOnJobs, author: Identity) -> None:
        self.count = self.rows_changed = self.next = 0
        self.objection: Refusal | None = None  # To the action itself, not to a job's state.
        self._state, self._command, self._author = state, command, author
        self._cost = 0
        self._passed_over: Refusal | None = None

    def named(self) -> list[JobRefusal]:
        refused, after = [], self._command.after
        named = set(self._command.job_ids)
        for job_id in sorted(named, key=listing_order):
            is_resumed = bool(after) and job_id == array_of(after)
            is_covered = is_element(job_id) and array_of(job_id) in named
            if is_covered or (self._is_behind(job_id) and not is_resumed):
                continue
            job = find_own_job(self._state, job_id, self._author)
            changed, self._passed_over, self.objection = self.rows_changed, None, None
            if not isinstance(job, Refusal):
                self._visit(job, lambda _: True)
            refusal = job if isinstance(job, Refusal) else self.objection or self._passed_over
            # Of an array that spans slices, some element in another slice may suit the action.
            is_whole = not is_resumed and not (self.next and job_id in self._state.jobs.elements)
            if refusal and changed == self.rows_changed and (is_whole or self.objection):
                refused.append(JobRefusal(job_id, refusal))
            if self.next:
                break
        return refused

    def filtered(self, wanted: JobFilter) -> None:
        jobs, matches = self._state.jobs, matcher(wanted)
        for job_id in jobs.ids.onwards(array_of(self._command.after)):
            if job := jobs.find(job_id):
                self._visit(job, matches)
            elif self._spend(job_id, 1):
                return
            if self.next:
                return

    def _is_behind(self, job_id: int) -> bool:
        """Whether an earlier slice has dealt with it."""
        after = self._command.after
        return bool(after) and listing_order(job_id) <= listing_order(after)

    def _visit(self, job: Job, matches: Callable[[Job], bool]) -> None:
        after = self._command.after
        if not self._is_behind(job.id):
            # An array's own row stands for the elements that have none.
            is_wanted = matches(
                replace(job, state=own_state(job) or job.state) if job.array else job
            )
            if self._spend(job.id, self._try(job) if is_wanted else 1):
                return
        for element in self._elements(job, after if array_of(after) == job.id else 0):
            if self._spend(element.id, self._try(element) if matches(element) else 1):
                return

    def _elements(self, job: Job, after: int) -> Iterator[Job]:
        jobs = self._state.jobs
        while job.array and (
            some := list(islice(jobs.elements[job.id].onwards(after + 1), _ELEMENTS_AT_ONCE))
        ):
            yield from map(jobs.rows.__getitem__, some)
            after = some[-1]

    def _try(self, job: Job) -> int:
        """Return the cost."""
        try:
            self.count += act(self._state, job, self._command, self._author)
            self.rows_changed += 1
        except InvalidInput as error:
            self.objection = self.objection or Refusal(Status.INVALID, str(error))
        except Refused as error:
            refusal = Refusal(error.status, error.message)
            if error.status is not Status.CONFLICT:
                self.objection = self.objection or refusal
            self._passed_over = self._passed_over or refusal
            return CHANGE // 2
        return CHANGE

    def _spend(self, job_id: int, cost: int) -> bool:
        """Return whether the slice ends with this job."""
        self._cost += cost
        if self._cost >= SLICE:
            self.next = job_id
        return bool(self.next)
