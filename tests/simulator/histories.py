"""Clients' calls as histories of three kinds of object, each with a sequential model.

Linearizability is local, so each object is checked alone: the counter of job ids, the
configuration, and each job that is too large to run and so changes only when a client says so.
"""

from collections import defaultdict

from tests.simulator.linearizability import UNKNOWN, Call, is_linearizable
from xce.model.errors import NoPrimary, Refused, Status
from xce.model.jobs import JobAction, JobState
from xce.model.messages import ApplyConfig, ControlJobs, JobPage, ListJobs, ShowConfig, Submit


def step_ids(last_id, request):
    return (last_id + 1, last_id + 1) if request == "submit" else (last_id, request <= last_id)


def step_config(config, text):
    if text is None:
        return config, config
    config = config if text == config[1] else (config[0] + 1, text)
    return config, config[0]


def step_job(state, action):
    if action is JobAction.HOLD:
        return JobState.HELD, True
    if action is JobAction.RELEASE:
        return JobState.PENDING, state is JobState.HELD
    return state, state


def _was_ever_given(answer):
    if isinstance(answer, JobPage):
        return True
    assert answer.status is Status.NOT_FOUND
    return "finished more than" in answer.message


def _observations(operation, parked):
    """Yield the object, the request and a function from the answer to the model's result."""
    match body := operation.body:
        case Submit():
            yield "ids", "submit", lambda answer: getattr(answer, "job_id", None)
        case ApplyConfig():
            yield "config", body.text, lambda answer: answer.version
        case ShowConfig():
            yield "config", None, lambda answer: (answer.version, answer.text)
        case ControlJobs(action, (job_id,)) if job_id in parked:
            yield job_id, action, lambda answer: not isinstance(answer, Refused)
        case ListJobs((job_id,), stale=False):
            yield "ids", job_id, _was_ever_given
            if job_id in parked:
                yield job_id, None, lambda answer: answer.jobs[0].state


def check_histories(operations, parked, last_id, config):
    """The objects start with `parked` jobs pending, the counter at `last_id`, and `config`."""
    histories = defaultdict(list)
    for operation in operations:
        answer = operation.result
        is_unknown = not operation.is_done or getattr(answer, "may_have_taken_effect", False)
        if not is_unknown and (
            isinstance(answer, NoPrimary) or getattr(answer, "status", None) == Status.INVALID
        ):
            continue
        for name, request, interpret in _observations(operation, parked):
            ended, result = (
                (float("inf"), UNKNOWN) if is_unknown else (operation.ended, interpret(answer))
            )
            histories[name].append(Call(operation.began, ended, request, result))
    models = {"ids": (last_id, step_ids), "config": (config, step_config)}
    for name, calls in histories.items():
        initial, step = models.get(name, (JobState.PENDING, step_job))
        assert is_linearizable(calls, initial, step), f"the history of {name} is not linearizable"
