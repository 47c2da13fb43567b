"""How much of a `JobFilter` SQLite can check by itself."""

from msgspec.structs import replace

from xce.history.rows import LARGEST
from xce.model.jobs import JobFilter
from xce.state.filtering import EVERY_USER


def time_range(since_ms: int, until_ms: int) -> tuple[int, int]:
    return min(since_ms, LARGEST), min(until_ms or LARGEST, LARGEST)


def plain(wanted: JobFilter) -> JobFilter:
    return replace(wanted, user="") if wanted.user == EVERY_USER else wanted


def account_clause(wanted: JobFilter, table: str) -> tuple[str, list[object]]:
    """Conditions on the columns that jobs and attempts both have, and their values."""
    given = {"user": wanted.user, "project": wanted.project, "queue": wanted.queue}
    columns = [column for column, value in given.items() if value]
    clause = "".join(f" AND {table}.{column} = ?" for column in columns)
    return clause, [given[column] for column in columns]


def beyond_account(wanted: JobFilter) -> JobFilter:
    return replace(wanted, user="", project="", queue="")
