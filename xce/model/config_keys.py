"""The keys of `cluster.toml`: their fields, kinds and ranges. Defaults are on the records."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from xce.model import claims, limits
from xce.model import config_entries as entries
from xce.model import config_values as kinds
from xce.model.config_entries import Entries, cap_of, write_reading
from xce.model.config_values import BOOLEAN, COMMAND, DURATION, INTEGER, MEMBERS, NUMBER, Kind
from xce.model.errors import InvalidInput
from xce.model.launch import RUNTIMES
from xce.model.site import HostRule, Instance, Limit, Queue, ResourceKind, WhenPreempted
from xce.model.toml_text import Table


class Key(NamedTuple):
    field: str  # Empty if it stands for no one field. Its kind then writes from the whole record.
    kind: Kind | Entries
    lowest: object = None  # As it would be written in the file.
    highest: object = None

    def read(self, value: object) -> Any:
        assert isinstance(self.kind, Kind)
        amount = self.kind.read(value)
        if self.allows(amount):
            return amount
        raise InvalidInput(
            f"{self.kind.write(amount)} is out of range. "
            f"Use a value from {self.lowest} to {self.highest}."
        )

    def allows(self, amount: Any) -> bool:
        return self.lowest is None or bool(
            _bound(self.kind, self.lowest) <= amount <= _bound(self.kind, self.highest)
        )

    def write(self, record: object) -> str:
        value: Any = getattr(record, self.field) if self.field else record
        return "" if value is None else self.kind.write(value)


Keys = Mapping[str, Key]


@cache
def _bound(kind: Kind, written: object) -> Any:
    return kind.read(written)


def _zone_of(record: Queue | HostRule) -> str:
    window = record.dispatch_window or (record.run_window if isinstance(record, Queue) else None)
    return kinds.write_text(window.time_zone) if window else ""


_SCOPES = {scope: f"per_{scope}" for scope in ("user", "queue", "project", "host")}
_SCOPE = kinds.choice(_SCOPES)


def _read_scopes(value: object) -> list[str]:
    return [_SCOPE.read(word.lower().removesuffix("s")) for word in kinds.read_words(value)]


def _write_scopes(limit: Limit) -> str:
    return MEMBERS.write([scope for scope, field in _SCOPES.items() if getattr(limit, field)])


def _write_shared(instances: tuple[Instance, ...]) -> str:
    if not instances or instances[0].name:
        return ""
    return "true" if instances[0].value is None else write_reading(instances[0].value)


def _write_instances(instances: tuple[Instance, ...]) -> str:
    return MEMBERS.write([instance.name for instance in instances if instance.name])


def _deferred(write: Callable[[Any], str]) -> Kind:
    """For a value whose meaning depends on the other keys of its table."""
    return Kind(lambda value: value, write)


_TIME_ZONE = Key("", Kind(kinds.TIME_ZONE.read, _zone_of))

# By the name of the table, which is also the name of its field in `Settings`.
SECTIONS = {
    "workers": {
        "heartbeat_interval": Key("heartbeat_interval_ms", DURATION, "10ms", "10m"),
        "inactive_heartbeat_count": Key("inactive_heartbeat_count", INTEGER, 2, 1000),
        "launch_failure_count": Key("launch_failure_count", INTEGER, 0, 1000),
        "limit_cpus": Key("limit_cpus", BOOLEAN),
        "max_processes": Key("max_processes", INTEGER, 1, 4_000_000),
        "max_output": Key("max_output_bytes", kinds.SIZE, "1K", "1T"),
        "spool_reserve": Key("spool_reserve_bytes", kinds.SIZE, "0", "1T"),
    },
    "persist": {
        "wal_sync": Key("wal_sync_ms", DURATION, "0s", "1m"),
        "sync_timeout": Key("sync_timeout_ms", DURATION, "1ms", "1m"),
        "snapshot_interval": Key("snapshot_interval_ms", DURATION, "100ms", "30d"),
        "snapshot_wal_size": Key("snapshot_wal_bytes", kinds.SIZE, "1K", "16G"),
        "snapshots_kept": Key("snapshots_kept", INTEGER, 1, 100),
        "finished_retain": Key("finished_retain_ms", DURATION, "100ms", "3650d"),
        "worker_retain": Key("worker_retain_ms", DURATION, "100ms", "3650d"),
        "transient_job_timeout": Key("transient_job_timeout_ms", DURATION, "100ms", "3650d"),
        "history_retain": Key("history_retain_ms", DURATION, "100ms", "3650d"),
        "client_retain": Key("client_retain_ms", DURATION, "1s", "30d"),
    },
    "each_user": {
        "max_pending": Key("max_pending", INTEGER, 1, limits.JOBS),
        "max_stored": Key("max_stored_bytes", kinds.SIZE, "1M", "1T"),
        "max_connections": Key("max_connections", INTEGER, 8, limits.CONNECTIONS),
        "requests_per_second": Key("requests_per_second", INTEGER, 10, 1_000_000),
    },
    "sessions": {
        "offer_timeout": Key("offer_timeout_ms", DURATION, "100ms", "1h"),
        "max_failover": Key("max_failover_ms", DURATION, "1m", "3650d"),
        "scheduler_timeout": Key("scheduler_timeout_ms", DURATION, "200ms", "1m"),
        "calls_per_second": Key("calls_per_second", INTEGER, 1, 1_000_000),
        "rates": Key("rates", entries.NAMED_WEIGHTS),
    },
}

QUEUE_KEYS = {
    "default": Key("default", BOOLEAN),
    "priority": Key("priority", INTEGER, -limits.PRIORITY, limits.PRIORITY),
    "description": Key("description", kinds.DESCRIPTION),
    "open": Key("open", BOOLEAN),
    "active": Key("active", BOOLEAN),
    "users": Key("users", MEMBERS),
    "hosts": Key("hosts", MEMBERS),
    "pools": Key("pools", kinds.POOL_NAMES),
    "require": Key("require", kinds.REQUIREMENT),
    "accept_interval": Key("accept_interval_ms", DURATION, "0s", "3650d"),
    "schedule_delay": Key("schedule_delay_ms", DURATION, "0s", "3650d"),
    "default_time": Key("default_time_ms", DURATION, "0s", "3650d"),
    "max_time": Key("max_time_ms", DURATION, "0s", "3650d"),
    "max_priority": Key("max_priority", INTEGER, 0, limits.PRIORITY),
    "pre_exec": Key("pre_exec", COMMAND),
    "post_exec": Key("post_exec", COMMAND),
    "requeue_exit_codes": Key("requeue_exit_codes", kinds.EXIT_CODES),
    "requeue_elsewhere_exit_codes": Key("requeue_elsewhere_exit_codes", kinds.EXIT_CODES),
    "thresholds": Key("thresholds", entries.THRESHOLDS),
    "run_window": Key("run_window", kinds.WINDOW),
    "dispatch_window": Key("dispatch_window", kinds.WINDOW),
    "time_zone": _TIME_ZONE,
    "preempts": Key("preempts", kinds.PREEMPTED_QUEUES),
    "when_preempted": Key(
        "when_preempted", kinds.choice({way.name.lower(): way for way in WhenPreempted})
    ),
    "hold_place": Key("hold_place", BOOLEAN),
    "operators": Key("operators", MEMBERS),
    "scheduler": Key("scheduler", kinds.LINE),
    "cache": Key("cache_ms", DURATION, "0s", "10m"),
}

HOST_KEYS = {
    "type": Key("type", kinds.LINE),
    "model": Key("model", kinds.LINE),
    "cpu_factor": Key("cpu_factor", NUMBER, 0.001, 1_000_000),
    "slots": Key("slots", INTEGER, 0, 1_000_000),
    "pools": Key("pools", kinds.POOL_NAMES),
    "dispatch_window": Key("dispatch_window", kinds.WINDOW),
    "time_zone": _TIME_ZONE,
    "labels": Key("labels", entries.LABELS),
    "taints": Key("taints", entries.TAINTS),
    "resources": Key("resources", entries.HOST_VALUES),
    "thresholds": Key("thresholds", entries.THRESHOLDS),
    "any_user": Key("any_user", BOOLEAN),
    "dedicated": Key("dedicated", kinds.OWNER),
}

RESOURCE_KEYS = {
    "type": Key("kind", kinds.choice({kind.name.lower(): kind for kind in ResourceKind})),
    "description": Key("description", kinds.DESCRIPTION),
    "shared": Key("instances", _deferred(_write_shared)),
    "instances": Key("instances", _deferred(_write_instances)),
    "script": Key("script", COMMAND),
    "interval": Key("interval_ms", DURATION, "10ms", "30d"),
    "hosts": Key("hosts", MEMBERS),
    "high_is_good": Key("high_is_good", BOOLEAN),
}

INSTANCE_KEYS = {
    "hosts": Key("hosts", MEMBERS),
    "value": Key("value", _deferred(write_reading)),
}

LIMIT_KEYS = {
    "users": Key("users", MEMBERS),
    "queues": Key("queues", MEMBERS),
    "projects": Key("projects", kinds.PROJECTS),
    "hosts": Key("hosts", MEMBERS),
    "per": Key("", Kind(_read_scopes, _write_scopes)),
    "cpus": Key("caps", cap_of(claims.CPU)),
    "mem": Key("caps", cap_of(claims.MEMORY)),
    "gpus": Key("caps", cap_of(claims.GPU)),
    "slots": Key("caps", cap_of(claims.SLOTS)),
    "jobs": Key("caps", cap_of(claims.JOBS)),
    "resources": Key("caps", entries.SITE_CAPS),
}

FAIR_SHARE_KEYS = {
    "half_life": Key("half_life_ms", DURATION, "100ms", "3650d"),
    "by": Key("by_project", kinds.choice({"user": False, "project": True})),
    "default_weight": Key("default_weight", NUMBER, entries.LOWEST_WEIGHT, entries.HIGHEST_WEIGHT),
    "weights": Key("weights", entries.NAMED_WEIGHTS),
}

METHOD_KEYS = {
    "checkpoint": Key("checkpoint", COMMAND),
    "restart": Key("restart", COMMAND),
    "signal": Key("signal", kinds.SIGNAL),
    "directory": Key("directory", kinds.DIRECTORY),
    "timeout": Key("timeout_ms", DURATION, "10ms", "30d"),
}

FETCH_KEYS = {
    "max_size": Key("max_bytes", kinds.SIZE, "1K", "100T"),
    "timeout": Key("timeout_ms", DURATION, "10ms", "30d"),
    "cache_size": Key("cache_bytes", kinds.SIZE, "0", "100T"),
}

LAUNCHER_KEYS = {
    "default": Key("default", BOOLEAN),
    "parameters": Key("parameters", kinds.ALLOWED_PARAMETERS),
    "volumes": Key("volumes", kinds.HOST_DIRECTORIES),
    "writable_volumes": Key("writable_volumes", kinds.HOST_DIRECTORIES),
    "runtime": Key("runtime", Kind(kinds.choice({name: name for name in RUNTIMES}).read, str)),
    "program": Key("program", kinds.PROGRAM),
    "options": Key("options", kinds.WORDS),
    "command": Key("command", kinds.WORDS),
    "mount": Key("mount", kinds.WORDS),
    "mount_writable": Key("mount_writable", kinds.WORDS),
    "clean_up": Key("clean_up", kinds.WORDS),
}

# Every table that has fixed keys, by its header.
TABLES: dict[str, Keys] = {
    **SECTIONS,
    "queues.NAME": QUEUE_KEYS,
    "hosts.NAME": HOST_KEYS,
    "resources.NAME": RESOURCE_KEYS,
    "resources.NAME.instances.NAME": INSTANCE_KEYS,
    "limits.NAME": LIMIT_KEYS,
    "fair_share": FAIR_SHARE_KEYS,
    "checkpoint_methods.NAME": METHOD_KEYS,
    "fetch": FETCH_KEYS,
    "launchers.NAME": LAUNCHER_KEYS,
}

# Where each key belongs, for one that has strayed.
HOMES = {
    name: "under " + " or ".join(f"[{header}]" for header in TABLES if name in TABLES[header])
    for keys in TABLES.values()
    for name in keys
}
HOMES["time_zone"] = "at the top of the file, or " + HOMES["time_zone"]


def read_keys(table: Table, keys: Keys) -> dict[str, Any]:
    """The value of each key that is present, in the order of `keys`."""
    values = {}
    for name, written in table.known_keys(keys, HOMES).items():
        if isinstance(kind := keys[name].kind, Entries):
            values[name] = kind.read_table(table.table(written))
            continue
        with table.blaming(written):
            values[name] = keys[name].read(table.values[written])
    return {name: values[name] for name in keys if name in values}


def as_fields(values: Mapping[str, Any], keys: Keys) -> dict[str, Any]:
    return {keys[name].field: value for name, value in values.items()}


def named_tables(
    table: Table, what: str, most: int, read_name: Callable[[str], str], example: str
) -> Iterator[tuple[str, Table]]:
    """Each table under `table`, such as a queue's, with its name."""
    names: dict[str, str] = {}  # By lower-case name.
    for written, value in table.values.items():
        if len(names) == most:
            raise table.error(written, f"there are more than {most} {what}s. Remove some.")
        with table.blaming(written):
            if not isinstance(value, dict):
                raise InvalidInput(f"each {what} needs a table of its own, such as [{example}].")
            name = read_name(written)
            if twin := names.get(name.lower()):
                raise InvalidInput(f"{what} '{twin}' differs only in case. Rename one of them.")
        names[name.lower()] = name
        yield name, table.table(written)
