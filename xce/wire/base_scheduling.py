"""What a base scheduler sends and is sent, where no record matches it field for field."""

from xce.model.base_scheduler import (
    GiveReasons,
    NamedValue,
    PlacedAmount,
    ReadTable,
    ResourceValue,
    SchedulerTable,
)
from xce.model.dispatching import GivenReason
from xce.model.limits import REASON_CHARACTERS
from xce.model.reasons import Cause
from xce.model.text import printable
from xce.model.values import Value
from xce.wire.bounds import Allowance, NotServed
from xce.wire.loading import Builder, Reader

_UNSERVED_IN_AMOUNT = {
    "reservation": "a reservation",
    "instance": "a resource's instance",
    "fromSeconds": "a start time",
    "durationSeconds": "a duration",
}
_SHOWN_CHARACTERS = 64
_ROOM_FOR_COUNT = len("; and 1000000 more")


def read_member(reader: Reader) -> tuple[object]:
    return (reader._get(reader._which_str()),)


def write_value(builder: Builder, item: NamedValue | ResourceValue) -> None:
    if isinstance(item.value, str):
        builder._get("value")._set("text", item.value)
    else:
        builder._get("value")._set("real", float(item.value))


def read_value(reader: Reader) -> tuple[Value]:
    holder = reader._get("value")
    value = holder._get(holder._which_str())
    return (value if isinstance(value, str) else float(value),)


def refuse_reserved(reader: Reader, amount: PlacedAmount) -> PlacedAmount:
    if unserved := [what for name, what in _UNSERVED_IN_AMOUNT.items() if reader._get(name)]:
        raise NotServed("a placement with " + " and ".join(unserved))
    return amount


def read_table_match(table: SchedulerTable, match: Reader, kind: str) -> ReadTable:
    if kind == "all":
        return ReadTable(table)
    if kind == "jobId" and table is SchedulerTable.JOBS:
        return ReadTable(table, job_id=match.jobId)
    if kind == "worker" and table is not SchedulerTable.RESOURCES:
        return ReadTable(table, worker=match.worker)
    if kind == "resource" and table is SchedulerTable.RESOURCE_VALUES:
        return ReadTable(table, worker=match.resource.host, resource=match.resource.name)
    if kind == "resource" and table is SchedulerTable.RESOURCES:
        if match.resource.host:
            raise NotServed(f"a get of table {table.value} that matches by host")
        return ReadTable(table, resource=match.resource.name)
    raise NotServed(f"a get of table {table.value} that matches by {kind}")


def read_cleared(root: Reader, allowance: Allowance) -> GiveReasons:
    job_ids = root.clearPendingReasons.jobIds
    allowance.spend(len(job_ids))
    return GiveReasons(cleared=tuple(job_ids))


def read_reasons(root: Reader, allowance: Allowance) -> GiveReasons:
    jobs = root.setPendingReasons.jobs
    allowance.spend(4 * len(jobs))
    return GiveReasons(tuple(_given(each.jobId, each.reasons, allowance) for each in jobs))


def _given(job_id: int, reasons: Reader, allowance: Allowance) -> GivenReason:
    """A number that is no cause of ours is the scheduler's own, and is shown as it is."""
    number, hosts, resources = reasons.cause, reasons.hosts, reasons.resources
    allowance.spend(2 * len(hosts) + 3 * len(resources))
    parts = [_words(number)] if number else []
    parts += [f"{_shown(each.host)}: {_words(each.cause)}" for each in hosts]
    for each in resources:
        where = " on ".join(map(_shown, filter(None, (each.resource, each.host))))
        parts.append(f"{where}: {_words(each.cause)}")
    return GivenReason(job_id, _cause(number) or Cause.SCHEDULER, _joined(parts))


def _cause(number: int) -> Cause:
    try:
        return Cause(number)
    except ValueError:
        return Cause.NONE


def _words(number: int) -> str:
    cause = _cause(number)
    return cause.name.lower().replace("_", " ") if cause else f"reason {number}"


def _shown(name: str) -> str:
    return printable(name[:_SHOWN_CHARACTERS])


def _joined(parts: list[str]) -> str:
    room = REASON_CHARACTERS - _ROOM_FOR_COUNT
    for count, part in enumerate(parts):
        if (room := room - len(part) - 2) < 0:
            return "; ".join((*parts[:count], f"and {len(parts) - count} more"))
    return "; ".join(parts)
