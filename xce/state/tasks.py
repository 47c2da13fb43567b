"""Starting tasks inside a job's allocation."""

from xce.model import limits
from xce.model.attempts import AttemptId, Task
from xce.model.commands import StartTasks
from xce.model.errors import InvalidInput, Refusal, Refused, Status
from xce.model.identity import Identity
from xce.model.job_ids import format_job_id
from xce.model.jobs import Job, JobSpec, is_placeholder
from xce.model.task_messages import TasksStarted
from xce.model.text import quoted
from xce.model.validation import check_spec
from xce.state.allowances import check_may_store
from xce.state.lookup import find_job_to_enter, is_on_a_node
from xce.state.orders import current, is_ending, orders_of
from xce.state.tables import State


def running_attempt(state: State, job: Job, number: int) -> int | Refusal:
    """Zero stands for the latest."""
    number = number or (job.attempts[-1].number if job.attempts else 0)
    shown = format_job_id(job.id)
    if is_placeholder(job) or is_on_a_node(job):
        what = "a placeholder: use `xce submit --in`" if job.tie else "leased: ask at its executor"
        return Refusal(Status.CONFLICT, f"no worker runs job {shown}, which is {what}")
    if current(state, AttemptId(job.id, number)):
        return number
    if job.array:
        return Refusal(Status.INVALID, f"job {shown} is an array: name one of its elements")
    what = (
        f"attempt {number} of job {shown} has ended" if number else f"job {shown} has not started"
    )
    return Refusal(Status.CONFLICT, f"{what}: see `xce show {shown}`")


def start_tasks(state: State, command: StartTasks, author: Identity) -> TasksStarted | Refusal:
    job = find_job_to_enter(state, command.job_id, author)
    if isinstance(job, Refusal):
        return job
    number = running_attempt(state, job, command.attempt)
    if isinstance(number, Refusal):
        return number
    if is_ending(job):
        return Refusal(
            Status.CONFLICT, f"job {format_job_id(job.id)} is ending, and takes no tasks"
        )
    first, size = len(state.tasks.of(job.id)) + 1, sum(group.count for group in command.groups)
    try:
        _check(job, command, first, size)
        if command.environment:
            check_may_store(state, job.user)
    except InvalidInput as error:
        return Refusal(Status.INVALID, str(error))
    except Refused as error:
        return Refusal(error.status, error.message)
    environment = state.blobs.add(command.environment) or job.environment
    orders, attempt = orders_of(job), job.attempts[-1]
    ran_until_ms = orders.suspended_since_ms if orders.suspension else state.now_ms
    ran_ms = max(0, ran_until_ms - attempt.started_ms - attempt.suspended_ms)
    groups = (group for group in command.groups for _ in range(group.count))
    for rank, group in enumerate(groups):
        arguments = group.arguments or command.arguments
        directory = group.directory or command.directory or job.spec.directory
        state.put_task(
            Task(
                job.id,
                first + rank,
                group.worker,
                rank,
                size,
                arguments,
                environment,
                directory,
                orders.signal_count,
                ran_before_ms=ran_ms,
                follows_warning=job.spec.time_limit_ms - ran_ms <= job.spec.warning_ms,
            )
        )
    return TasksStarted(number, first, size)


def _check(job: Job, command: StartTasks, first: int, size: int) -> None:
    if not 1 <= size <= limits.TASKS_PER_REQUEST or any(each.count < 1 for each in command.groups):
        raise InvalidInput(f"start 1 to {limits.TASKS_PER_REQUEST} tasks in one request")
    if first + size - 1 > limits.TASKS:
        raise InvalidInput(f"one attempt can start {limits.TASKS} tasks at most: use an array")
    check_spec(JobSpec((b"true",), environment=command.environment))
    hosts = [host.worker for host in job.attempts[-1].hosts]
    for group in command.groups:
        if group.worker not in hosts:
            raise InvalidInput(
                f"{quoted(group.worker)} is not one of job {format_job_id(job.id)}'s hosts: "
                f"use {', '.join(hosts[:10])}"
            )
        arguments = group.arguments or command.arguments
        if sum(map(len, arguments)) + len(arguments) > limits.TASK_ARGUMENT_BYTES:
            raise InvalidInput(
                f"a task's command has at most {limits.TASK_ARGUMENT_BYTES} bytes: use a script"
            )
        check_spec(JobSpec(arguments, directory=group.directory or command.directory))
