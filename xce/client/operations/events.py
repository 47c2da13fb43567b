"""Follows the cluster's changes."""

import re
from typing import Unpack

from xce.client.base import BaseClient, monotonic_ms
from xce.client.core.subscription import Mark, Subscription
from xce.client.errors import EventsMissed
from xce.client.job_filters import Filters, job_filter
from xce.client.monitor_results import ClusterEvent
from xce.client.operations.steps import Operation, Pause, ask
from xce.client.result_base import to_time
from xce.client.results import job_result
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.event_messages import News, NewsPage, Place, Subject
from xce.model.job_ids import format_job_id, is_element
from xce.model.jobs import JobFilter
from xce.model.text import quoted

# Between two polls of a busy cluster, so that its changes come in pages and not one by one.
GATHER_MS = 50
_CURSOR = re.compile(r"([0-9a-f]{1,16})-([0-9]{1,18})-([0-9]{1,9})")


def _format_cursor(place: Place | None) -> str | None:
    return f"{place.history:x}-{place.lsn}-{place.skip}" if place else None


def _parse_cursor(cursor: object) -> Place:
    if not (found := isinstance(cursor, str) and _CURSOR.fullmatch(cursor.strip().lower())):
        raise InvalidInput(f"{quoted(str(cursor))} is not a cursor. Give an event's `cursor`.")
    return Place(int(found[1], 16), int(found[2]), int(found[3]))


def _result(item: News | Mark) -> ClusterEvent:
    at, cursor = to_time(item.at_ms), _format_cursor(item.place)
    if isinstance(item, Mark):
        return ClusterEvent(item.sign.value, at, cursor)
    topic, job = item.topic, job_result(item.job) if item.job else None
    kind = "element" if is_element(topic.job_id) else topic.subject.name.lower()
    name = format_job_id(topic.job_id) if topic.subject is Subject.JOB else topic.name
    return ClusterEvent(kind, at, cursor, name or None, item.state, item.reason, job)


def events(
    client: BaseClient,
    *,
    after: str | None = None,
    snapshot: bool = True,
    **filters: Unpack[Filters],
) -> Operation[None]:
    """How things stand, and then every change, for as long as the iterator is read.

    `after` is an earlier event's cursor, to go on from there without a snapshot. With a filter,
    only the jobs that match are told of. It raises `EventsMissed` rather than leave a gap.
    """
    wanted = job_filter(**filters)
    place = None if after is None else _parse_cursor(after)
    stream = Subscription(None if wanted == JobFilter() else wanted, place, snapshot=bool(snapshot))
    while True:
        try:
            page = yield from ask(stream.request(monotonic_ms()), NewsPage)
        except Refused as error:
            if error.status is Status.EVENTS_MISSED:
                raise EventsMissed(error.status, error.message) from None
            raise
        for item in stream.take(page, monotonic_ms()):
            yield _result(item)
        if stream.is_ready and not page.has_more:
            yield Pause(GATHER_MS)
