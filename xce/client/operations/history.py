"""Operations on finished jobs, which reach past `finished_retain`."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import tzinfo
from typing import Unpack

from msgspec.structs import replace

from xce.client.base import BaseClient
from xce.client.history_results import History, UsageReport, usage_row
from xce.client.job_filters import Filters, job_filter
from xce.client.local_time import local_zone
from xce.client.operations.steps import Operation, ask
from xce.client.option_values import Moment
from xce.client.results import Job, job_result
from xce.client.values import JobId, check_text, parse_choice, parse_job_id, parse_whole
from xce.model import history_messages as messages
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.job_ids import array_of, is_element
from xce.model.jobs import FINAL_STATES, JobFilter
from xce.model.text import quoted
from xce.model.time_zones import zone_name, zone_named

_GROUPINGS = ("user", "project", "queue")
_SUMMED = (
    "jobs",
    "succeeded",
    "run_ms",
    "wait_ms",
    "claimed_cpu_ms",
    "used_cpu_ms",
    "claimed_gpu_ms",
)


def history(
    client: BaseClient,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    array: JobId | None = None,
    limit: int | None = 100,
    **filters: Unpack[Filters],
) -> Operation[History]:
    """Every user's finished jobs, the latest to finish first. A `limit` of 0 or None means all.

    An array is one job. With `array`, its elements are listed instead, in order of index.
    """
    wanted = only_finished(job_filter(**filters))
    array_id = 0 if array is None else parse_job_id(array)
    if is_element(array_id):
        raise InvalidInput(f"That is one element. Give its array's id, {array_of(array_id)}.")
    most = parse_whole(limit or 0, "The limit", 0, 10**12) or 10**12
    since_ms, until_ms = interval_of(since, until, local_zone())
    request = messages.ListHistory(wanted, since_ms, until_ms, array_id)
    found: list[Job] = []
    warning = ""
    while True:
        # One beyond the limit tells whether there are more.
        request = replace(request, limit=min(most + 1 - len(found), limits.JOBS_PER_PAGE))
        page = yield from ask(request, messages.HistoryPage)
        found.extend(map(job_result, page.jobs))
        warning = warning or page.warning
        if not page.next or len(found) > most:
            return History(tuple(found[:most]), len(found) > most, warning or None)
        request = replace(request, cursor=page.next)


def usage(
    client: BaseClient,
    *,
    by: str | Iterable[str] | None = "user",
    period: str | None = None,
    time_zone: str | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    **filters: Unpack[Filters],
) -> Operation[UsageReport]:
    """What finished attempts used, `by` any of user, project and queue, or by "none".

    `period` is day, week, month or year. Periods begin, and `since` and `until` are read, in
    `time_zone`, which is this host's by default.
    """
    wanted = only_finished(job_filter(**filters))
    if time_zone is None:
        named, zone = _local_zone_name(), local_zone()
    else:
        named = zone_name(check_text(time_zone, "The time zone", 256))
        zone = zone_named(named)
    groupings = _groupings(by or ())
    since_ms, until_ms = interval_of(since, until, zone)
    request = messages.SummariseUsage(
        wanted,
        since_ms,
        until_ms,
        by_user="user" in groupings,
        by_project="project" in groupings,
        by_queue="queue" in groupings,
        period=parse_choice(period or "none", messages.UsagePeriod, "a period"),
        time_zone=named,
    )
    sums: dict[tuple[str, ...], messages.UsageRow] = {}
    warning = ""
    while True:
        report = yield from ask(request, messages.UsageReport)
        warning = warning or report.warning
        for row in report.rows:
            key = (row.period, row.user, row.project, row.queue)
            sums[key] = _added(sums[key], row) if key in sums else row
        if not report.next_ms:
            rows = tuple(usage_row(sums[key], request) for key in sorted(sums))
            return UsageReport(rows, named, warning or None)
        request = replace(request, since_ms=report.next_ms)


def _added(row: messages.UsageRow, more: messages.UsageRow) -> messages.UsageRow:
    totals = {name: getattr(row, name) + getattr(more, name) for name in _SUMMED}
    peak = max(row.peak_memory_bytes, more.peak_memory_bytes)
    return replace(row, peak_memory_bytes=peak, **totals)


def only_finished(wanted: JobFilter) -> JobFilter:
    if unfinished := [state for state in wanted.states if state not in FINAL_STATES]:
        raise InvalidInput(
            f"The history holds no {unfinished[0].name.lower()} jobs: `xce jobs` lists those. "
            "Use succeeded, failed, cancelled or lost."
        )
    return wanted


def _groupings(by: str | Iterable[str]) -> list[str]:
    texts = by if isinstance(by, Iterable) and not isinstance(by, str) else [by]
    names = [name.lower() for text in texts for name in str(text).replace(",", " ").split()]
    for name in names:
        if name not in (*_GROUPINGS, "none"):
            raise InvalidInput(
                f"Usage can't be grouped by {quoted(name)}. Use any of {', '.join(_GROUPINGS)}, "
                "or none. Days, weeks, months and years are a period."
            )
    return names


def interval_of(since: Moment | None, until: Moment | None, zone: tzinfo) -> tuple[int, int]:
    from xce.model.moments import format_moment, parse_moment  # Every command would pay for it.

    now_ms = time.time_ns() // 1_000_000
    since_ms = 0 if since is None else max(0, parse_moment(since, now_ms, zone, future=False))
    until_ms = 0 if until is None else max(1, parse_moment(until, now_ms, zone, future=False))
    if until_ms and until_ms <= since_ms:
        raise InvalidInput(
            f"`until` ({format_moment(until_ms)}) is not after `since` "
            f"({format_moment(since_ms)}). A date means the start of that day: give a later one."
        )
    return since_ms, until_ms


def _local_zone_name() -> str:
    """A controller can only be told a zone's name. Where this host's has none, that is UTC."""
    setting = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    path = os.path.realpath(setting) if setting.startswith("/") else setting
    with suppress(InvalidInput):
        return zone_name(path.rpartition("zoneinfo/")[2])
    return "UTC"
