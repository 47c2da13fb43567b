"""Changes to the database, which give the same rows in any order and however often they come.

Of two rows for a job the later finish wins, and of two for an attempt the first that was logged.
So whoever holds an LSN has every winning row of that LSN, and peers can copy by LSN alone.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from sqlite3 import SQLITE_LIMIT_VARIABLE_NUMBER, Connection

from xce.history.rows import AttemptRow, JobRow, attempt_row, job_row
from xce.history.schema import Damaged
from xce.history.spans import Span, Spans, merged, without
from xce.history.tasks import Batch
from xce.model.giving_way import give_way
from xce.model.jobs import FINAL_STATES

ROWS_PER_STATEMENT = 256
PRUNED_PER_WRITE = 5000


def _replacing(columns: Sequence[str]) -> str:
    return "DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in columns)


_LATER_FINISH_WINS = (
    f"(job, element) {_replacing(JobRow._fields)} "
    "WHERE (excluded.finished_ms, excluded.lsn) > (finished_ms, lsn)"
)
_FIRST_WINS = f"(job, element, number) {_replacing(AttemptRow._fields)} WHERE excluded.lsn < lsn"


def put_rows(
    connection: Connection, jobs: Sequence[JobRow], attempts: Sequence[AttemptRow]
) -> None:
    _insert(connection, "jobs", jobs, _LATER_FINISH_WINS)
    _insert(connection, "attempts", attempts, _FIRST_WINS)


def _insert(
    connection: Connection, table: str, rows: Sequence[tuple[object, ...]], conflict: str
) -> None:
    """Many rows a statement, since each one hands the interpreter's lock to the loop and back."""
    if not rows:
        return
    start, size, width = 0, ROWS_PER_STATEMENT, len(rows[0])
    most = connection.getlimit(SQLITE_LIMIT_VARIABLE_NUMBER) // width
    while start < len(rows):
        while size > min(most, len(rows) - start):
            size //= 4  # Few sizes, so that the statements stay compiled.
        marks = ",".join([f"({','.join('?' * width)})"] * size)
        values = list(chain.from_iterable(rows[start : start + size]))
        connection.execute(f"INSERT INTO {table} VALUES {marks} ON CONFLICT {conflict}", values)
        start += size


def put_batch(connection: Connection, batch: Batch) -> None:
    ended = ((lsn, job) for lsn, jobs in batch.jobs for job in jobs)
    while some := list(islice(ended, ROWS_PER_STATEMENT)):
        jobs, attempts = [], []
        for lsn, job in some:
            if job.state in FINAL_STATES:
                jobs.append(job_row(lsn, job))
            attempts += [attempt_row(lsn, job, each) for each in job.attempts if each.finished_ms]
        put_rows(connection, jobs, attempts)
        give_way()
    after_lsn = batch.span[0]
    if after_lsn and without([(after_lsn - 1, after_lsn)], held(connection)):
        connection.execute("INSERT OR IGNORE INTO gaps VALUES (?, ?)", (after_lsn, batch.time_ms))
    hold(connection, [batch.span])


def held(connection: Connection) -> Spans:
    spans = connection.execute("SELECT after_lsn, through_lsn FROM spans").fetchall()
    if not all(type(lsn) is int and lsn >= 0 for span in spans for lsn in span):
        raise Damaged("its record of what it holds is not made of LSNs")
    return merged(spans)


def hold(connection: Connection, more: Iterable[Span]) -> None:
    spans = merged([*held(connection), *more])
    connection.execute("DELETE FROM spans")
    connection.executemany("INSERT INTO spans VALUES (?, ?)", spans)


def prune(connection: Connection, before_ms: int) -> bool:
    """Delete some of what finished before then, and return whether there may be more."""
    counts = [
        connection.execute(
            f"DELETE FROM {table} WHERE ({key}) IN "
            f"(SELECT {key} FROM {table} WHERE finished_ms < ? LIMIT {PRUNED_PER_WRITE})",
            (before_ms,),
        ).rowcount
        for table, key in (("jobs", "rowid"), ("attempts", "job, element, number"))
    ]
    # Whatever was lost in so old a gap would have been pruned by now.
    query = "SELECT max(through_lsn) FROM gaps WHERE time_ms < ?"
    if through_lsn := connection.execute(query, (before_ms,)).fetchone()[0]:
        connection.execute("DELETE FROM gaps WHERE through_lsn <= ?", (through_lsn,))
        hold(connection, [(0, through_lsn)])
    return PRUNED_PER_WRITE in counts
