"""An attempt is one run of a job. A task is a process that it starts on one of its hosts."""

from enum import IntEnum

from xce.model.job_ids import format_job_id
from xce.model.record import Record

NO_EXIT_CODE = -1
PRE_EXEC_GIVES_UP = 99  # A pre-exec command's exit code that fails the job. Others requeue it.


class Ending(IntEnum):
    """How an attempt ended."""

    NONE = 0  # It has not.
    EXITED = 1  # By itself, or by a signal that XCE did not send to end it.
    NOT_STARTED = 2  # Through the job's own fault. `exit_code` is a shell's: 127, 126 or 1.
    TIME_LIMIT = 3
    STOPPED = 4  # The cluster asked for it. There is no exit code if it never started.
    LOST = 5  # Nobody saw it end, or it was stopped because its worker was cut off.
    MEMORY_LIMIT = 6
    PRE_EXEC_FAILED = 7  # `exit_code` is that command's. The job itself never ran.
    HOST_FAULT = 8  # It never ran, for a cause that no user can bring about.
    OVER_LIMIT = 9  # On its output or its processes, as `detail` says.


class AttemptId(Record, order=True):
    job_id: int
    number: int  # From 1.
    task: int = 0  # From 1, for a task. A worker treats each as an attempt of its own.

    def __str__(self) -> str:
        task = f"task {self.task} of " if self.task else ""
        return f"{task}attempt {self.number} of job {format_job_id(self.job_id)}"


class Usage(Record):
    cpu_ms: int = 0
    peak_memory_bytes: int = 0
    memory_bytes: int = 0  # Zero once it has ended.
    pids: tuple[int, ...] = ()  # The first process first. Once it has ended, the last ones seen.


class AttemptResult(Record):
    """A worker's account of how an attempt ended."""

    job_id: int
    number: int
    ending: Ending
    exit_code: int = NO_EXIT_CODE  # 128 + the signal, for a process that a signal ended.
    signal: int = 0
    detail: str = ""  # For people: why it could not start, or why it was lost.
    run_ms: int = 0  # By the worker's monotonic clock; the report may come much later.
    task: int = 0
    usage: Usage = Usage()
    post_exit_code: int = NO_EXIT_CODE  # The first of its post-exec commands' that is not zero.

    @property
    def attempt(self) -> AttemptId:
        return AttemptId(self.job_id, self.number, self.task)


def void(attempt: AttemptId) -> AttemptResult:
    """What a worker's result becomes once the cluster that asked for it has been replaced.

    The successor can't know of restores after its backup, so it may give that number again.
    """
    detail = "its worker had run an attempt of this number for the cluster that this one replaces"
    return AttemptResult(
        attempt.job_id, attempt.number, Ending.LOST, detail=detail, task=attempt.task
    )


class HostSlice(Record):
    """The part of an attempt's allocation that is on one worker."""

    worker: str
    journal: str  # Only the worker that holds this journal may run it or report on it.
    tasks: int = 1
    gpus: tuple[int, ...] = ()  # Positions, from 0, among the GPUs that the worker offers.
    ports: tuple[int, ...] = ()  # In the order of the job's names for them.


class Attempt(Record):
    number: int
    hosts: tuple[HostSlice, ...]  # The job's own process runs on the first.
    started_ms: int
    finished_ms: int = 0
    ending: Ending = Ending.NONE
    exit_code: int = NO_EXIT_CODE
    signal: int = 0
    reason: str = ""
    millicpus: int = 0  # As claimed, for all its tasks together.
    memory_bytes: int = 0  # Likewise.
    suspended_ms: int = 0
    usage: Usage = Usage()  # Its tasks' included.
    post_exit_code: int = NO_EXIT_CODE

    @property
    def worker(self) -> str:
        return self.hosts[0].worker

    @property
    def journal(self) -> str:
        return self.hosts[0].journal


class Task(Record):
    """Kept until its attempt ends. What it runs is dropped once it has a result."""

    job_id: int
    number: int  # From 1, within the attempt.
    worker: str
    rank: int  # From 0, among the tasks that were asked for together,
    size: int  # of which there were this many.
    arguments: tuple[bytes, ...]
    environment: int  # The id of a blob.
    directory: bytes
    signals_before: int = 0  # How many its job had been sent.
    result: AttemptResult | None = None
    ran_before_ms: int = 0  # How much of its job's time limit had gone.
    follows_warning: bool = False  # Its job had been warned of that limit.


class Checkpoint(Record):
    """A job's latest request for a checkpoint, or its latest checkpoint."""

    serial: int  # From 1, over all of the job's attempts.
    method: str
    user: str
    kill: bool = False
    finished_ms: int = 0
    directory: bytes = b""
    problem: str = ""
