"""Operations on the maintenance of hosts."""

from xce.client.base import BaseClient
from xce.client.local_time import parse_local_moment
from xce.client.operations.site import parse_hosts, parse_reason, worker_views
from xce.client.operations.steps import Operation, ask
from xce.client.option_values import Moment
from xce.client.site_results import Maintenance, maintenance_result
from xce.client.timeouts import Duration
from xce.model.errors import InvalidInput
from xce.model.site_messages import EndMaintenance, HostsControlled, ScheduleMaintenance
from xce.model.units import parse_duration


def schedule_maintenance(
    client: BaseClient,
    hosts: str,
    *,
    start: Moment | None = None,
    end: Moment | None = None,
    duration: Duration | None = None,
    reason: str | None = None,
    requeue: bool = False,
) -> Operation[int]:
    """Drain hosts from `start`, by default now, and return how many they are.

    They come back at `end`, after `duration`, or else with `end_maintenance`. `requeue` stops the
    batch jobs that are left at the start, and runs them again elsewhere.
    """
    if end is not None and duration is not None:
        raise InvalidInput("Maintenance takes an end or a duration. Leave one of them out.")
    duration_ms = 0 if duration is None else parse_duration(duration)
    if duration is not None and not duration_ms:
        raise InvalidInput("The duration is zero. Give one such as 2h, or leave it out.")
    start_ms = _moment(start, "start")
    request = ScheduleMaintenance(
        parse_hosts(hosts),
        start_ms,
        _moment(end, "end", start_ms),
        duration_ms,
        parse_reason(reason),
        bool(requeue),
    )
    if 0 < request.end_ms <= start_ms:
        raise InvalidInput("The maintenance would end before it starts. Give a later end.")
    return (yield from ask(request, HostsControlled)).count


def end_maintenance(client: BaseClient, hosts: str) -> Operation[int]:
    """Bring hosts back, or call off what is scheduled for them, and return how many they are."""
    return (yield from ask(EndMaintenance(parse_hosts(hosts)), HostsControlled)).count


def maintenance(client: BaseClient) -> Operation[list[Maintenance]]:
    """The maintenance of each worker that has one, by the worker's name."""
    return list(filter(None, map(maintenance_result, (yield from worker_views()))))


def _moment(moment: Moment | None, what: str, after_ms: int = 0) -> int:
    """With `after_ms`, `06:00` is the first such time after it, and `+2h` counts from it."""
    if moment is None:
        return 0
    if not isinstance(moment, Moment):
        raise InvalidInput(f"{what}= takes text such as '18:00', a datetime or a timedelta.")
    return max(1, parse_local_moment(moment, future=True, now_ms=after_ms))  # Zero means none.
