"""Whether a dependency holds, and whether that can still change."""

import operator
from bisect import bisect_left
from typing import NamedTuple

from xce.model.conditions import COUNTING_TESTS, AllOf, AnyOf, Condition, Not, Settled, Term, Test
from xce.model.job_ids import array_of, element_id, format_job_id, index_of, is_element
from xce.model.jobs import FINAL_STATES, PLACED_STATES, Job, JobState, Standing
from xce.state.describing import standing_of
from xce.state.job_table import JobTable

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_UNSUCCESSFUL = FINAL_STATES - {JobState.SUCCEEDED}
_COUNTED = {
    Test.NUMDONE: {JobState.SUCCEEDED},
    Test.NUMENDED: FINAL_STATES,
    Test.NUMEXIT: _UNSUCCESSFUL,
    Test.NUMRUN: {JobState.RUNNING},
    Test.NUMPEND: {JobState.PENDING},
    Test.NUMHOLD: {JobState.HELD},
    Test.NUMSTART: PLACED_STATES,
}


class Verdict(NamedTuple):
    holds: bool
    is_fixed: bool  # Short of a requeue by hand.


UNDECIDED = Verdict(False, False)
NEVER_HOLDS = Verdict(False, True)


def position_of(jobs: JobTable, job: Job) -> int | None:
    if not is_element(job.id):
        return None
    return jobs.indexes(array_of(job.id)).position_of(index_of(job.id))


def judge(jobs: JobTable, condition: Condition, position: int | None) -> Verdict:
    """With no position, what differs from element to element is left undecided."""
    if isinstance(condition, Term):
        target = target_of(jobs, condition, position)
        if target is None:
            return NEVER_HOLDS
        if condition.is_paired and position is None:
            none_did = target.array and not target.array.count(JobState.SUCCEEDED)
            is_hopeless = condition.test is Test.DONE and target.state in FINAL_STATES and none_did
            return NEVER_HOLDS if is_hopeless else UNDECIDED
        return judge_term(
            condition, standing_of(target), target.array.counts if target.array else ()
        )
    if isinstance(condition, Settled):
        exceptions = condition.exceptions
        if position is None:
            return UNDECIDED if exceptions else Verdict(condition.holds, True)
        place = bisect_left(exceptions, position)
        return Verdict(condition.holds != (exceptions[place : place + 1] == (position,)), True)
    if isinstance(condition, Not):
        verdict = judge(jobs, condition.operand, position)
        return Verdict(not verdict.holds, verdict.is_fixed)
    return joined(condition, [judge(jobs, operand, position) for operand in condition.operands])


def joined(condition: AllOf | AnyOf, verdicts: list[Verdict]) -> Verdict:
    decisive = not isinstance(condition, AllOf)  # The value of which one is enough.
    if Verdict(decisive, True) in verdicts:
        return Verdict(decisive, True)
    if Verdict(decisive, False) in verdicts:
        return Verdict(decisive, False)
    return Verdict(not decisive, all(verdict.is_fixed for verdict in verdicts))


def target_of(jobs: JobTable, term: Term, position: int | None) -> Job | None:
    target = jobs.find(term.job_id)
    if target and term.is_paired and position is not None:
        if target.array is None or position >= target.array.size:
            return None
        return jobs.find(element_id(target.id, jobs.indexes(target.id)[position]))
    return target


def judge_term(term: Term, standing: Standing, counts: tuple[int, ...]) -> Verdict:
    state, is_final = standing.state, standing.state in FINAL_STATES
    if term.test in COUNTING_TESTS:
        return _judge_count(term, counts or tuple(int(each is state) for each in JobState))
    match term.test:
        case Test.DONE:
            holds = state is JobState.SUCCEEDED
        case Test.EXIT:
            compare = COMPARISONS.get(term.operator)
            code = standing.exit_code
            holds = state in _UNSUCCESSFUL and (
                not compare or (code >= 0 and compare(code, term.number))
            )
        case Test.STARTED:
            return Verdict(standing.has_started, standing.has_started or is_final)
        case Test.POST_DONE:
            holds = is_final and standing.has_started and standing.post_exit_code <= 0
        case Test.POST_ERR:
            holds = is_final and standing.post_exit_code > 0
        case _:
            holds = is_final
    return Verdict(holds, is_final)


def _judge_count(term: Term, counts: tuple[int, ...]) -> Verdict:
    by_state = list(zip(JobState, counts, strict=False))
    states = _COUNTED[term.test]
    count = sum(number for state, number in by_state if state in states)
    unfinished = sum(number for state, number in by_state if state not in FINAL_STATES)
    compare = COMPARISONS.get(term.operator, operator.eq)
    bound = term.number if term.operator else sum(counts)
    least = count if states <= FINAL_STATES else 0
    most = least + unfinished
    outcomes = {compare(each, bound) for each in (least, most, min(max(bound, least), most))}
    return Verdict(compare(count, bound), len(outcomes) == 1)


def culprits(
    jobs: JobTable, condition: Condition, position: int | None, wanted: bool = True
) -> list[tuple[int, str]]:
    """The jobs that keep it from being as wanted, each with how it stands. Hopeless ones first."""
    if isinstance(condition, Settled):
        return [(0, condition.why_not)]
    if isinstance(condition, Term):
        target = target_of(jobs, condition, position)
        if target is None:
            return [(0, f"job {format_job_id(condition.job_id)} is no longer kept")]
        return [(target.id, how_it_stands(target.id, standing_of(target)))]
    if isinstance(condition, Not):
        return culprits(jobs, condition.operand, position, not wanted)
    judged = [(judge(jobs, operand, position), operand) for operand in condition.operands]
    judged.sort(key=lambda each: not each[0].is_fixed)
    return [
        culprit
        for verdict, operand in judged
        if verdict.holds != wanted
        for culprit in culprits(jobs, operand, position, wanted)
    ]


def how_it_stands(job_id: int, standing: Standing) -> str:
    state = standing.state
    has_verb = state in (JobState.SUCCEEDED, JobState.FAILED)
    verb = "" if has_verb else "was " if state in FINAL_STATES else "is "
    code = standing.exit_code if state is JobState.FAILED else -1
    detail = f" with exit code {code}" if code >= 0 else ""
    return f"job {format_job_id(job_id)} {verb}{state.name.lower()}{detail}"
