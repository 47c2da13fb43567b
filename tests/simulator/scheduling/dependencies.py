"""Random dependency expressions, each with a function that says whether it holds."""

from xce.model.attempts import Ending
from xce.model.job_ids import element_id, index_of
from xce.model.jobs import FINAL_STATES, JobState

_NEVER_RAN = (Ending.PRE_EXEC_FAILED, Ending.HOST_FAULT)
ARRAY_SIZE = 3  # Every array has the indexes 1 to this, so any two can be paired.


def _succeeded(job):
    return job.array.count(JobState.SUCCEEDED) if job.array else job.state is JobState.SUCCEEDED


def _ended_badly(job):
    return job.state in FINAL_STATES and job.state is not JobState.SUCCEEDED


_TESTS = {
    "done({})": lambda job: job.state is JobState.SUCCEEDED,
    "{}": lambda job: job.state is JobState.SUCCEEDED,
    "ended({})": lambda job: job.state in FINAL_STATES,
    "exit({})": _ended_badly,
}
_OF_JOBS = _TESTS | {
    "started({})": lambda job: any(each.ending not in _NEVER_RAN for each in job.attempts),
    "exit({}, > 2)": lambda job: (
        _ended_badly(job) and job.attempts[-1:] and job.attempts[-1].exit_code > 2
    ),
    "post_err({})": lambda job: (
        job.state in FINAL_STATES and job.attempts[-1:] and job.attempts[-1].post_exit_code > 0
    ),
}
_OF_ARRAYS = _TESTS | {"numdone({}, >= 2)": lambda job: _succeeded(job) >= 2}


def random_dependency(random, targets, *, is_array, depth=0):
    """The function takes a way to look jobs up, and the id of the job that waits."""
    if depth < 2 and random.random() < 0.3:
        (left, holds_left), (right, holds_right) = (
            random_dependency(random, targets, is_array=is_array, depth=depth + 1) for _ in range(2)
        )
        return random.choice(
            [
                (f"({left} && {right})", lambda *on: holds_left(*on) and holds_right(*on)),
                (f"({left} || {right})", lambda *on: holds_left(*on) or holds_right(*on)),
                (f"({left} && !{right})", lambda *on: holds_left(*on) and not holds_right(*on)),
            ]
        )
    target = random.choice(targets)
    if target.array and is_array and random.random() < 0.7:
        form, test = random.choice(list(_OF_JOBS.items()))
        return (
            form.format(f"{target.id}[*]"),
            lambda find, waiter: test(find(element_id(target.id, index_of(waiter)))),
        )
    form, test = random.choice(list((_OF_ARRAYS if target.array else _OF_JOBS).items()))
    return form.format(target.id), lambda find, waiter: test(find(target.id))
