"""Sums over finished jobs and attempts, each in the period in which it finished."""

from collections import defaultdict
from collections.abc import Iterator
from sqlite3 import Connection

from msgspec.structs import replace

from xce.history.filters import account_clause, beyond_account, plain, time_range
from xce.history.periods import period_at
from xce.history.rows import LARGEST, decode_view
from xce.history.schema import Damaged
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.history_messages import SummariseUsage, UsagePeriod, UsageReport, UsageRow
from xce.model.jobs import JobFilter, JobState
from xce.model.time_zones import zone_name, zone_named
from xce.state.filtering import matcher

ROWS = 10_000
SUMMED_PER_REQUEST = 100_000  # Jobs, and as many attempts.

# An array stands for its cancelled rest, less those that a requeue has since given a row.
_JOB_SUMS = f"""
    total(CASE WHEN array_size = 0 THEN 1 WHEN rest_count = 0 THEN 0 ELSE min(rest_count,
        array_size - (SELECT count(*) FROM jobs WHERE job = own.job AND element >= 0)) END),
    total(array_size = 0 AND state = {JobState.SUCCEEDED:d})
"""
_ATTEMPT_SUMS = """
    total(run_ms), total(wait_ms), total(claimed_cpu_ms), total(used_cpu_ms),
    total(claimed_gpu_ms), max(peak_memory_bytes)
"""
_JOB_MATCHES = " AND is_wanted(own.checksum, own.view)"
_ITS_JOB_MATCHES = (
    " AND (SELECT is_wanted(checksum, view) FROM jobs "
    "WHERE job = own.job AND element = own.element)"
)


def summarise(connection: Connection, query: SummariseUsage) -> UsageReport | Refusal:
    wanted = plain(query.filter)
    accounts, values = account_clause(wanted, "own")
    needs_views = beyond_account(wanted) != JobFilter()
    damage: list[Damaged] = []
    if needs_views:
        _define_is_wanted(connection, beyond_account(wanted), damage)
    chosen = {"user": query.by_user, "project": query.by_project, "queue": query.by_queue}
    groups = ", ".join(column if is_chosen else "''" for column, is_chosen in chosen.items())
    sums: defaultdict[tuple[str, str, str, str], list[int]] = defaultdict(lambda: [0] * 8)
    next_ms = _next_slice(connection, query)
    try:
        query = replace(query, until_ms=next_ms or query.until_ms)
        for label, start_ms, end_ms in _periods(connection, query):
            for table, columns, places, test in (
                ("jobs", _JOB_SUMS, slice(0, 2), _JOB_MATCHES),
                ("attempts", _ATTEMPT_SUMS, slice(2, 8), _ITS_JOB_MATCHES),
            ):
                for user, project, queue, *totals in connection.execute(
                    f"SELECT {groups}, {columns} FROM {table} AS own "
                    f"WHERE finished_ms >= ? AND finished_ms < ?{accounts}"
                    f"{test if needs_views else ''} GROUP BY 1, 2, 3 LIMIT {ROWS + 1}",
                    (start_ms, end_ms, *values),
                ):
                    if not all(isinstance(name, str) for name in (user, project, queue)):
                        raise Damaged("a row's user, project or queue is not text")
                    if any(totals):
                        whole = [max(0, min(int(total), LARGEST)) for total in totals]
                        sums[label, user, project, queue][places] = whole
            if len(sums) > ROWS:
                raise InvalidInput(
                    f"the report would have more than {ROWS} rows: group by less, choose a longer "
                    "period, or narrow it with --since and --until"
                )
    except InvalidInput as error:
        return Refusal(Status.INVALID, str(error))
    if damage:
        raise damage[0]
    return UsageReport(tuple(UsageRow(*key, *sums[key]) for key in sorted(sums)), next_ms=next_ms)


def _next_slice(connection: Connection, query: SummariseUsage) -> int:
    """Where this request stops, so that a history of any length can be summed. Zero if nowhere."""
    since_ms, until_ms = time_range(query.since_ms, query.until_ms)
    next_ms = until_ms
    for table in ("jobs", "attempts"):
        for (finished_ms,) in connection.execute(
            f"SELECT finished_ms FROM {table} WHERE finished_ms >= ? AND finished_ms < ? "
            f"ORDER BY finished_ms LIMIT 1 OFFSET {SUMMED_PER_REQUEST}",
            (since_ms, next_ms),
        ):
            next_ms = int(finished_ms) + 1
    return next_ms if next_ms < until_ms else 0


def _define_is_wanted(connection: Connection, wanted: JobFilter, damage: list[Damaged]) -> None:
    matches = matcher(wanted)

    def is_wanted(checksum: int, row: bytes) -> bool:
        try:
            view = decode_view(checksum, row)
        except Damaged as error:  # SQLite would turn it into an error of its own.
            damage[:] = [error]
            return False
        return matches(replace(view, state=JobState.CANCELLED) if view.array else view)

    connection.create_function("is_wanted", 2, is_wanted)


def _periods(connection: Connection, query: SummariseUsage) -> Iterator[tuple[str, int, int]]:
    """Those in which anything finished."""
    start_ms, until_ms = time_range(query.since_ms, query.until_ms)
    if query.period is UsagePeriod.NONE:
        yield "", start_ms, until_ms
        return
    zone = zone_named(zone_name(query.time_zone))
    earliest = "SELECT min(finished_ms) AS at FROM {} WHERE finished_ms >= :start"
    search = f"SELECT min(at) FROM ({earliest.format('jobs')} UNION {earliest.format('attempts')})"
    while True:
        (start_ms,) = connection.execute(search, {"start": start_ms}).fetchone()
        if start_ms is None or start_ms >= until_ms:
            return
        first_day, end_ms = period_at(start_ms, query.period, zone)
        yield first_day.isoformat(), start_ms, min(end_ms, until_ms)
        start_ms = end_ms
