"""What a controller's core asks of its history, and what it hears back."""

from collections.abc import Iterable
from typing import NamedTuple

from xce.history.spans import Span, Spans
from xce.model.history_messages import FetchHistory, ListHistory, SummariseUsage
from xce.model.jobs import Job


class Batch(NamedTuple):
    """Every job that ended, or whose attempt did, in a stretch of the log, by entry."""

    span: Span
    time_ms: int  # The log's time at the end of it.
    jobs: list[tuple[int, Iterable[Job]]]


class Copied(NamedTuple):
    """A page from a peer."""

    rows: bytes
    after_lsn: int  # Where the first page began,
    generation: int  # and the generation of the database that took it.


class WriteHistory(NamedTuple):
    """One transaction, answered by `HistoryWritten`. One is out at a time."""

    batches: tuple[Batch, ...] = ()
    copied: Copied | None = None
    prune_before_ms: int = 0


class HistoryWritten(NamedTuple):
    held: Spans = ()  # All that is now durable.
    generation: int = 0  # It rises when a damaged database is replaced by an empty one.
    problem: str = ""  # If set, nothing of the task was stored.
    has_more_to_prune: bool = False
    is_copy_refused: bool = False  # The peer's page could not be read. The rest was stored.
    warning: str = ""  # For the log.


class FindJobs(NamedTuple):
    job_ids: tuple[int, ...]


class RecallJobs(NamedTuple):
    job_ids: tuple[int, ...]
    paired_ids: tuple[int, ...]
    user: str
    names: tuple[str, ...]
    paired_names: tuple[str, ...]


Report = ListHistory | SummariseUsage  # These may be slow, so the others don't queue behind them.
Question = Report | FindJobs | RecallJobs | FetchHistory


class ReadHistory(NamedTuple):
    ticket: int
    question: Question


class HistoryRead(NamedTuple):
    ticket: int
    answer: object
    found_damage: bool = False  # The next write replaces the database.


HistoryTask = WriteHistory | ReadHistory
LANES = ("history-writes", "history-reports", "history-lookups")


def lane_of(task: HistoryTask) -> str:
    if isinstance(task, WriteHistory):
        return LANES[0]
    return LANES[1] if isinstance(task.question, Report) else LANES[2]
