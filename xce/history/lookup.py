"""Single jobs, by id or by name, for `show`, `wait` and dependencies."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from sqlite3 import Connection

import msgspec
from msgspec.structs import replace

from xce.history.rows import NOT_AN_ELEMENT, decode_standing, decode_view
from xce.history.tasks import FindJobs, RecallJobs
from xce.model import limits
from xce.model.errors import Refusal, Status
from xce.model.index_ranges import Indexes
from xce.model.job_ids import array_of, index_of, is_element
from xce.model.jobs import PastJob
from xce.model.text import quoted
from xce.model.views import JobView
from xce.state.describing import past_of, rest_view, standing_of

FOUND_BYTES = 64 * limits.MIB

_indexes = lru_cache(maxsize=4)(Indexes)


def load(connection: Connection, job_id: int) -> JobView | None:
    row = connection.execute(
        "SELECT checksum, view FROM jobs WHERE job = ? AND element = ?",
        (array_of(job_id), index_of(job_id)),
    ).fetchone()
    if row:
        return decode_view(*row)
    if is_element(job_id) and (array := load(connection, array_of(job_id))):
        index = index_of(job_id)
        if next(rest_indexes(array, index - 1), None) == index:
            return rest_view(array, index)
    return None


def rest_indexes(array: JobView, after: int) -> Iterator[int]:
    """The later indexes that are in its cancelled rest, unless they have a row of their own."""
    if array.array and array.array.rest_count:
        indexes = _indexes(array.spec.array)
        first = max(array.array.cursor, indexes.first_position_after(after))
        yield from map(indexes.__getitem__, range(first, len(indexes)))


def find(connection: Connection, request: FindJobs) -> list[JobView] | Refusal:
    found, size = [], 0
    for job_id in dict.fromkeys(request.job_ids):
        if view := load(connection, job_id):
            found.append(view)
            size += len(msgspec.msgpack.encode(view))
        if size > FOUND_BYTES:
            problem = f"these jobs' records pass {FOUND_BYTES // limits.MIB} MiB"
            return Refusal(Status.INVALID, f"{problem}: ask for fewer at once")
    return found


def recall(connection: Connection, request: RecallJobs) -> list[PastJob] | Refusal:
    is_paired = dict.fromkeys(request.job_ids, False) | dict.fromkeys(request.paired_ids, True)
    for name in dict.fromkeys([*request.names, *request.paired_names]):
        for job_id in _named(connection, request.user, name):
            is_paired[job_id] = is_paired.get(job_id, False) or name in request.paired_names
        if len(is_paired) > limits.DEPENDENCY_TERMS:
            return Refusal(
                Status.INVALID,
                f"with {quoted(name)}, the dependency names more than {limits.DEPENDENCY_TERMS} "
                "finished jobs: use a longer name, or ids",
            )
    found, allowance = [], limits.UNUSUAL_ELEMENTS
    for job_id, needs_elements in is_paired.items():
        if view := load(connection, job_id):
            past = _paired(connection, view, allowance) if needs_elements else past_of(view)
            if isinstance(past, Refusal):
                return past
            allowance -= len(past.unusual)
            found.append(past)
    return found


def _named(connection: Connection, user: str, name: str) -> list[int]:
    """The user's latest job of each name that matches."""
    test, values = "name = ?", [name.encode()]
    if name.endswith("*"):  # No UTF-8 text holds the byte ff, so that ends the range.
        test = "name >= ? AND name < ?"
        values = [values[0][:-1], values[0][:-1] + b"\xff"]
    rows = connection.execute(
        f"SELECT max(job) FROM jobs WHERE element = {NOT_AN_ELEMENT} AND name != '' AND user = ? "
        f"AND {test.replace('?', 'CAST(? AS TEXT)')} GROUP BY name "
        f"LIMIT {limits.DEPENDENCY_TERMS + 1}",
        (user, *values),
    )
    return [job_id for (job_id,) in rows]


def _paired(connection: Connection, view: JobView, allowance: int) -> PastJob | Refusal:
    if view.array is None:
        return past_of(view)
    source = "FROM jobs WHERE job = ? AND element >= 0"
    query = f"SELECT standing, count(*) {source} GROUP BY standing"
    counts = Counter(dict(connection.execute(query, (view.id,)).fetchall()))
    indexes = _indexes(view.spec.array)
    rest = msgspec.msgpack.encode(standing_of(rest_view(view, indexes[0])))
    rowless = len(indexes) - counts.total()
    if rowless > view.array.rest_count:
        return Refusal(
            Status.NOT_FOUND,
            f"the history no longer has every element of array {view.id}: "
            "depend on the array as a whole",
        )
    counts[rest] += rowless
    ((usual, usual_count),) = counts.most_common(1)
    if len(indexes) - usual_count > allowance:
        return Refusal(
            Status.INVALID,
            f"more than {limits.UNUSUAL_ELEMENTS} elements of array {view.id} ended unlike the "
            "others, which is too many to pair with: depend on the array as a whole",
        )
    query = f"SELECT element, standing {source} AND standing != ?"
    unusual = dict(connection.execute(query, (view.id, usual)).fetchall())
    if rowless and usual != rest:
        query = f"SELECT element {source}"
        stored = {index for (index,) in connection.execute(query, (view.id,))}
        unusual |= {index: rest for index in rest_indexes(view, -1) if index not in stored}
    others = tuple((index, decode_standing(unusual[index])) for index in sorted(unusual))
    return replace(past_of(view), usual=decode_standing(usual), unusual=others)
