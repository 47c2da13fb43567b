import pytest

from tests.state.machine import OTHER_USER, Machine
from xce.model.attempts import Ending
from xce.model.commands import Forget
from xce.model.job_ids import element_id
from xce.model.jobs import JobAction, JobState, PastJob, Standing
from xce.state.describing import past_of

GOES, WAITS, NEVER = "goes", "waits", "never"


@pytest.fixture
def machine():
    machine = Machine()
    machine.join(cpus=16)
    return machine


def fate(machine, job_id):
    job = machine.settle(job_id)
    if job.state is JobState.CANCELLED:
        return NEVER
    return WAITS if job.condition else GOES


HISTORIES = {
    "pending": lambda machine: None,
    "running": lambda machine: machine.start(1),
    "succeeded": lambda machine: machine.run(1),
    "exit 3": lambda machine: machine.run(1, 3),
    "cancelled": lambda machine: machine.act(JobAction.CANCEL, 1),
    "bad post-exec": lambda machine: machine.run(1, post_exit_code=1),
    "bad pre-exec": lambda machine: machine.run(1, 1, Ending.PRE_EXEC_FAILED),
}
FATES = {  # In the order of the histories.
    "1": "waits waits goes never never goes waits",
    "done(1)": "waits waits goes never never goes waits",
    "ended(1)": "waits waits goes goes goes goes waits",
    "exit(1)": "waits waits never goes goes never waits",
    "exit(1, 3)": "waits waits never goes never never waits",
    "exit(1, != 4)": "waits waits never goes never never waits",
    "started(1)": "waits goes goes goes never goes waits",
    "post_done(1)": "waits waits goes goes never never waits",
    "post_err(1)": "waits waits never never never goes waits",
    "!done(1)": "goes goes never goes goes never goes",
    "started(1) && exit(1)": "waits waits never goes never never waits",
    "done(1) || exit(1, 3)": "waits waits goes goes never goes waits",
}


@pytest.mark.parametrize("after", FATES)
def test_each_test_against_each_history(after):
    found = []
    for happen in HISTORIES.values():
        machine = Machine()
        machine.join()
        machine.submit()
        happen(machine)
        found.append(fate(machine, machine.submit(after=after)))
        if machine.job(1).finished_ms:
            past = (past_of(machine.job(1)),)
            machine.do(Forget((1,)))
            assert machine.job(1) is None
            assert fate(machine, machine.submit(after=after, past=past)) == found[-1]
    assert found == FATES[after].split()


@pytest.mark.parametrize(
    ("operator", "holding"),
    [("==", [3]), ("!=", [2, 4]), ("<", [4]), ("<=", [3, 4]), (">", [2]), (">=", [2, 3])],
)
def test_each_operator_on_an_exit_code_of_3(machine, operator, holding):
    machine.run(machine.submit(), 3)
    waiting = {code: machine.submit(after=f"exit(1, {operator} {code})") for code in (2, 3, 4)}
    assert [code for code, job_id in waiting.items() if fate(machine, job_id) == GOES] == holding


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("numdone(1, == 2)", GOES),
        ("numdone(1, >= 6)", WAITS),
        ("numdone(1, > 6)", NEVER),
        ("numdone(1, < 2)", NEVER),
        ("numdone(1, *)", NEVER),
        ("numexit(1, == 1)", GOES),
        ("numended(1, == 3)", GOES),
        ("numended(1, *)", WAITS),
        ("numrun(1, == 1)", GOES),
        ("numrun(1, == 0)", WAITS),
        ("numrun(1, > 4)", NEVER),
        ("numstart(1, == 2)", GOES),
        ("numpend(1, == 1)", GOES),
        ("numhold(1, == 1)", GOES),
        ("numhold(1, != 1)", WAITS),
        ("done(1.2)", GOES),
        ("done(1[3])", NEVER),
        ("done(1.7)", WAITS),
        ("ended(1)", WAITS),
    ],
)
def test_counts_of_an_array_with_elements_in_every_state(machine, after, expected):
    machine.submit(array="1-7")
    for index, code in ((1, 0), (2, 0), (3, 1)):
        machine.run(element_id(1, index), code)
    assert machine.start(element_id(1, 4)) and machine.start(element_id(1, 5))
    machine.act(JobAction.SUSPEND, element_id(1, 5))
    machine.act(JobAction.HOLD, element_id(1, 6))
    assert fate(machine, machine.submit(after=after)) == expected


def test_a_job_waits_through_a_retry_and_keeps_its_target_from_being_forgotten(machine):
    first, second = machine.submit(retries=1), machine.submit(after="1")
    machine.run(first, 1)
    assert fate(machine, second) == WAITS and not machine.start(second)
    machine.run(first)
    machine.do(Forget((first,)))
    assert fate(machine, second) == GOES and machine.start(second)
    machine.do(Forget((first,)))
    assert machine.job(first) is None


def test_a_job_that_can_never_start_is_cancelled_with_the_culprit_even_if_held(machine):
    machine.submit(), machine.submit()
    machine.submit(after="1 && 2", hold=True), machine.submit(after="3")
    machine.run(2, 7)
    assert [machine.settle(job_id).reason for job_id in (3, 4)] == [
        "its dependency '1 && 2' can never hold: job 2 failed with exit code 7",
        "its dependency '3' can never hold: job 3 was cancelled",
    ]


def test_paired_elements_wait_by_position(machine):
    machine.submit(array="1-3")
    machine.submit(array="10-30:10", after="done(1[*])")
    machine.run(element_id(1, 1))
    machine.run(element_id(1, 3), 1)
    assert [fate(machine, element_id(2, index)) for index in (10, 20, 30)] == [GOES, WAITS, NEVER]
    assert machine.job(element_id(2, 30)).reason.endswith("job 1.3 failed with exit code 1")
    assert fate(machine, 2) == WAITS
    assert [machine.start(element_id(2, index)) for index in (10, 20)] == [True, False]


def test_an_array_paired_with_a_cancelled_one_is_cancelled_as_one_row(machine):
    machine.submit(array="1-1000000")
    machine.submit(array="1-1000000", after="1[*]")
    machine.act(JobAction.CANCEL, 1)
    assert fate(machine, 2) == NEVER
    assert list(machine.state.jobs.rows) == [1, 2]


def test_elements_can_be_paired_with_those_of_a_forgotten_array(machine):
    ranges = machine.job(machine.submit(array="4-6")).spec.array
    machine.act(JobAction.CANCEL, 1)
    machine.do(Forget((1,)))
    good, bad = Standing(JobState.SUCCEEDED, 0, -1, True), Standing(JobState.FAILED, 1, -1, True)
    past = PastJob(1, "", bad, ranges, (0, 0, 0, 0, 0, 2, 1, 0, 0), good, ((5, bad),))
    machine.submit(array="1-3", after="1[*]", past=(past,))
    assert [fate(machine, element_id(2, index)) for index in (1, 2, 3)] == [GOES, NEVER, GOES]


def test_a_name_means_every_older_match_among_the_users_own_jobs(machine):
    for name in ("build", "build", "builder"):
        machine.submit(name=name)
    machine.submit(OTHER_USER, name="build")
    exact, glob = machine.submit(name="build", after="build"), machine.submit(after="builde*")
    machine.submit(name="builder")
    machine.run(1)
    assert fate(machine, exact) == WAITS
    machine.run(2)
    assert (fate(machine, exact), fate(machine, glob)) == (GOES, WAITS)
    machine.run(3)
    assert fate(machine, glob) == GOES


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"after": "nobody"}, "user has no earlier job named 'nobody'"),
        ({"after": "2.9"}, "there is no job 2.9"),
        ({"after": "1[*]", "array": "1-3"}, "job 1 has no elements and this one has 3"),
        ({"after": "2[*]"}, "job 2 has 3 elements and this one has none"),
        ({"after": "2[*]", "array": "1-4"}, "job 2 has 3 elements and this one has 4"),
        ({"after": "exit(2, 1)"}, "array 2 has no exit code"),
        ({"after": "post_done(2)"}, "array 2 has no exit code or post-exec result"),
    ],
)
def test_a_dependency_that_makes_no_sense_is_refused(machine, fields, words):
    machine.submit(), machine.submit(array="1-3")
    assert words in machine.offer(**fields).message


def test_a_dependency_can_be_changed_or_cleared_but_never_made_a_cycle(machine):
    first, second, third = machine.submit(), machine.submit(), machine.submit(after="1")
    assert "only for older ones" in machine.modify(first, after="3").message
    assert "only for older ones" in machine.modify(third, after="3").message
    machine.modify(third, after="2")
    assert machine.state.jobs.pins == {second: {third}}
    machine.modify(third, after="")
    assert machine.start(third)
