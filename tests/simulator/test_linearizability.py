import itertools
from random import Random

import pytest

from tests.simulator.client import Operation
from tests.simulator.histories import check_histories, step_ids
from tests.simulator.linearizability import UNKNOWN, Call, is_linearizable
from xce.model.errors import NoPrimary, Refused, Status
from xce.model.jobs import JobSpec
from xce.model.messages import (
    ApplyConfig,
    ConfigApplied,
    ConfigText,
    ListJobs,
    ShowConfig,
    Submit,
    Submitted,
)

NEVER = float("inf")


def step_register(value, written):
    return (value, value) if written is None else (written, "done")


def write(began, ended, value):
    return Call(began, ended, value, UNKNOWN if ended == NEVER else "done")


def read(began, ended, value):
    return Call(began, ended, None, value)


def submit(began, ended, job_id=UNKNOWN):
    return Call(began, ended, "submit", job_id)


GOOD = {
    "empty": [],
    "in sequence": [write(1, 2, "a"), read(3, 4, "a")],
    "reads on both sides of a write": [write(1, 9, "a"), read(2, 3, ""), read(4, 5, "a")],
    "writes in either order": [write(1, 5, "a"), write(2, 6, "b"), read(7, 8, "a")],
    "an unknown write that never happens": [write(1, NEVER, "a"), read(2, 3, "")],
    "an unknown write that happens late": [write(1, NEVER, "a"), write(2, 3, "b"), read(4, 5, "a")],
}
BAD = {
    "a stale read": [write(1, 2, "a"), write(3, 4, "b"), read(5, 6, "a")],
    "a lost write": [write(1, 2, "a"), read(3, 4, "a"), read(5, 6, "")],
    "a read that goes back during a write": [write(1, 9, "a"), read(2, 3, "a"), read(4, 5, "")],
    "a read of the future": [read(1, 2, "a"), write(3, NEVER, "a")],
    "an unknown write used twice": [
        write(1, NEVER, "a"),
        read(2, 3, "a"),
        write(4, 5, "b"),
        read(6, 7, "a"),
    ],
}


@pytest.mark.parametrize("name", [*GOOD, *BAD])
def test_histories_of_a_register(name):
    assert is_linearizable((GOOD | BAD)[name], "", step_register) == (name in GOOD)


@pytest.mark.parametrize(
    ("calls", "is_good"),
    [
        pytest.param([submit(1, 4, 2), submit(2, 3, 1)], True, id="overlapping"),
        pytest.param([submit(1, NEVER), submit(2, 3, 2)], True, id="an unknown one took an id"),
        pytest.param([submit(1, 2, 1), submit(3, 4, 3)], False, id="a duplicated submit"),
        pytest.param([submit(1, 4, 1), submit(2, 3, 1)], False, id="one id given twice"),
        pytest.param([submit(1, NEVER), submit(2, 3, 3)], False, id="an unknown one used twice"),
    ],
)
def test_histories_of_job_ids(calls, is_good):
    assert is_linearizable(calls, 0, step_ids) == is_good


def holds_in_some_order(calls):
    known = [call for call in calls if call.result != UNKNOWN]
    unknown = [call for call in calls if call.result == UNKNOWN]
    for count in range(len(unknown) + 1):
        for happened in itertools.combinations(unknown, count):
            for order in itertools.permutations([*known, *happened]):
                value, holds = "", True
                for position, call in enumerate(order):
                    value, result = step_register(value, call.request)
                    holds &= call.result in (result, UNKNOWN)
                    holds &= all(later.ended > call.began for later in order[position + 1 :])
                if holds:
                    return True
    return False


def test_the_search_agrees_with_trying_every_order():
    random, verdicts = Random(0), []
    for _ in range(300):
        times, calls = random.sample(range(100), 10), []
        while times:
            began, ended = sorted((times.pop(), times.pop()))
            if random.random() < 0.5:
                calls.append(read(began, ended, random.choice(["", "a", "b"])))
            else:
                calls.append(write(began, random.choice([ended, NEVER]), random.choice("ab")))
        verdicts.append(is_linearizable(calls, "", step_register))
        assert verdicts[-1] == holds_in_some_order(calls), calls
    assert 50 < sum(verdicts) < 250


def in_sequence(*exchanges):
    return [
        Operation(body, 2 * position, ended=2 * position + 1, result=result)
        for position, (body, result) in enumerate(exchanges)
    ]


SUBMIT, APPLIED = Submit(JobSpec()), (ApplyConfig("new"), ConfigApplied(2, "", True))
NO_JOB = (ListJobs((1,)), Refused(Status.NOT_FOUND, "there is no job 1"))


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ([NO_JOB, (SUBMIT, Submitted(1))], [(SUBMIT, Submitted(1)), NO_JOB]),
        (
            [APPLIED, (ShowConfig(), ConfigText(2, "", "new"))],
            [APPLIED, (ShowConfig(), ConfigText(1, "", "old"))],
        ),
        (
            [(SUBMIT, NoPrimary("", may_have_taken_effect=True)), (SUBMIT, Submitted(2))],
            [(SUBMIT, NoPrimary("")), (SUBMIT, Submitted(2))],
        ),
    ],
    ids=["a lost job", "a stale configuration", "a refused submit that took effect"],
)
def test_clients_histories_are_checked_against_their_models(good, bad):
    check_histories(in_sequence(*good), [], 0, (1, "old"))
    with pytest.raises(AssertionError, match="not linearizable"):
        check_histories(in_sequence(*bad), [], 0, (1, "old"))
