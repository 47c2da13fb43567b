"""Translates the base protocol's `update` into reports of load and usage."""

import math

from xce.model.attempts import AttemptId, Usage
from xce.model.limits import MIB
from xce.model.values import Reading
from xce.model.worker_messages import LiveUsage, ReportLoad, ReportUsage
from xce.wire.bounds import Allowance, NotServed
from xce.wire.loading import Reader
from xce.wire.routes import member_of

# By the base protocol's name: the field of `Usage`, and how many of its units make one.
USAGE_AMOUNTS = {
    "cpu_time": ("cpu_ms", 1000),
    "mem": ("memory_bytes", MIB),
    "maxmem": ("peak_memory_bytes", MIB),
}
_SHOWN_CHARACTERS = 64


def read_resource_values(update: Reader, allowance: Allowance) -> ReportLoad:
    items = update.resourceValues.values
    allowance.spend(3 * len(items))
    readings, hosts = [], set()
    for item in items:
        value = item.value
        readings.append(Reading.of(item.name, value._get(member_of(value))))
        hosts.add(item.host)
    if len(hosts - {""}) > 1:
        raise NotServed("an update with the values of several hosts")
    return ReportLoad(tuple(readings))


def read_job_usage(update: Reader, allowance: Allowance) -> ReportUsage:
    """The base form names no attempt, and number zero stands for the current one."""
    report = update.jobUsage
    listed_pids, items = report.pids, report.amounts
    allowance.spend(len(listed_pids) + 2 * len(items))
    pids = tuple(listed_pids)
    if min(pids, default=0) < 0:
        raise NotServed(f"an update with the pid {min(pids)}")
    amounts: dict[str, int] = {}
    for item in items:
        name, amount = item.name, item.amount
        if name not in USAGE_AMOUNTS:
            raise NotServed(f"an update with the usage {name[:_SHOWN_CHARACTERS]!a}")
        field, unit = USAGE_AMOUNTS[name]
        if not 0 <= amount * unit < 2**63:  # False for NaN too.
            raise NotServed(f"an update with a {name} of {amount}")
        amounts[field] = math.floor(amount * unit)
    return ReportUsage((LiveUsage(AttemptId(report.jobId, 0), Usage(**amounts, pids=pids)),))
