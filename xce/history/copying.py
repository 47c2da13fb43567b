"""The pages in which one controller's history is copied to another."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import Any

import msgspec

from xce.history.rows import LARGEST, AttemptRow, JobRow, check_view
from xce.history.schema import FORMAT, Damaged
from xce.history.spans import without
from xce.history.writing import held, put_rows
from xce.model.errors import Refusal, Status
from xce.model.history_messages import FetchHistory, HistoryRows
from xce.model.limits import MIB
from xce.model.record import Record

ROWS_PER_PAGE = 1000
PAGE_BYTES = 1 * MIB  # A page ends with the row that passes this.


class Page(Record):
    format: int
    through_lsn: int  # With the pages before it, it has every row up to here.
    jobs: list[JobRow]
    attempts: list[AttemptRow]


class Cursor(Record):
    """The key of the last row that was sent from each table."""

    job: tuple[int, int, int]
    attempt: tuple[int, int, int, int]


def fetch(connection: Connection, request: FetchHistory) -> HistoryRows | Refusal:
    after, through = request.after_lsn, request.through_lsn
    if after >= through or without([(after, through)], held(connection)):
        return Refusal(Status.NOT_FOUND, "it does not hold that part of the history")
    cursor = Cursor((after, LARGEST, 0), (after, LARGEST, 0, 0))
    if request.cursor:
        try:
            cursor = msgspec.msgpack.decode(request.cursor, type=Cursor)
        except msgspec.DecodeError:
            return Refusal(Status.INVALID, "that is not a cursor of this history")
    jobs, size = [], 0
    for row in map(JobRow._make, _rows_after(connection, "jobs", cursor.job, through)):
        jobs.append(row)
        size += len(check_view(row.checksum, row.view))
        if size > PAGE_BYTES:
            break
    found = _rows_after(connection, "attempts", cursor.attempt, through)
    attempts = list(map(AttemptRow._make, found))
    cursor = Cursor(
        jobs[-1][:3] if jobs else cursor.job, attempts[-1][:4] if attempts else cursor.attempt
    )
    whole_through = min(
        jobs[-1].lsn - 1 if size > PAGE_BYTES or len(jobs) == ROWS_PER_PAGE else through,
        attempts[-1].lsn - 1 if len(attempts) == ROWS_PER_PAGE else through,
    )
    encode = msgspec.msgpack.encode
    rows = encode(Page(FORMAT, whole_through, jobs, attempts))
    return HistoryRows(after, through, rows, encode(cursor) if whole_through < through else b"")


def _rows_after(
    connection: Connection, table: str, key: tuple[int, ...], through_lsn: int
) -> Iterable[tuple[Any, ...]]:
    columns, marks = ", ".join(AttemptRow._fields[: len(key)]), ", ".join("?" * len(key))
    return connection.execute(
        f"SELECT * FROM {table} WHERE ({columns}) > ({marks}) AND lsn <= ? "
        f"ORDER BY {columns} LIMIT {ROWS_PER_PAGE}",
        (*key, through_lsn),
    )


def put_page(connection: Connection, rows: bytes) -> int | None:
    """Return its `through_lsn`, or store nothing if it is damaged or of another format."""
    try:
        page = msgspec.msgpack.decode(rows, type=Page)
        for row in page.jobs:
            check_view(row.checksum, row.view)
    except (msgspec.DecodeError, UnicodeError, Damaged):
        return None
    if page.format != FORMAT:
        return None
    put_rows(connection, page.jobs, page.attempts)
    return page.through_lsn
