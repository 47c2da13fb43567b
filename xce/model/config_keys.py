"""The keys of `cluster.toml`: their fields, kinds and ranges. Defaults are on the records."""

import re
from collections.abc import Callable
from datetime import time
from functools import partial
from typing import NamedTuple

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.units import format_duration, format_size, parse_duration, parse_size


class Kind(NamedTuple):
    read: Callable[[object], int]
    write: Callable[[int], str]


class Key(NamedTuple):
    field: str
    kind: Kind
    lowest: object  # As it would be written in the file.
    highest: object

    def read(self, value: object) -> int:
        amount = self.kind.read(value)
        if not self.kind.read(self.lowest) <= amount <= self.kind.read(self.highest):
            raise InvalidInput(
                f"{self.kind.write(amount)} is out of range. "
                f"Use a value from {self.lowest} to {self.highest}."
            )
        return amount


def _duration(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, str | int | float | time):
        raise InvalidInput('this must be a duration, such as "90s".')
    return parse_duration(str(value))  # As text: in a file, a bare number has no evident unit.


def _size(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InvalidInput('this must be a size, such as "64M".')
    return parse_size(value)


def _integer(value: object) -> int:
    match = re.fullmatch(r"\s*([-+]?[0-9]{1,100})(\.0)?\s*", str(value))
    if match is None:
        raise InvalidInput("this must be a whole number, such as 5.")
    return int(match[1])


def _boolean(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise InvalidInput("this must be true or false.")
    return word in ("true", "yes", "on", "1")


DURATION = Kind(_duration, format_duration)
SIZE = Kind(_size, partial(format_size, exact=True))
INTEGER = Kind(_integer, str)
BOOLEAN = Kind(_boolean, lambda value: "true" if value else "false")

# By the name of the table, which is also the name of its field in `Settings`.
SECTIONS = {
    "workers": {
        "heartbeat_interval": Key("heartbeat_interval_ms", DURATION, "10ms", "10m"),
        "inactive_heartbeat_count": Key("inactive_heartbeat_count", INTEGER, 2, 1000),
    },
    "persist": {
        "wal_sync": Key("wal_sync_ms", DURATION, "0s", "1m"),
        "sync_timeout": Key("sync_timeout_ms", DURATION, "1ms", "1m"),
        "snapshot_interval": Key("snapshot_interval_ms", DURATION, "100ms", "30d"),
        "snapshot_wal_size": Key("snapshot_wal_bytes", SIZE, "1K", "16G"),
        "snapshots_kept": Key("snapshots_kept", INTEGER, 1, 100),
        "finished_retain": Key("finished_retain_ms", DURATION, "100ms", "3650d"),
        "worker_retain": Key("worker_retain_ms", DURATION, "100ms", "3650d"),
        "transient_job_timeout": Key("transient_job_timeout_ms", DURATION, "100ms", "3650d"),
    },
}

QUEUE_KEYS = {
    "default": Key("default", BOOLEAN, "false", "true"),
    "priority": Key("priority", INTEGER, -limits.PRIORITY, limits.PRIORITY),
}
