"""Binding a dependency to jobs, and letting a job go once its dependency and its time allow."""

from itertools import islice

from msgspec.structs import replace

from xce.model import limits
from xce.model.commands import SettleJobs
from xce.model.conditions import AllOf, Condition, Not, Settled, Term, Test, is_paired
from xce.model.errors import Refused, Status
from xce.model.identity import Identity
from xce.model.index_ranges import Indexes
from xce.model.job_ids import array_of, format_job_id
from xce.model.jobs import WAITING_STATES, Job, JobState, PastJob
from xce.model.messages import Done
from xce.model.text import quoted
from xce.state.arrays import own_state, with_state
from xce.state.job_table import JobTable
from xce.state.tables import State
from xce.state.verdicts import culprits, how_it_stands, judge, judge_term, position_of


class Binder:
    """Turns names into ids, and terms on forgotten jobs into their values. Raises `Refused`.

    A job can wait only for older ones, so no set of jobs can wait for each other.
    """

    def __init__(
        self, jobs: JobTable, past: tuple[PastJob, ...], job_id: int, user: str, size: int
    ) -> None:
        self._jobs, self._past = jobs, {each.id: each for each in past}
        self._before, self._user, self._size = array_of(job_id), user, size
        self._terms = 0

    def bind(self, condition: Condition) -> Condition:
        if isinstance(condition, Term):
            job_ids = self._named(condition.name) if condition.name else [condition.job_id]
            self._terms += len(job_ids)
            if self._terms > limits.DEPENDENCY_TERMS:
                raise Refused(
                    Status.INVALID,
                    f"a dependency can name {limits.DEPENDENCY_TERMS} jobs at most: use an array",
                )
            terms = [self._term(replace(condition, job_id=each, name="")) for each in job_ids]
            return terms[0] if len(terms) == 1 else AllOf(tuple(terms))
        if isinstance(condition, Settled):
            return condition
        if isinstance(condition, Not):
            return Not(self.bind(condition.operand))
        return type(condition)(tuple(map(self.bind, condition.operands)))

    def _named(self, name: str) -> list[int]:
        listed = islice(self._jobs.named(self._user, name), limits.DEPENDENCY_TERMS + 1)
        prefix = name.removesuffix("*")
        job_ids = [each for each in listed if each < self._before and self._jobs.find(each)] or [
            each.id
            for each in self._past.values()
            if each.id < self._before
            and (each.name == name if prefix == name else each.name.startswith(prefix))
        ]
        if not job_ids:
            raise Refused(
                Status.NOT_FOUND,
                f"{self._user} has no earlier job named {quoted(name)} to wait for: "
                "`xce jobs --all` lists the jobs",
            )
        return sorted(job_ids)

    def _term(self, term: Term) -> Condition:
        shown = format_job_id(term.job_id)
        target, past = self._jobs.find(term.job_id), self._past.get(term.job_id)
        if target is not None:
            self._check(term, target.array.size if target.array else 0)
            return term
        if past is None or (term.is_paired and past.array and past.usual is None):
            problem = f"there is no job {shown} to wait for: `xce jobs --all` lists the jobs"
            raise Refused(Status.NOT_FOUND, problem)
        self._check(term, sum(past.counts))
        if not term.is_paired or past.usual is None:
            holds = judge_term(term, past.standing, past.counts).holds
            return Settled(holds, how_it_stands(past.id, past.standing))
        holds, indexes = judge_term(term, past.usual, ()).holds, Indexes(past.array)
        positions = (
            indexes.position_of(index)
            for index, standing in past.unusual
            if judge_term(term, standing, ()).holds != holds
        )
        why_not = f"its counterpart in array {shown} did not end as required"
        return Settled(
            holds, why_not, tuple(sorted(each for each in positions if each is not None))
        )

    def _check(self, term: Term, size: int) -> None:
        shown = format_job_id(term.job_id)
        if array_of(term.job_id) >= self._before:
            raise Refused(
                Status.INVALID, f"a job can wait only for older ones, and not for {shown}"
            )
        if term.is_paired and (not size or size != self._size):
            raise Refused(
                Status.INVALID,
                f"only arrays of one size can be paired, but job {shown} has {size or 'no'} "
                f"elements and this one has {self._size or 'none'}: leave out [*]",
            )
        needs_one = term.test in (Test.POST_DONE, Test.POST_ERR)
        if (
            size
            and not term.is_paired
            and (needs_one or (term.test is Test.EXIT and term.operator))
        ):
            raise Refused(
                Status.INVALID,
                f"array {shown} has no exit code or post-exec result of its own: "
                f"name one element, pair them with {shown}[*], or use numexit",
            )


def is_decided(jobs: JobTable, job: Job) -> bool:
    """Whether `settled` would act on the job's dependency."""
    if job.condition is None or own_state(job) not in WAITING_STATES:
        return False
    verdict = judge(jobs, job.condition, position_of(jobs, job))
    return verdict.is_fixed or (verdict.holds and not (job.array and is_paired(job.condition)))


def settled(state: State, job: Job) -> Job:
    jobs = state.jobs
    if 0 < job.not_before_ms <= state.now_ms:
        job = replace(job, not_before_ms=0)
    if job.condition is None or not is_decided(jobs, job):
        return job
    position = position_of(jobs, job)
    if judge(jobs, job.condition, position).holds:
        return replace(job, condition=None)
    causes = [text for _, text in culprits(jobs, job.condition, position)[:1]]
    reason = ": ".join([f"its dependency {quoted(job.spec.after)} can never hold", *causes])
    return with_state(job, JobState.CANCELLED, reason, state.now_ms)


def settle_jobs(state: State, command: SettleJobs, author: Identity) -> Done:
    for job_id in command.job_ids:
        job = state.jobs.find(job_id)
        if job and own_state(job) in WAITING_STATES and (changed := settled(state, job)) is not job:
            state.put_job(changed)
    return Done()
