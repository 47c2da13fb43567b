"""The base protocol's fields in a worker's facts, and in a listed worker."""

import math

from xce.model.limits import MIB
from xce.model.values import Value
from xce.model.views import WorkerView
from xce.model.workers import HostFacts, WorkerState
from xce.wire.bounds import NotServed
from xce.wire.loading import Builder, Reader, fields_at

# The fields of `HostFacts` that travel both in bytes and in MiB.
SIZES = ("memory_bytes", "swap_bytes", "temporary_bytes")
_SIZE_FIELDS = {
    what: fields_at("join.facts", f"{name}Bytes", f"{name}Mebibytes")
    for name, what in (("memory", "memory"), ("swap", "swap"), ("temporary", "temporary space"))
}

_WORKER = "reply.table.workers.workers"
_FACTS, _VALUES = fields_at(_WORKER, "facts", "resourceValues")
(_CPU_FACTOR,) = fields_at(f"{_WORKER}.facts", "cpuFactor")
_NAME, _VALUE = fields_at(f"{_WORKER}.resourceValues", "name", "value")
_TEXT, _REAL = fields_at(f"{_WORKER}.resourceValues.value", "text", "real")


def write_sizes(builder: Builder, facts: HostFacts) -> None:
    for name, (exact, mebibytes) in zip(SIZES, _SIZE_FIELDS.values(), strict=True):
        size = getattr(facts, name)
        builder._set_by_field(exact, size)
        builder._set_by_field(mebibytes, size / MIB)


def read_sizes(reader: Reader) -> tuple[int, ...]:
    get = reader._get_by_field
    return tuple(
        get(exact) or _whole_bytes(get(mebibytes), what)
        for what, (exact, mebibytes) in _SIZE_FIELDS.items()
    )


def _whole_bytes(mebibytes: float, what: str) -> int:
    if not 0 <= mebibytes * MIB < 2**64:  # False for NaN too.
        raise NotServed(f"a host with {mebibytes} MiB of {what}")
    return math.floor(mebibytes * MIB)


def write_worker(builder: Builder, worker: WorkerView) -> None:
    if worker.state == WorkerState.UNAVAILABLE:
        builder.unavailableSinceSeconds = worker.since_ms // 1000
    builder._get_by_field(_FACTS)._set_by_field(_CPU_FACTOR, float(worker.cpu_factor))
    values: dict[str, Value] = {each.name: each.value for each in (*worker.load, *worker.values)}
    # A resource with a script is in `load` too, where nothing is taken off for claims.
    values |= {each.name: max(0, each.capacity - each.used) for each in worker.resources}
    if not values:
        return
    item_at = builder._init_by_field(_VALUES, len(values))._get
    for index, (name, value) in enumerate(values.items()):
        item = item_at(index)
        item._set_by_field(_NAME, name)
        if isinstance(value, str):
            item._init_by_field(_VALUE)._set_by_field(_TEXT, value)
        else:
            item._init_by_field(_VALUE)._set_by_field(_REAL, float(value))
