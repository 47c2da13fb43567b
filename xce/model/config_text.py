"""The text of `cluster.toml`: reading it, and comparing two of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from xce.model import config_tables, limits
from xce.model.config import (
    PersistSettings,
    SessionSettings,
    Settings,
    UserSettings,
    WorkerSettings,
)
from xce.model.config_checks import check_references
from xce.model.config_entries import write_key
from xce.model.config_expressions import Expressions
from xce.model.config_keys import HOMES, TABLES, as_fields, read_keys
from xce.model.config_launchers import read_launchers
from xce.model.config_resources import Catalogue
from xce.model.config_values import TIME_ZONE, write_list
from xce.model.errors import InvalidInput
from xce.model.launch import FetchLimits
from xce.model.record import Record
from xce.model.site import FairShare
from xce.model.toml_text import Table, parse_toml
from xce.model.units import format_size

DEFAULT_TEXT = """\
# The settings of an XCE cluster. Every key is optional, and those set here have their defaults.
# Edit this file, see what would change with `xce config diff cluster.toml`, and put it in
# force on every controller with `xce config apply cluster.toml`. Nothing needs a restart.

# time_zone = "Europe/Berlin"   # Of windows. Without it, they are in UTC.

[workers]
heartbeat_interval = "2s"
inactive_heartbeat_count = 5    # Missed heartbeats until a worker is unavailable.
launch_failure_count = 3        # Jobs in a row that a host fails to launch until it is closed.
limit_cpus = true               # Hold each job to its --cpus, where there are cgroups.
max_processes = 8192            # For each of a job's tasks.
max_output = "1G"               # A job that writes more to the spool fails.
spool_reserve = "64M"           # A host with less free space is closed.

[persist]
# Whatever is acknowledged is already synced on a majority. No key here weakens that.
wal_sync = "10ms"               # The longest that records nobody waits for stay unsynced.
sync_timeout = "50ms"           # A slower sync is logged and counted.
snapshot_interval = "60s"       # Take a snapshot this often,
snapshot_wal_size = "64M"       # or once the log has grown by this much.
snapshots_kept = 2
finished_retain = "1h"          # How long a finished job stays listed.
worker_retain = "24h"           # How long an unavailable worker stays listed.
transient_job_timeout = "300s"  # How long a silent worker's job is `unknown` before it is `lost`.
history_retain = "3650d"        # How long `xce history` and `xce usage` remember a job.
client_retain = "1h"            # How long a client can repeat a write that got no answer.

[each_user]
max_pending = 2000000           # An array counts as one.
max_stored = "4G"               # The controllers' memory for their jobs.
max_connections = 2000
requests_per_second = 5000

[sessions]                      # Of other schedulers: frameworks, executors and the like.
offer_timeout = "10s"
max_failover = "7d"             # The longest that one may ask to be waited for.
scheduler_timeout = "10s"       # A silent external scheduler then loses its queues.
calls_per_second = 500          # For each user,
rates = {}                      # or for some, as in { analytics = 50 }.

# One table for each queue. Jobs of a queue with a higher priority are placed first.
[queues.normal]
default = true                  # For jobs that name no queue.
priority = 30

# The rest are examples.

# [queues.night]
# priority = 10
# users = ["design"]
# run_window = "20:00-8:00"
# thresholds = { r1m = { schedule = 0.7, stop = 2.0 } }

# [user_groups]
# design = ["alice", "bob"]

# [host_groups]
# big = ["node*", "!node7"]

# [hosts.big]                   # A name, a glob in quotes, or a host group.
# slots = 32
# labels = { rack = "a" }
# resources = { scratch = 100 }

# [resources.vcs]               # Counted across the cluster, such as licences.
# shared = 10

# [limits.each_user]
# per = ["user"]
# cpus = "50%"
# resources = { vcs = 4 }

# [fair_share]
# half_life = "7d"
# weights = { design = 3 }

# [checkpoint_methods.usr2]
# signal = "USR2"

# [fetch]
# max_size = "50G"

# [launchers.podman]            # For jobs with --image. Without this table, Apptainer runs them.
# default = true
# parameters = ["read-only", "tz"]
"""

DEFAULT_ZONE = "UTC"

# A table that is added or removed is shown with these keys, and with any that are not the default.
_HEADLINES = ("default", "priority", "type", "signal")


class Difference(NamedTuple):
    """A key with its two values, as the file spells them. `None` means that it is absent."""

    key: str
    old: str | None
    new: str | None


class _Value(NamedTuple):
    text: str
    goes_without_saying: bool = False


def parse_settings(text: str) -> Settings:
    """Read a whole configuration. A key that is left out has its default."""
    _check_size(text)
    document = parse_toml(text)
    present = document.known_keys([*Settings.__struct_fields__, "time_zone"], HOMES)
    time_zone = DEFAULT_ZONE
    if "time_zone" in present:
        with document.blaming("time_zone"):
            time_zone = TIME_ZONE.read(document.values[present["time_zone"]])
    expressions = Expressions(time_zone)
    catalogue = Catalogue(document.table("resources"))
    hosts = config_tables.read_host_rules(document.table("hosts"), expressions, catalogue)
    settings = Settings(
        workers=WorkerSettings(**_fields(document, "workers")),
        persist=PersistSettings(**_fields(document, "persist")),
        queues=config_tables.read_queues(document.table("queues"), expressions),
        user_groups=config_tables.read_groups(document.table("user_groups")),
        host_groups=config_tables.read_groups(document.table("host_groups")),
        hosts=hosts,
        resources=catalogue.resources(),
        limits=config_tables.read_limits(document.table("limits")),
        fair_share=FairShare(**_fields(document, "fair_share")),
        checkpoint_methods=config_tables.read_methods(document.table("checkpoint_methods")),
        each_user=UserSettings(**_fields(document, "each_user")),
        fetch=FetchLimits(**_fields(document, "fetch")),
        launchers=read_launchers(document.table("launchers")),
        sessions=SessionSettings(**_fields(document, "sessions")),
    )
    check_references(settings, document)
    return settings


def differences(old: Settings, new: Settings) -> list[Difference]:
    before, after = dict(_values(old)), dict(_values(new))
    found = []
    for key, either in (before | after).items():
        was, now = (side[key].text if key in side else None for side in (before, after))
        if was != now and not (either.goes_without_saying and None in (was, now)):
            found.append(Difference(key, was, now))
    return found


def values_by_key(settings: Settings) -> dict[str, str]:
    """Spell out every setting that has a value, under keys such as `queues.normal.priority`."""
    return {key: value.text for key, value in _values(settings)}


def _fields(document: Table, header: str) -> dict[str, Any]:
    return as_fields(read_keys(document.table(header), TABLES[header]), TABLES[header])


def _values(settings: Settings) -> Iterator[tuple[str, _Value]]:
    for header in ("workers", "persist", "each_user", "sessions", "fair_share", "fetch"):
        record = getattr(settings, header)
        yield from _values_of(header, header, record, type(record)())
    for header in ("user_groups", "host_groups"):
        for group in getattr(settings, header):
            yield f"{header}.{write_key(group.name)}", _Value(write_list(group.members))
    if settings.hosts:  # A later rule wins, so their order is a setting too.
        yield "hosts", _Value(write_list(rule.hosts for rule in settings.hosts))
    for header in ("queues", "hosts", "resources", "limits", "checkpoint_methods", "launchers"):
        for record in getattr(settings, header):
            name = record.hosts if header == "hosts" else record.name
            prefix = f"{header}.{write_key(name)}"
            yield from _values_of(prefix, f"{header}.NAME", record, type(record)(name))
            for instance in record.instances if header == "resources" else ():
                if instance.name:
                    inner = f"{prefix}.instances.{write_key(instance.name)}"
                    blank = type(instance)(instance.name)
                    yield from _values_of(inner, "resources.NAME.instances.NAME", instance, blank)


def _values_of(
    prefix: str, header: str, record: Record, defaults: Record
) -> Iterator[tuple[str, _Value]]:
    for name, key in TABLES[header].items():
        if text := key.write(record):
            is_plain = name not in _HEADLINES and text == key.write(defaults)
            yield f"{prefix}.{name}", _Value(text, is_plain)


def _check_size(text: str) -> None:
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        line = text.count("\n", 0, error.start) + 1
        raise InvalidInput(f"line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    if size > limits.CONFIG_BYTES:
        raise InvalidInput(
            f"the configuration is larger than {format_size(limits.CONFIG_BYTES)}. Shorten it."
        )
