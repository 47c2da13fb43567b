"""Pages of finished jobs. Each looks at a bounded number of rows, so it may come out empty."""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import groupby, islice
from operator import itemgetter
from sqlite3 import Connection
from typing import Annotated

import msgspec

from xce.history.filters import account_clause, plain, time_range
from xce.history.lookup import load, rest_indexes
from xce.history.rows import LARGEST, NOT_AN_ELEMENT, decode_view
from xce.model import limits
from xce.model.errors import Refusal, Status
from xce.model.history_messages import HistoryPage, ListHistory
from xce.model.job_ids import is_element
from xce.model.jobs import JobFilter
from xce.model.page_sizes import job_bytes
from xce.model.views import JobView
from xce.state.describing import rest_view
from xce.state.filtering import matcher

SCANNED_PER_PAGE = 50_000  # By SQLite.
DECODED_PER_PAGE = 2000

_Number = Annotated[int, msgspec.Meta(ge=NOT_AN_ELEMENT, le=LARGEST)]
Key = tuple[_Number, _Number, _Number]  # When it finished, the job and the element.
# One with no view only marks how far the search has come.
Candidate = tuple[Key, JobView | None]


def list_jobs(connection: Connection, query: ListHistory) -> HistoryPage | Refusal:
    try:
        after = msgspec.msgpack.decode(query.cursor, type=Key) if query.cursor else None
    except msgspec.DecodeError:
        return Refusal(Status.INVALID, "the cursor is not a page's `next`: start again without one")
    wanted, (since_ms, until_ms) = plain(query.filter), time_range(query.since_ms, query.until_ms)
    matches, most = matcher(wanted), min(query.limit or limits.JOBS_PER_PAGE, limits.JOBS_PER_PAGE)

    def is_listed(view: JobView) -> bool:
        return since_ms <= view.finished_ms < until_ms and matches(view)

    if query.array:
        array = None if is_element(query.array) else load(connection, query.array)
        if array and array.array and not is_listed(rest_view(array, 0)):
            array = None  # The elements without rows are all alike, so none of them is listed.
        candidates = _elements(connection, query.array, array, after[2] if after else -1)
    else:
        candidates = _latest(connection, wanted, since_ms, after or (until_ms, 0, 0))
    found: list[JobView] = []
    size = 0
    for count, (key, view) in enumerate(candidates, 1):
        if view and is_listed(view):
            found.append(view)
            size += job_bytes(view)
        if not view or len(found) == most or size > limits.PAGE_BYTES or count == DECODED_PER_PAGE:
            return HistoryPage(tuple(found), msgspec.msgpack.encode(key))
    return HistoryPage(tuple(found))


def _latest(
    connection: Connection, wanted: JobFilter, since_ms: int, before: Key
) -> Iterator[Candidate]:
    key, order = "finished_ms, job, element", "finished_ms DESC, job DESC, element DESC"
    source = f"FROM jobs INDEXED BY jobs_by_time WHERE ({key}) < (?, ?, ?) AND ({key}) >= (?, ?, ?)"
    first = (since_ms, 0, NOT_AN_ELEMENT)
    edge = connection.execute(
        f"SELECT {key} {source} ORDER BY {order} LIMIT 1 OFFSET {SCANNED_PER_PAGE}",
        (*before, *first),
    ).fetchone()
    clause, values = account_clause(wanted, "jobs")
    if not wanted.worker:  # Which matches an array's elements, and never the array.
        clause += f" AND element = {NOT_AN_ELEMENT}"
    if wanted.states:
        clause += f" AND state IN ({', '.join(str(int(state)) for state in set(wanted.states))})"
    if wanted.job_set:
        clause, values = clause + " AND job_set = ?", [*values, wanted.job_set]
    for finished_ms, job, element, checksum, view in connection.execute(
        f"SELECT {key}, checksum, view {source}{clause} ORDER BY {order}",
        (*before, *(edge or first), *values),
    ):
        yield (finished_ms, job, element), decode_view(checksum, view)
    if edge:
        yield edge, None


def _elements(
    connection: Connection, array_id: int, array: JobView | None, after: int
) -> Iterator[Candidate]:
    stored: Iterable[tuple[int, int, bytes | None]] = connection.execute(
        "SELECT element, checksum, view FROM jobs WHERE job = ? AND element > ? ORDER BY element",
        (min(array_id, LARGEST), after),
    )
    rest = islice(rest_indexes(array, after), DECODED_PER_PAGE) if array else ()
    # The merge is stable, so an element's own row comes before its place in the rest.
    both = merge(stored, ((index, 0, None) for index in rest), key=itemgetter(0))
    for index, same in groupby(both, itemgetter(0)):
        _, checksum, view = next(same)
        if view is not None:
            yield (0, 0, index), decode_view(checksum, view)
        elif array:
            yield (0, 0, index), rest_view(array, index)
