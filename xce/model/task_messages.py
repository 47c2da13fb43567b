"""Starting tasks inside a running job's allocation, and feeding a job's input."""

from xce.model.identity import RequestId
from xce.model.record import Record
from xce.model.views import TaskView


class TaskGroup(Record):
    worker: str
    count: int
    arguments: tuple[bytes, ...] = ()  # Empty means those of the request.
    directory: bytes = b""  # Likewise.


class RunTasks(Record):
    """Answered by `TasksStarted`. All of them start, or the request is refused."""

    job_id: int
    attempt: int  # Zero means the current one.
    groups: tuple[TaskGroup, ...]
    arguments: tuple[bytes, ...] = ()
    environment: bytes = b""  # Empty means the job's.
    directory: bytes = b""  # Likewise.
    request: RequestId | None = None
    # For the base protocol: send a `TaskNotice` with this index for each pid and each end.
    notify: bool = False
    client_index: int = 0


class TasksStarted(Record, tag="tasks_started"):
    attempt: int
    first: int  # The number of the task of rank 0. The others follow.
    count: int


class WaitTasks(Record):
    """Answered by `TaskList` once its `progress` would differ from this, or after `wait_ms`.

    Refused with `CONFLICT` once the attempt has ended.
    """

    job_id: int
    attempt: int
    first: int
    count: int
    progress: int = 0
    wait_ms: int = 0


class TaskList(Record):
    tasks: tuple[TaskView, ...]
    progress: int  # How many have a pid, plus how many have a result.


class TaskNotice(Record):
    """From the primary, unanswered. It tells of the result if there is one, else of the pid."""

    job_id: int
    client_index: int
    task: TaskView


class WriteInput(Record):
    """From a client to the primary, and on to the worker. Answered by `InputTaken`.

    Bytes before the worker's own offset are skipped, so it is harmless to send them again.
    """

    job_id: int
    attempt: int
    offset: int
    data: bytes = b""
    is_end: bool = False  # A pipe is closed after `data`, and a terminal hangs up.
    rows: int = 0  # If not zero, the terminal's new size.
    columns: int = 0


class InputTaken(Record):
    offset: int  # Send on from here. It is short of the data's end while the job does not read.
