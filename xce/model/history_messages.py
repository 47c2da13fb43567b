"""Requests about finished jobs, which reach past `finished_retain`."""

from enum import IntEnum

from xce.model.jobs import JobFilter
from xce.model.record import Record
from xce.model.views import JobView


class ListHistory(Record):
    """Answered by `HistoryPage`, the latest to finish first."""

    filter: JobFilter = JobFilter()
    since_ms: int = 0  # Of when they finished.
    until_ms: int = 0  # Zero means no end.
    array: int = 0  # If given, this array's elements are listed, in order of index.
    cursor: bytes = b""  # The previous page's `next`.
    limit: int = 0  # Zero means the largest page.


class HistoryPage(Record):
    jobs: tuple[JobView, ...]
    next: bytes = b""  # Empty on the last page.
    warning: str = ""  # Set if some of the history may be missing.


class UsagePeriod(IntEnum):
    NONE = 0
    DAY = 1
    WEEK = 2
    MONTH = 3
    YEAR = 4


class SummariseUsage(Record):
    """Answered by `UsageReport`."""

    filter: JobFilter = JobFilter()
    since_ms: int = 0
    until_ms: int = 0
    by_user: bool = False
    by_project: bool = False
    by_queue: bool = False
    period: UsagePeriod = UsagePeriod.NONE
    time_zone: str = "UTC"  # In which periods begin.


class UsageRow(Record):
    period: str  # Its first day, such as 2026-03-01. What is not grouped by is empty.
    user: str
    project: str
    queue: str
    jobs: int  # An array's elements count, and the array does not.
    succeeded: int
    run_ms: int
    wait_ms: int
    claimed_cpu_ms: int
    used_cpu_ms: int
    claimed_gpu_ms: int
    peak_memory_bytes: int


class UsageReport(Record):
    rows: tuple[UsageRow, ...]
    warning: str = ""
    next_ms: int = 0  # If not zero, it ends there: ask again with this as `since_ms`, and add up.


class FetchHistory(Record):
    """From a controller whose history has a gap, to a peer. Answered by `HistoryRows`."""

    after_lsn: int
    through_lsn: int  # Zero asks for no rows, only for what the peer holds.
    cursor: bytes = b""
    ticket: int = 0  # The answer repeats it.


class HistoryRows(Record):
    """The peer has every row from after `after_lsn` through `through_lsn`. These are some."""

    after_lsn: int
    through_lsn: int  # Zero if none were asked for, or it can't give them.
    rows: bytes  # MessagePack.
    next: bytes = b""  # Empty once all have been sent.
    ticket: int = 0
    held: tuple[int, ...] = ()  # All that it has, as pairs of such LSNs.
