"""Starts tasks inside a running job's allocation, and follows them to their ends."""

import os
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from xce.client import inheritance
from xce.client.base import BaseClient, monotonic_ms
from xce.client.job_options import parse_variables
from xce.client.operations.jobs import fetch
from xce.client.operations.steps import Operation, Pause, Value, ask
from xce.client.operations.waiting import POLL_MS
from xce.client.task_results import Task, task_result
from xce.client.task_spreading import spread
from xce.client.values import JobId, Word, parse_job_id, parse_whole, to_bytes
from xce.model import limits
from xce.model.attempts import Attempt, Ending
from xce.model.errors import InvalidInput, NoPrimary, Refused, Status
from xce.model.job_ids import format_job_id
from xce.model.jobs import PLACED_STATES
from xce.model.messages import Output, ReadOutput, Stream
from xce.model.task_messages import RunTasks, TaskGroup, TaskList, TasksStarted, WaitTasks
from xce.model.views import TaskView

CAPTURED_BYTES = 64 * limits.MIB  # Of one launch, in equal shares for its tasks' streams.

_LARGEST_ATTEMPT = 2**31 - 1
_SHORTEST_PAUSE_MS = 20
_LONGEST_PAUSE_MS = 1000


class Launch:
    """Tasks that were started together. `views` is the latest news of each, by rank."""

    def __init__(
        self, client: BaseClient, request: RunTasks, started: TasksStarted, is_inside: bool
    ) -> None:
        self.job_id = request.job_id
        workers = [group.worker for group in request.groups for _ in range(group.count)]
        self.views: Sequence[TaskView] = [
            TaskView(started.first + rank, worker, rank) for rank, worker in enumerate(workers)
        ]
        self.is_over = False  # All have ended, or their job has.
        self._started = started
        self._progress = 0
        self._is_inside = is_inside
        self._patience_ms = client.timeout * 1000

    def watch(self) -> Operation[None]:
        """Wait for news of any task."""
        started = self._started
        request = WaitTasks(
            self.job_id, started.attempt, started.first, started.count, self._progress, POLL_MS
        )
        try:
            news = yield from self._ask(request, TaskList)
        except Refused as error:
            if error.status not in (Status.CONFLICT, Status.NOT_FOUND):
                raise
            self.is_over = True
            return
        # A new primary knows no pids until the workers have told it again.
        self.views = [
            view if view.pid else replace(view, pid=before.pid)
            for view, before in zip(news.tasks, self.views, strict=True)
        ]
        self._progress = news.progress
        self.is_over = all(view.result for view in self.views)

    def read(self, rank: int, stream: Stream, offset: int, wait_ms: int) -> Operation[Output]:
        """A chunk of a task's output. Its worker is awaited while the task may be running."""
        number = self.views[rank].number
        request = ReadOutput(self.job_id, self._started.attempt, stream, offset, wait_ms, number)
        since_ms = monotonic_ms()
        pause_ms = _SHORTEST_PAUSE_MS
        while True:
            try:
                return (yield from self._ask(request, Output))
            except Refused as error:
                result = self.views[rank].result
                if error.status not in (Status.WORKER_UNREACHABLE, Status.NOT_FOUND):
                    raise
                if result is None and not self.is_over:
                    since_ms = monotonic_ms()
                elif (
                    error.status == Status.NOT_FOUND
                    or (result is not None and result.ending == Ending.LOST)
                    or monotonic_ms() - since_ms >= self._patience_ms
                ):
                    raise
            yield Pause(pause_ms)
            pause_ms = min(2 * pause_ms, _LONGEST_PAUSE_MS)

    def results(self, capture: bool) -> Operation[list[Task]]:
        """Each task's result, once the launch is over."""
        tasks = list(map(task_result, self.views))
        if capture:
            share = CAPTURED_BYTES // (len(Stream) * len(tasks))
            for rank, task in enumerate(tasks):
                stdout, stdout_cut = yield from self._capture(rank, Stream.STDOUT, share)
                stderr, stderr_cut = yield from self._capture(rank, Stream.STDERR, share)
                truncated = stdout_cut or stderr_cut
                tasks[rank] = replace(task, stdout=stdout, stderr=stderr, truncated=truncated)
        return tasks

    def _capture(self, rank: int, stream: Stream, most_bytes: int) -> Operation[tuple[str, bool]]:
        data, ended = bytearray(), False
        while not ended and len(data) <= most_bytes:
            try:
                chunk = yield from self.read(rank, stream, len(data), POLL_MS)
            except Refused:
                break
            data += chunk.data
            ended = chunk.ended
        return os.fsdecode(bytes(data[:most_bytes])), not ended or len(data) > most_bytes

    def _ask(self, body: object, answer_type: type[Value]) -> Operation[Value]:
        while True:
            try:
                return (yield from ask(body, answer_type))
            except NoPrimary:
                # A job runs on while there is no primary, so its launcher must not give up.
                if not self._is_inside:
                    raise
            yield Pause(_SHORTEST_PAUSE_MS)


def launch(
    client: BaseClient,
    command: Sequence[Word],
    *,
    hosts: str | Iterable[str] | None = None,
    tasks: int | None = None,
    per_host: int | None = None,
    job_id: JobId | None = None,
    env: Mapping[str, Word] | Mapping[bytes, Word] | None = None,
    cwd: Word | None = None,
    capture: bool = True,
) -> Operation[list[Task]]:
    """Run a program as tasks of a running job, and return their results by rank.

    The job is `job_id`, or else the one that this process runs in. There is a task for each of its
    slots on `hosts` (by default all of its hosts), or else `tasks` in all, or `per_host` on each.
    They get this process's directory and environment, changed by `cwd` and `env`. With `capture`,
    the results hold their output, up to 64 MiB for all together.
    """
    started = yield from start(
        client,
        command,
        hosts=hosts,
        tasks=tasks,
        per_host=per_host,
        job_id=job_id,
        env=env,
        cwd=cwd,
    )
    while not started.is_over:
        yield from started.watch()
    return (yield from started.results(capture))


def start(
    client: BaseClient,
    command: Sequence[Word],
    *,
    hosts: str | Iterable[str] | None = None,
    tasks: int | None = None,
    per_host: int | None = None,
    job_id: JobId | None = None,
    env: Mapping[str, Word] | Mapping[bytes, Word] | None = None,
    cwd: Word | None = None,
    groups: Sequence[TaskGroup] = (),
    clean_env: bool = False,
) -> Operation[Launch]:
    """The first half of `launch`. `groups` is for a caller that has placed the tasks itself."""
    arguments = _arguments(command)
    environment = inheritance.environment(parse_variables(env or {}), clean=clean_env)
    directory = inheritance.directory(to_bytes(cwd or b"", "The directory"))
    job, number = own_job() if job_id is None else (parse_job_id(job_id), 0)
    attempt = yield from _running_attempt(job, number)
    groups = tuple(groups) or spread(attempt.hosts, hosts, tasks, per_host)
    request = RunTasks(job, attempt.number, groups, arguments, environment, directory)
    started = yield from ask(request, TasksStarted)
    return Launch(client, request, started, is_inside=job_id is None)


def own_job() -> tuple[int, int]:
    """The job that this process runs in, and its attempt, or zero if that is not known."""
    job, attempt = (os.environ.get(name, "").strip() for name in ("XCE_JOB_ID", "XCE_ATTEMPT"))
    if not job:
        raise InvalidInput(
            "Tasks start inside a job, and $XCE_JOB_ID is not set. Launch them from one, as in "
            "`xce run --tasks 4 -- xce launch hostname`, or name a running job with --job."
        )
    number = parse_whole(attempt, "$XCE_ATTEMPT", 1, _LARGEST_ATTEMPT) if attempt else 0
    return parse_job_id(job), number


def _arguments(command: Sequence[Word]) -> tuple[bytes, ...]:
    if isinstance(command, str | bytes) or not isinstance(command, Iterable):
        raise InvalidInput("The command must be a list, such as ['sh', '-c', 'echo $XCE_WORKER'].")
    arguments = tuple(to_bytes(word, "An argument") for word in command)
    if not arguments:
        raise InvalidInput("There is nothing to launch. Give a program.")
    if (size := sum(map(len, arguments))) > limits.TASK_ARGUMENT_BYTES:
        raise InvalidInput(
            f"The command has {size} bytes, and a task's may have {limits.TASK_ARGUMENT_BYTES}. "
            "Put it in a script, and launch that."
        )
    return arguments


def _running_attempt(job_id: int, number: int) -> Operation[Attempt]:
    job = yield from fetch(job_id)
    name = format_job_id(job_id)
    if job.array is not None:
        first = job.spec.array[0].first if job.spec.array else 1
        raise InvalidInput(f"Job {name} is an array. Name one element, such as {name}.{first}.")
    if job.state not in PLACED_STATES:
        raise Refused(
            Status.CONFLICT,
            f"Job {name} is not running: its state is {job.state.name.lower()}. "
            f"Tasks start only in a running job; see `xce show {name}`.",
        )
    if number not in (0, job.attempts[-1].number):
        raise Refused(
            Status.CONFLICT,
            f"This process belongs to attempt {number} of job {name}, which has ended. "
            "Only the attempt that replaced it can start tasks.",
        )
    return job.attempts[-1]
