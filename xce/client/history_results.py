"""What the clients return from the history. Attributes are named as in the output of `--json`."""

from xce.client.result_base import Result
from xce.client.results import Job
from xce.model import history_messages


class History(Result):
    jobs: tuple[Job, ...]
    more: bool  # `limit` was reached, and more jobs match.
    warning: str | None  # Set if some of the history may be missing.


class UsageRow(Result):
    """What is not grouped by is None."""

    period: str | None  # Its first day, such as 2026-03-01.
    user: str | None
    project: str | None
    queue: str | None
    jobs: int  # An array's elements count, and the array does not.
    succeeded: int
    run_ms: int  # Without the time spent suspended.
    wait_ms: int  # From submit to first start.
    claimed_cpu_ms: int
    used_cpu_ms: int
    claimed_gpu_ms: int
    peak_mem: int  # Of any one attempt, in bytes.


class UsageReport(Result):
    rows: tuple[UsageRow, ...]
    time_zone: str  # In which periods begin.
    warning: str | None  # Set if some of the history may be missing.


def usage_row(row: history_messages.UsageRow, asked: history_messages.SummariseUsage) -> UsageRow:
    return UsageRow(
        period=row.period or None,
        user=row.user if asked.by_user else None,
        project=row.project if asked.by_project else None,
        queue=row.queue if asked.by_queue else None,
        jobs=row.jobs,
        succeeded=row.succeeded,
        run_ms=row.run_ms,
        wait_ms=row.wait_ms,
        claimed_cpu_ms=row.claimed_cpu_ms,
        used_cpu_ms=row.used_cpu_ms,
        claimed_gpu_ms=row.claimed_gpu_ms,
        peak_mem=row.peak_memory_bytes,
    )
