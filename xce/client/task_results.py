"""What `launch` returns."""

from xce.client.result_base import Result
from xce.model.attempts import NO_EXIT_CODE
from xce.model.views import TaskView


class Task(Result):
    """A process that `launch` started. Text that is not UTF-8 is as `os.fsdecode` gives it."""

    rank: int
    worker: str
    pid: int | None
    ending: str | None = None  # As an attempt's. None if the job ended before that was known.
    exit_code: int | None = None  # 128 + the signal, if one ended it.
    signal: int | None = None
    reason: str = ""
    run_ms: int | None = None
    cpu_ms: int | None = None
    peak_mem: int | None = None
    stdout: str | None = None  # None unless it was captured.
    stderr: str | None = None
    truncated: bool = False  # Some of the captured output was past the limit, or out of reach.


def task_result(view: TaskView) -> Task:
    result = view.result
    if result is None:
        return Task(view.rank, view.worker, view.pid or None, reason="its job ended first")
    pids = result.usage.pids
    return Task(
        rank=view.rank,
        worker=view.worker,
        pid=view.pid or (pids[0] if pids else None),
        ending=result.ending.name.lower(),
        exit_code=None if result.exit_code == NO_EXIT_CODE else result.exit_code,
        signal=result.signal or None,
        reason=result.detail,
        run_ms=result.run_ms,
        cpu_ms=result.usage.cpu_ms,
        peak_mem=result.usage.peak_memory_bytes,
    )
